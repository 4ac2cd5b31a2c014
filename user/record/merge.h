/* Several hosts' recordings as one stream, on one clock. docs/hosts.md gives the method. */
#pragma once

#include "event/event.h"

/* What would make the merge fail at once, for those who must know before they touch an output. */
bool recordings_can_merge(char *const *paths, size_t n_paths, GError **error);

/*
 * Delivers the events of up to MAX_SOURCES recordings in time order, with `source` the index of
 * the path. Each file is read twice, first for its messages. If one is damaged part way, all else
 * is still delivered, and then this fails.
 */
bool recordings_merge(char *const *paths, size_t n_paths, event_fn *deliver, void *context,
		      notice_fn *notice, GError **error);

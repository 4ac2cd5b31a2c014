/*
 * Requests that no probe has seen, because their bytes lie unread in a server's socket. While the
 * thread that would read them is held up, one request called "unread" stands for them all. It is
 * dropped when they are read, since the real ones then tell their own time.
 */
#pragma once

#include "model/state.h"

#define MAX_BACKLOGS 1024 /* at once */

/* `settled` is the time up to which listings are whole. */
void backlogs_tick(struct model *model, nanos_t settled);
void backlogs_clear(struct model *model);

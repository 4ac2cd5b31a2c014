/* Traces that wait for a sink, oldest first, within limits. Not thread-safe. */
#pragma once

#include "trace/trace.h"

struct backlog {
	size_t max_spans, max_bytes;
	size_t spans, bytes; /* held now */
	uint64_t spans_dropped;
	/* Private. */
	GQueue by_age;
	GSequence *by_duration;
};

void backlog_init(struct backlog *backlog, size_t max_spans, size_t max_bytes);
void backlog_destroy(struct backlog *backlog);

/* An empty backlog has room for any one trace, so that the largest can pass too. */
bool backlog_has_room(const struct backlog *backlog, const struct trace *trace);

/*
 * Takes a reference. Without room, it drops the fastest traces to make some, since the slow ones
 * are what the user is after; or this one, if those that are faster would not make enough.
 */
void backlog_push(struct backlog *backlog, struct trace *trace);

/* The oldest trace, or NULL. Popping hands over the backlog's reference. */
struct trace *backlog_peek(const struct backlog *backlog);
struct trace *backlog_pop(struct backlog *backlog);

/* Empties it, and counts that as drops. */
void backlog_drop_all(struct backlog *backlog);

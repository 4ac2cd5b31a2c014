/*
 * A stall is a time in which a thread was held up. It stands in for a request where none can be
 * seen, and like one it has a path and a cause, and is stuck while it lasts.
 */
#pragma once

#include "model/state.h"

#define GAP_STALL (200 * MILLISECOND)

/*
 * How long the thread must show no progress from `start`, for that to be a stall. What was under
 * way at the attach has had the source's head start.
 */
static inline nanos_t stalls_least(const struct timeline *timeline, nanos_t start)
{
	if (timeline->creator || start - timeline->worker.watched_since >= MILLISECOND)
		return GAP_STALL;
	return MAX(GAP_STALL - timeline->process->source->head_start, GAP_STALL / 4);
}

/* How far back a stall can start. */
#define STALL_HISTORY (60 * SECOND)

/* The thread is in a stall since `start`, unless it is in one already. */
void stalls_open(struct model *model, struct timeline *timeline, nanos_t start);
/* Ends the one that it is in, if any. One that turns out shorter than `least` is forgotten. */
void stalls_end(struct model *model, struct timeline *timeline, nanos_t end, nanos_t least);

/* For a thread whose requests are not seen at all: judges each of its waits up to `until`. */
void stalls_find(struct model *model, struct timeline *timeline, nanos_t until);

/* For a thread whose requests are read from sockets: a hang that it was in at the attach. */
void stalls_find_earlier(struct model *model, struct timeline *timeline);

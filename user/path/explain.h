/* Explains a stretch of one thread's time, backwards, by following its wakers. */
#pragma once

#include "path/path.h"

/* A thread at a moment, and the request's hit there if it is known. */
struct position {
	const struct timeline *timeline;
	nanos_t time;
	const struct call *hit;
};

/*
 * Adds the hop, and segments for it from its end back to its start, latest first.
 *
 * In a hand-off, each thread explains only its last unbroken busy stretch: an idle wait before that
 * proves that the request had not come, so its waker explains the rest.
 *
 * A stretch stops early at a wait in which the request itself was running on the waker. Then this
 * returns true, and `moved` is that waker at the wake-up.
 */
bool explain_hop(struct path *path, const struct model *model, const struct hop *hop,
		 struct position *moved);

/*
 * As explain_hop(), for a time in which no thread is known to have had the request. It is
 * `activity`, but for any stop of `holder`. `peer` is a thread of the process that was waited for,
 * or NULL.
 */
void explain_without_trail(struct path *path, const struct model *model, const struct hop *hop,
			   enum activity activity, const struct timeline *holder,
			   const struct timeline *peer);

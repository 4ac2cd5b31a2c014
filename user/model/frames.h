/*
 * Pairs entries with exits by frame address, and so keeps each thread's stack of open calls.
 *
 * A frame at or below the stack pointer has been left without a return. Either an exception or a
 * longjmp did that, or the thread switched to another fiber's stack. Unless it is plain which, the
 * call is parked: it ends now, but its exit can still come and correct that.
 */
#pragma once

#include "model/state.h"

void frames_enter(struct model *model, struct timeline *timeline, const struct event *event);
void frames_exit(struct model *model, struct timeline *timeline, const struct event *event);
void frames_unwind(struct model *model, struct timeline *timeline, const struct event *event);
/* The thread's stack pointer was `pointer` at `now`. */
void frames_seen_at(struct model *model, struct timeline *timeline, uint64_t pointer, nanos_t now);
/* Ends the thread's open calls of one probe, or of all if that is NULL. */
void frames_end(struct model *model, struct timeline *timeline, const struct known_probe *probe,
		enum call_ending ending, nanos_t now);
/* Ends the source's parked calls in the same way. NULL is every source. */
void frames_end_parked(struct model *model, const struct source *source,
		       const struct known_probe *probe, enum call_ending ending);
/* At the stream's end: ends the parked calls, but for those that are known to be a fiber's. */
void frames_finish(struct model *model);
void frames_expire(struct model *model);

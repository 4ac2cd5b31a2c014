/*
 * Finds stalls while probes are out, or that began before they were in, from the scheduler's and
 * the sockets' events alone.
 *
 * A thread that serves requests shows progress by idling, using a socket or hitting a probe that
 * takes a request up. For one that never answers a client itself, blocking is progress too, and
 * each wait is judged alone. GAP_STALL without progress is a stall, if the thread usually shows it
 * far more often. So neither an idle worker has one, nor a thread that is always busy.
 */
#pragma once

#include "model/state.h"

/* Comes after the hit has been given its request. */
void progress_add_hit(struct model *model, struct timeline *timeline, const struct event *event,
		      bool had_request);
void progress_add_message(struct model *model, struct timeline *timeline,
			  const struct event *event);
void progress_add_wait(struct model *model, struct timeline *timeline, const struct wait *wait,
		       const struct wait_event *event);
/* What the thread did before `now` is not known. */
void progress_add_loss(struct model *model, struct timeline *timeline, nanos_t now);

/* A gap cuts the thread's request off. Returns whether a stall will show it as it is now. */
bool progress_take_over(const struct model *model, struct timeline *timeline);

/* Opens a stall that is under way. Returns from when history is needed for one, or NEVER. */
nanos_t progress_tick(struct model *model, struct timeline *timeline, nanos_t settled);

/*
 * A proxy's event loop is woken by every backend, for all its requests, so a wake-up says nothing
 * of one. What it sends to a server straight after reading a request is that request's question,
 * and the next bytes from there are the answer. So are those that it reads straight before
 * replying.
 */
#pragma once

#include "model/state.h"

#define MAX_EXCHANGES 65536 /* connections to servers; past it, a question is not followed */

/* Comes after the thread has taken up the request that it read. */
void questions_add_message(struct model *model, struct timeline *timeline,
			   const struct event *event);
void questions_sweep(struct model *model);
void questions_clear(struct model *model);

static inline void questions_add_wait(struct timeline *timeline)
{
	timeline->worker.turn = (struct turn){ 0 };
}

/* The request's question that was open from `from` to `to`; or NULL. */
const struct question *questions_open_during(const struct request *outermost, nanos_t from,
					     nanos_t to);

/* The outgoing end: holds events until they are due, and delivers them with ticks and stacks. */
#pragma once

#include "drain/reorder.h"
#include "drain/stacks.h"

struct stream {
	event_fn *deliver;
	void *context;
	const struct counters *counters;
	struct tick_event own; /* what user space adds to the kernel's counters */

	struct order order;
	nanos_t time; /* of the latest event delivered */
	nanos_t next_tick;
	uint64_t events_lost;  /* as of the last tick */
	nanos_t lossy_until;   /* the clock's time when that was first seen */
	GHashTable *stack_ids; /* by a hash of the frames */
};

void stream_init(struct stream *stream, const struct counters *counters);
void stream_clear(struct stream *stream);

/* Delivers the start and the first tick. */
void stream_start(struct stream *stream, const struct start_event *start, nanos_t time);

/* Delivers at once, ahead of all that is held: for a definition that may as well come early. */
void stream_define(struct stream *stream, struct event *event);

static inline void stream_hold(struct stream *stream, const struct event *event)
{
	order_push(&stream->order, event, NULL, NULL);
}

/* Holds an EVENT_SAMPLE, and all after it, until its stack is resolved. Takes the reference. */
void stream_hold_sample(struct stream *stream, const struct event *event, struct stack_job *job);

/* Delivers what is held, up to `horizon` or to a stack that is still worth waiting for. */
void stream_advance(struct stream *stream, nanos_t horizon);

/* Delivers everything up to `end`, and a last tick then. */
void stream_end(struct stream *stream, nanos_t end);

/*
 * The outgoing end. Records come from several CPUs, a little out of order, and some events need a
 * job's results. So the stream holds each event until it is due and complete, and then delivers it,
 * with the ticks between. It belongs to the thread that started it.
 */
#pragma once

#include "base/owner.h"
#include "drain/inspection.h"
#include "drain/reorder.h"
#include "drain/target_jobs.h"

struct event_stream {
	event_fn *deliver;
	void *context;
	const struct bpf_counters *counters;
	nanos_t cpu_at_start;
	struct tick_event own; /* what user space adds to the kernel's counters */

	struct owner owner;
	const GPtrArray *profiles; /* whose words a stack may show; or NULL */
	struct reorder_queue order;
	nanos_t time; /* of the latest event delivered */
	nanos_t next_tick;
	uint64_t events_lost;  /* as of the last tick */
	nanos_t lossy_until;   /* the clock's time when that was first seen */
	GHashTable *stack_ids; /* by a hash of the frames */
};

void stream_init(struct event_stream *stream, const struct bpf_counters *counters);
void stream_clear(struct event_stream *stream);

/* Delivers the start and the first tick. */
void stream_start(struct event_stream *stream, const struct start_event *start, nanos_t time);

/* Delivers at once, ahead of all that is held: for a definition that may as well come early. */
void stream_define(struct event_stream *stream, struct event *event);

static inline void stream_hold(struct event_stream *stream, const struct event *event)
{
	reorder_push(&stream->order, event, NULL, NULL);
}

/* Holds an EVENT_SAMPLE, and all after it, until its stack is resolved. Takes the reference. */
void stream_hold_sample(struct event_stream *stream, const struct event *event,
			struct stack_job *job);

/* The same for an EVENT_PROCESS, which is copied, and which `lookup` completes. */
void stream_hold_process(struct event_stream *stream, nanos_t time,
			 const struct process_event *process, struct process_job *lookup);

/* Delivers what is held, up to `horizon` or to a job that is still worth waiting for. */
void stream_advance(struct event_stream *stream, nanos_t horizon);

/* Delivers everything up to `end`, and a last tick then. False if it must be called again. */
bool stream_end(struct event_stream *stream, nanos_t end);

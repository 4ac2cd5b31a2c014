#include "drain/stream.h"

/* A stack is given up when it has held the stream for this long, or this many events. */
#define STACK_PATIENCE (2 * SECOND)
#define MAX_HELD (1 << 17)

void stream_init(struct stream *stream, const struct counters *counters)
{
	*stream =
		(struct stream){ .counters = counters, .stack_ids = g_hash_table_new(NULL, NULL) };
}

void stream_clear(struct stream *stream)
{
	order_clear(&stream->order);
	g_clear_pointer(&stream->stack_ids, g_hash_table_unref);
}

static void deliver(struct stream *stream, const struct event *event)
{
	stream->time = MAX(stream->time, event->time);
	stream->deliver(event, stream->context);
}

static nanos_t wall_time_at(nanos_t time)
{
	struct timespec wall;
	nanos_t now = clock_now();

	clock_gettime(CLOCK_REALTIME, &wall);
	return wall.tv_sec * SECOND + wall.tv_nsec - (now - time);
}

/*
 * The counter is read now, but the tick is in the past: what it reports may have been lost as late
 * as now. A thread that has exited since will never say so itself.
 */
static void report_late_loss(struct stream *stream, const struct event *tick)
{
	if (tick->tick.events_lost > stream->events_lost)
		stream->lossy_until = clock_now();
	else if (stream->events_lost && stream->next_tick - TICK_PERIOD < stream->lossy_until)
		deliver(stream, &(struct event){ .time = tick->time, .type = EVENT_LOSS });
	stream->events_lost = tick->tick.events_lost;
}

static void tick(struct stream *stream, nanos_t time)
{
	struct event event = { .time = time, .type = EVENT_TICK, .tick = stream->own };

	event.tick.wall_time = wall_time_at(time);
	event.tick.events_lost += stream->counters->events_lost;
	event.tick.probe_cost = stream->counters->probe_cost;
	event.tick.bad_reads += stream->counters->bad_reads;
	event.tick.stacks_lost += stream->counters->stacks_lost;
	report_late_loss(stream, &event);
	stream->next_tick = time + TICK_PERIOD;
	deliver(stream, &event);
}

static void tick_until(struct stream *stream, nanos_t time)
{
	while (stream->next_tick <= time)
		tick(stream, stream->next_tick);
}

void stream_start(struct stream *stream, const struct start_event *start, nanos_t time)
{
	deliver(stream, &(struct event){ .time = time, .type = EVENT_START, .start = *start });
	tick(stream, time);
}

void stream_define(struct stream *stream, struct event *event)
{
	event->time = stream->time;
	deliver(stream, event);
}

void stream_hold_sample(struct stream *stream, const struct event *event, struct stack_job *job)
{
	order_push(&stream->order, event, job, stack_job_unref);
}

static uint32_t define_stack(struct stream *stream, const struct stack_job *job)
{
	uint64_t hash = 0;

	for (const struct frame *frame = job->frames; frame < job->frames + job->n_frames;
	     frame++) {
		hash = hash_mix(hash, g_str_hash(frame->function ?: ""));
		hash = hash_mix(hash_mix(hash, g_str_hash(frame->module ?: "")), frame->offset);
	}

	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(stream->stack_ids, (void *)hash));

	if (id)
		return id;
	if (g_hash_table_size(stream->stack_ids) == MAX_STACKS - 1)
		g_hash_table_remove_all(stream->stack_ids);
	id = g_hash_table_size(stream->stack_ids) + 1;
	g_hash_table_insert(stream->stack_ids, (void *)hash, GUINT_TO_POINTER(id));
	stream_define(stream, &(struct event){ .type = EVENT_STACK,
					       .stack = { id, job->n_frames, job->frames } });
	return id;
}

/* False if it is not ready, and may still be waited for. */
static bool deliver_sample(struct stream *stream, struct held_event *held)
{
	struct stack_job *job = held->owned;
	bool done = g_atomic_int_get(&job->done);

	if (!done && clock_now() - held->event.time < STACK_PATIENCE &&
	    stream->order.length < MAX_HELD)
		return false;
	if (done && job->n_frames) {
		held->event.sample.stack = define_stack(stream, job);
		deliver(stream, &held->event);
	} else {
		g_atomic_int_set(&job->is_abandoned, true);
		stream->own.stacks_lost++;
	}
	return true;
}

static bool deliver_until(struct stream *stream, nanos_t horizon)
{
	struct held_event *held;

	while ((held = order_first(&stream->order)) && held->event.time <= horizon) {
		tick_until(stream, held->event.time);
		if (held->event.type != EVENT_SAMPLE)
			deliver(stream, &held->event);
		else if (!deliver_sample(stream, held))
			return false;
		order_pop(&stream->order);
	}
	return true;
}

void stream_advance(struct stream *stream, nanos_t horizon)
{
	if (deliver_until(stream, horizon))
		tick_until(stream, horizon);
}

void stream_end(struct stream *stream, nanos_t end)
{
	while (!deliver_until(stream, end))
		g_usleep(MILLISECOND / MICROSECOND);
	tick_until(stream, end - 1);
	tick(stream, MAX(end, stream->time));
}

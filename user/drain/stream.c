#include "drain/stream.h"

#include "base/clock.h"
#include "spec/profile.h"

/* A job is given up when it has held the stream for this long, or this many events. */
#define JOB_PATIENCE (2 * SECOND)
#define MAX_HELD (1 << 17)

void stream_init(struct event_stream *stream, const struct bpf_counters *counters)
{
	*stream = (struct event_stream){ .counters = counters,
					 .stack_ids = g_hash_table_new(NULL, NULL) };
}

void stream_clear(struct event_stream *stream)
{
	reorder_clear(&stream->order);
	g_clear_pointer(&stream->stack_ids, g_hash_table_unref);
}

static void deliver(struct event_stream *stream, const struct event *event)
{
	stream->time = MAX(stream->time, event->time);
	stream->deliver(event, stream->context);
}

/* We may lose the CPU between reading the two clocks, so the quickest of three readings counts. */
static nanos_t wall_time_at(nanos_t time)
{
	nanos_t quickest = NEVER, offset = 0;

	for (int i = 0; i < 3; i++) {
		struct timespec wall;
		nanos_t before = clock_now();

		clock_gettime(CLOCK_REALTIME, &wall);

		nanos_t took = clock_now() - before;

		if (took < quickest)
			offset = wall.tv_sec * SECOND + wall.tv_nsec - before;
		quickest = MIN(quickest, took);
	}
	return time + offset;
}

/*
 * The counter is read now, but the tick is in the past: what it reports may have been lost as late
 * as now. A thread that has exited since will never say so itself.
 */
static void report_late_loss(struct event_stream *stream, const struct event *tick)
{
	if (tick->tick.events_lost > stream->events_lost)
		stream->lossy_until = clock_now();
	else if (stream->events_lost && stream->next_tick - TICK_PERIOD < stream->lossy_until)
		deliver(stream, &(struct event){ .time = tick->time, .type = EVENT_LOSS });
	stream->events_lost = tick->tick.events_lost;
}

static void tick(struct event_stream *stream, nanos_t time)
{
	struct event event = { .time = time, .type = EVENT_TICK, .tick = stream->own };

	event.tick.wall_time = wall_time_at(time);
	event.tick.events_lost += stream->counters->events_lost;
	event.tick.probe_cost = stream->counters->probe_cost;
	event.tick.other_cost += clock_cpu_used(RUSAGE_SELF) - stream->cpu_at_start;
	event.tick.bad_reads += stream->counters->bad_reads;
	event.tick.stacks_lost += stream->counters->stacks_lost;
	report_late_loss(stream, &event);
	stream->next_tick = time + TICK_PERIOD;
	deliver(stream, &event);
}

static void tick_until(struct event_stream *stream, nanos_t time)
{
	while (stream->next_tick <= time)
		tick(stream, stream->next_tick);
}

void stream_start(struct event_stream *stream, const struct start_event *start, nanos_t time)
{
	owner_check(&stream->owner);
	stream->cpu_at_start = clock_cpu_used(RUSAGE_SELF);
	deliver(stream, &(struct event){ .time = time, .type = EVENT_START, .start = *start });
	tick(stream, time);
}

void stream_define(struct event_stream *stream, struct event *event)
{
	event->time = stream->time;
	deliver(stream, event);
}

void stream_hold_sample(struct event_stream *stream, const struct event *event,
			struct stack_job *job)
{
	reorder_push(&stream->order, event, job, job_unref);
}

/* What an EVENT_PROCESS points into. */
struct held_process {
	struct process_job *lookup;
	char *name, *instance;
};

static void free_held_process(void *data)
{
	struct held_process *held = data;

	job_unref(held->lookup);
	g_free(held->name);
	g_free(held->instance);
	g_free(held);
}

void stream_hold_process(struct event_stream *stream, nanos_t time,
			 const struct process_event *process, struct process_job *lookup)
{
	struct held_process *held = g_new(struct held_process, 1);
	struct event event = { .time = time, .type = EVENT_PROCESS, .process = *process };

	held->lookup = job_ref(lookup);
	event.process.name = held->name = g_strdup(process->name);
	event.process.instance = held->instance = g_strdup(process->instance);
	reorder_push(&stream->order, &event, held, free_held_process);
}

/* The profiles' state or role for a stack: that of the innermost frame that has one. */
static const char *word_for(const struct event_stream *stream, const struct stack_job *job,
			    const char *(*of_frame)(const struct profile *profile,
						    const char *function))
{
	const char *state = NULL;

	for (uint32_t i = 0; stream->profiles && !state && i < job->n_frames; i++)
		for (unsigned k = 0; job->frames[i].function && !state && k < stream->profiles->len;
		     k++)
			state = of_frame(stream->profiles->pdata[k], job->frames[i].function);
	return state;
}

static uint32_t define_stack(struct event_stream *stream, const struct stack_job *job)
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
	stream_define(stream,
		      &(struct event){ .type = EVENT_STACK,
				       .stack = { id, job->n_frames, job->frames,
						  word_for(stream, job, profile_frame_state),
						  word_for(stream, job, profile_frame_role) } });
	return id;
}

static bool is_worth_waiting_for(const struct event_stream *stream, const struct job *job,
				 nanos_t time)
{
	return !job->is_done && !job->is_abandoned && clock_now() - time < JOB_PATIENCE &&
	       stream->order.length < MAX_HELD;
}

/* This and the next two return false while the event's job is still worth waiting for. */
static bool deliver_sample(struct event_stream *stream, struct held_event *held)
{
	struct stack_job *stack = held->owned;

	if (is_worth_waiting_for(stream, &stack->job, held->event.time))
		return false;
	if (stack->job.is_done && stack->n_frames) {
		held->event.sample.stack = define_stack(stream, stack);
		deliver(stream, &held->event);
	} else {
		stack->job.is_abandoned = true;
		stream->own.stacks_lost++;
	}
	return true;
}

static bool deliver_process(struct event_stream *stream, struct held_event *held)
{
	const struct process_job *lookup = ((struct held_process *)held->owned)->lookup;

	if (is_worth_waiting_for(stream, &lookup->job, held->event.time))
		return false;
	if (lookup->job.is_done) {
		held->event.process.executable = lookup->executable;
		held->event.process.container_id = lookup->container_id;
	}
	deliver(stream, &held->event);
	return true;
}

static bool deliver_inspection(struct event_stream *stream, struct held_event *held)
{
	const struct inspection_job *inspection = held->owned;

	if (is_worth_waiting_for(stream, &inspection->job, held->event.time))
		return false;
	if (inspection->job.is_done) {
		held->event.inspection = inspection->found;
		deliver(stream, &held->event);
	}
	return true;
}

static bool deliver_until(struct event_stream *stream, nanos_t horizon)
{
	struct held_event *held;

	owner_check(&stream->owner);
	while ((held = reorder_first(&stream->order)) && held->event.time <= horizon) {
		bool is_delivered = true;

		tick_until(stream, held->event.time);
		if (held->event.type == EVENT_SAMPLE)
			is_delivered = deliver_sample(stream, held);
		else if (held->event.type == EVENT_INSPECTION)
			is_delivered = deliver_inspection(stream, held);
		else if (held->event.type == EVENT_PROCESS)
			is_delivered = deliver_process(stream, held);
		else
			deliver(stream, &held->event);
		if (!is_delivered)
			return false;
		reorder_pop(&stream->order);
	}
	return true;
}

void stream_advance(struct event_stream *stream, nanos_t horizon)
{
	if (deliver_until(stream, horizon))
		tick_until(stream, horizon);
}

bool stream_end(struct event_stream *stream, nanos_t end)
{
	if (!deliver_until(stream, end))
		return false;
	tick_until(stream, end - 1);
	tick(stream, MAX(end, stream->time));
	return true;
}

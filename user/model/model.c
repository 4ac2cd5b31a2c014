/* Hands each event to the part of the model that it concerns, and does the work of a tick. */
#include "model/model.h"

#include "model/backlogs.h"
#include "model/carrying.h"
#include "model/disks.h"
#include "model/endpoints.h"
#include "model/frames.h"
#include "model/futexes.h"
#include "model/gaps.h"
#include "model/hold_ups.h"
#include "model/lifecycle.h"
#include "model/outages.h"
#include "model/progress.h"
#include "model/questions.h"
#include "model/replies.h"
#include "model/sessions.h"
#include "model/sockets.h"
#include "model/stalls.h"
#include "model/threads.h"
#include "model/wait_reasons.h"
#include "model/waits.h"

/* A wait's stack may come this much after the wait. */
#define SETTLING_TIME (2 * MILLISECOND)

struct model *model_new(const struct model_options *options)
{
	struct model *model = g_new0(struct model, 1);

	model->options = *options;
	model->options.unfinished_after = options->unfinished_after ?: DEFAULT_UNFINISHED_AFTER;
	model->options.history_bytes = options->history_bytes ?: DEFAULT_HISTORY_BYTES;
	model->sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
	model->timelines = g_ptr_array_new();
	model->closed = g_ptr_array_new();
	model->parked = g_hash_table_new(NULL, NULL);
	model->fibers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)call_unref);
	model->pin = NEVER;
	return model;
}

static void prune_evidence(struct model *model, nanos_t horizon)
{
	for (uint32_t i = 0; i < model->sources->len; i++) {
		disks_prune(model->sources->pdata[i], horizon);
		hold_ups_prune(model->sources->pdata[i], horizon);
	}
}

void model_free(struct model *model)
{
	model->options.on_request = NULL;
	lifecycle_finish(model);
	lifecycle_deliver(model, NEVER);
	frames_end_parked(model, NULL, NULL, ENDING_UNWOUND);
	g_hash_table_unref(model->fibers);
	backlogs_clear(model);
	sockets_clear(model);
	replies_clear(model);
	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->exited == NEVER)
			threads_exit(model, timeline, model->now);
	}
	threads_prune(model, NEVER);
	prune_evidence(model, NEVER);
	endpoints_clear(model);
	questions_clear(model);
	futexes_clear(model);
	outages_clear(model);
	g_assert(!model->open_requests && !model->keys.size && !model->parked_calls.length);
	name_unref(model->left_out.first_lost);
	g_hash_table_unref(model->parked);
	table_clear(&model->keys, NULL);
	g_ptr_array_unref(model->closed);
	g_ptr_array_unref(model->timelines);
	g_ptr_array_unref(model->sources);
	g_free(model);
}

static struct source *source_of(struct model *model, const struct event *event)
{
	while (event->source >= model->sources->len)
		g_ptr_array_add(model->sources, source_new());
	return model->sources->pdata[event->source];
}

/* Returns how far back history is needed for stalls that are yet to be found. */
static nanos_t find_stalls(struct model *model, nanos_t until)
{
	nanos_t needed = NEVER;

	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->tracking != THREAD_TRACED)
			continue;
		if (process_shows_only_stalls(timeline->process)) {
			stalls_find(model, timeline, until);
			needed = 0;
		} else if (timeline->exited == NEVER) {
			nanos_t since = progress_tick(model, timeline, until);

			if (process_guesses_requests(timeline->process))
				stalls_find_earlier(model, timeline);
			needed = MIN(needed, since);
		}
	}
	return MAX(needed, model->now - STALL_HISTORY);
}

/* Bytes that lay unread behind a slow request start a request that reaches back over that one. */
static nanos_t needed_for_unread(const struct model *model)
{
	return model->now - MIN(3 * model->recent_longest, STALL_HISTORY) - TICK_PERIOD;
}

static void tick(struct model *model, struct source *source, const struct event *event)
{
	nanos_t settled = model->now - SETTLING_TIME;

	if (event->tick.events_lost > source->tick.events_lost)
		source->lossy_until = model->now;
	source->tick = event->tick;
	source->wall_offset = event->tick.wall_time - event->time;

	nanos_t horizon = find_stalls(model, settled);

	backlogs_tick(model, settled);
	replies_sweep(model);
	frames_expire(model);
	lifecycle_expire(model);
	lifecycle_deliver(model, settled);
	if (model->options.on_tick)
		model->options.on_tick(model->now, false, model->options.context);
	if (model->requests.head)
		horizon = MIN(horizon, ((struct request *)model->requests.head->data)->root.start);
	horizon = MIN(horizon, model->backdates ? needed_for_unread(model) : settled);
	threads_prune(model, MIN(horizon, model->pin));
	if (model->now >= model->next_sweep) {
		sockets_sweep(model);
		endpoints_sweep(model);
		questions_sweep(model);
		futexes_sweep(model, horizon);
		prune_evidence(model, MIN(horizon, model->now - SECOND));
		model->next_sweep = model->now + SECOND;
	}
}

static bool has_probes(const struct timeline *timeline)
{
	enum request_mode mode = timeline->process->source->mode;

	return timeline->tracking == THREAD_TRACED && (mode == MODE_ROOTS || mode == MODE_SPANS);
}

/* Each of these handles one kind of event of a live thread. */
typedef void thread_event_fn(struct model *model, struct timeline *timeline,
			     const struct event *event);

static void add_hit(struct model *model, struct timeline *timeline, const struct event *event)
{
	bool had_request = carrying_request(timeline);

	/* Probes go out and in one by one, so a hit meanwhile may lack its other half. */
	if (timeline->process->source->paused_since != NEVER)
		return;
	if (event->type == EVENT_ENTER)
		frames_enter(model, timeline, event);
	else if (event->type == EVENT_EXIT)
		frames_exit(model, timeline, event);
	else
		frames_unwind(model, timeline, event);
	if (timeline->process->source->has_sessions)
		sessions_add_hit(model, timeline, event);
	progress_add_hit(model, timeline, event, had_request);
}

static void add_message(struct model *model, struct timeline *timeline, const struct event *event)
{
	const struct source *source = timeline->process->source;
	bool is_send = event->type == EVENT_SEND;

	/* It is too late to say what the thread went on to do, but it still starts an exchange. */
	if (event->message.flags & MESSAGE_DEDUCED && !process_guesses_requests(timeline->process))
		return;
	if (is_send)
		endpoints_add_send(timeline, event);
	else
		endpoints_add_receive(model, timeline, event);
	if (is_send && !event->message.length && !(event->message.flags & MESSAGE_EARLY))
		return;
	bool follows_bytes = source->mode != MODE_SOCKETS && !source->keyed;
	bool guesses = timeline->process->by_sockets && event->message.flags & MESSAGE_SERVER;

	/* What a traced request has sent is part of that request, and none of its own. */
	if (follows_bytes && guesses)
		guesses = is_send ? timeline->reply_to != event->message.outgoing
				  : !sockets_bring_request(model, event);
	if (is_send)
		replies_add_send(model, timeline, event);
	else
		replies_add_receive(model, timeline, event,
				    guesses || source->mode == MODE_SOCKETS);
	if (process_guesses_requests(timeline->process))
		questions_add_message(model, timeline, event);
	if (follows_bytes && !guesses)
		(is_send ? sockets_send : sockets_receive)(model, timeline, event);
	if (has_probes(timeline))
		progress_add_message(model, timeline, event);
}

static void add_wait(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct wait wait = wait_from_event(timeline, event);

	/* Whatever the event says, the thread was running when it last made one. */
	wait.start = MAX(wait.start, timeline->ran_at);
	if (event->wait.stack_pointer && (timeline->innermost || timeline->suspended))
		frames_seen_at(model, timeline, event->wait.stack_pointer, wait.start);
	if (wait.blocked == ACTIVITY_STOPPED || model->lasting_stops)
		outages_add_wait(model, timeline, &wait, event);
	if (event->wait.reason || event->wait.cgroup)
		wait_reasons_from_event(timeline, &wait, event);
	if (event->time - wait.start >= MILLISECOND || wait.marks & MARK_OPEN)
		wait_reasons_from_stack(timeline, &wait);
	if (timeline->worker.session.awaits_lock)
		sessions_mark_wait(timeline, &wait);
	if (event->type == EVENT_WAIT) {
		wait_keep_holder(&wait, &timeline->open_wait);
		timeline_add_wait(timeline, wait);
		futexes_add_wait(model, timeline, &wait);
	} else {
		timeline->process->source->scanned = event->time;
		/* The listing races with the thread, which may have run since. */
		if (event->wait.start < timeline->last_event &&
		    !(event->wait.flags & WAIT_START_UNSEEN))
			return;
		timeline_set_open_wait(timeline, &wait);
	}
	if (event->wait.state == WAIT_BLOCKED) {
		replies_add_wait(model, timeline, &wait);
		questions_add_wait(timeline);
		if (wait.marks & MARK_IDLE)
			endpoints_add_block(timeline);
	}
	if (has_probes(timeline))
		progress_add_wait(model, timeline, &wait, &event->wait);
}

static void add_loss(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct request *request = carrying_request(timeline);

	if (request)
		request->outermost->incomplete = true;
	timeline->worker.read.at = 0;
	if (has_probes(timeline))
		progress_add_loss(model, timeline, event->time);
	timeline_add_wait(timeline, (struct wait){ .start = timeline->last_event,
						   .woken = event->time,
						   .end = event->time,
						   .syscall = NO_SYSCALL,
						   .blocked = ACTIVITY_UNKNOWN,
						   .runnable = ACTIVITY_UNKNOWN,
						   .marks = MARK_LOST });
}

static void add_sample(struct model *model G_GNUC_UNUSED, struct timeline *timeline,
		       const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	struct known_stack *stack = source_lookup(timeline->process->source->stacks, sample->stack);

	if (stack)
		timeline_add_sample(timeline, (struct sample){ sample->at, stack, sample->kind });
	timeline->process->runs_goroutines |=
		stack && stack->is_of_go && sample->kind != SAMPLE_WAKER;
	if (stack && stack->role && !timeline->process->role && sample->kind != SAMPLE_WAKER)
		timeline->process->role = name_ref(stack->role);
	if (stack && stack->reason && sample->kind == SAMPLE_WAIT)
		wait_reasons_add_sample(timeline, sample->at);
	if (sample->kind == SAMPLE_CPU)
		timeline->worker.progress.seen_at = MIN(sample->at, event->time);
}

static void add_exit(struct model *model, struct timeline *timeline, const struct event *event)
{
	threads_exit(model, timeline, event->time);
}

/* `shows_running` if the thread itself must have run to make the event. */
static inline void add_to_thread(struct model *model, const struct source *source,
				 const struct event *event, thread_event_fn *add,
				 bool shows_running)
{
	struct timeline *timeline = threads_find(source, event->tid);
	struct event straggler;

	if (!timeline)
		return;
	/* A probe that is preempted reports its hit after the wait that followed. */
	if (event->time < timeline->last_event) {
		straggler = *event;
		straggler.time = timeline->last_event;
		event = &straggler;
	}
	add(model, timeline, event);
	if (!shows_running)
		return;
	timeline->last_event = timeline->ran_at = event->time;
	if (timeline->open_wait.marks)
		timeline_set_open_wait(timeline, NULL);
}

void model_add(struct model *model, const struct event *event)
{
	struct source *source = source_of(model, event);

	if (!model->events++)
		model->started = event->time;
	model->now = MAX(model->now, event->time);
	switch ((enum event_type)event->type) {
	case EVENT_START:
		source->started = event->time;
		return source_describe(source, &event->start);
	case EVENT_TICK:
		return tick(model, source, event);
	case EVENT_PROBE:
		return source_define_probe(source, &event->probe);
	case EVENT_PROBE_STATE:
		return gaps_change_probe(model, source, &event->probe_state);
	case EVENT_PROCESS:
		return threads_define_process(model, source, event);
	case EVENT_THREAD:
		return threads_define(model, source, event);
	case EVENT_OBJECT:
		return source_define_object(source, &event->object);
	case EVENT_STACK:
		return source_define_stack(source, &event->stack);
	case EVENT_DISK:
		return disks_add(source, event);
	case EVENT_CONNECTION:
		outages_add_hold_up(model, source, event);
		replies_add_hold_up(model, event);
		return hold_ups_add(source, event);
	case EVENT_INSPECTION:
		return add_to_thread(model, source, event, sessions_add_inspection, false);
	case EVENT_THREAD_EXIT:
		return add_to_thread(model, source, event, add_exit, true);
	case EVENT_ENTER:
	case EVENT_EXIT:
	case EVENT_UNWIND:
		return add_to_thread(model, source, event, add_hit, true);
	case EVENT_SEND:
	case EVENT_RECEIVE:
		return add_to_thread(model, source, event, add_message, true);
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		return add_to_thread(model, source, event, add_wait, event->type == EVENT_WAIT);
	case EVENT_SAMPLE:
		return add_to_thread(model, source, event, add_sample, false);
	case EVENT_LOSS:
		if (!event->tid)
			source->lossy_until = model->now;
		return add_to_thread(model, source, event, add_loss, false);
	case EVENT_UNREAD:
		return add_to_thread(model, source, event,
				     event->message.flags & MESSAGE_FULL ? replies_add_full_socket
									 : endpoints_add_unread,
				     false);
	}
}

void model_settle(struct model *model)
{
	find_stalls(model, NEVER);
	backlogs_tick(model, NEVER);
}

void model_finish(struct model *model)
{
	model_settle(model);
	frames_finish(model);
	lifecycle_finish(model);
	lifecycle_deliver(model, NEVER);
	if (model->options.on_tick)
		model->options.on_tick(model->now, true, model->options.context);
}

void model_hold(struct request *outermost)
{
	g_assert(outermost->holds);
	outermost->holds++;
}

void model_release(struct model *model, struct request *outermost)
{
	lifecycle_release(model, outermost);
}

double model_coverage(const struct model *model)
{
	double paused = 0;

	for (uint32_t i = 0; i < model->sources->len; i++)
		paused += source_paused_time(model->sources->pdata[i], model->now);
	return paused ? 1 - paused / model->sources->len / (model->now - model->started) : 1;
}

/* Hands each event to the part of the model that it concerns, and does the work of a tick. */
#include "model/internal.h"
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
	model->pin = model->paused_since = NEVER;
	return model;
}

void model_free(struct model *model)
{
	model->options.on_request = NULL;
	lifecycle_cut_off(model, NULL);
	lifecycle_deliver(model, NEVER);
	frames_give_up(model, NULL);
	sockets_clear(model);
	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->exited == NEVER)
			threads_exit(model, timeline, model->now);
	}
	threads_prune(model, NEVER);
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

static void start(struct source *source, const struct start_event *event)
{
	name_unref(source->host_name);
	name_unref(source->description);
	source->host_name = name_intern(event->host_name);
	source->description = name_intern(event->description);
	source->mode = event->mode;
	source->keyed = event->keyed;
}

/* Returns how far back history is needed for stalls that are yet to end. */
static nanos_t find_stalls(struct model *model, nanos_t until)
{
	nanos_t horizon = NEVER;

	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->process->source->mode != MODE_STALLS ||
		    timeline->standing != THREAD_TRACED)
			continue;
		stalls_find(model, timeline, until);
		horizon = model->now - STALL_HISTORY;
	}
	return horizon;
}

static void tick(struct model *model, struct source *source, const struct event *event)
{
	nanos_t settled = model->now - SETTLING_TIME;

	if (event->tick.events_lost > source->tick.events_lost)
		model->lossy_until = model->now;
	source->tick = event->tick;
	source->wall_offset = event->tick.wall_time - event->time;
	if (model->now >= model->next_sweep) {
		sockets_sweep(model);
		model->next_sweep = model->now + SECOND;
	}

	nanos_t horizon = MIN(find_stalls(model, settled), settled);

	frames_expire(model);
	lifecycle_expire(model);
	lifecycle_deliver(model, settled);
	if (model->options.on_tick)
		model->options.on_tick(model->now, false, model->options.context);
	if (model->requests.head)
		horizon = MIN(horizon, ((struct request *)model->requests.head->data)->root.start);
	threads_prune(model, MIN(horizon, model->pin));
}

static void change_probe(struct model *model, struct source *source, const struct event *event)
{
	const struct known_probe *probe = source_lookup(source->probes, event->probe_state.probe);
	bool all = event->probe_state.probe == ALL_PROBES;

	if (all && event->probe_state.active && model->paused_since != NEVER) {
		model->paused_time += model->now - model->paused_since;
		model->paused_since = NEVER;
	}
	if (event->probe_state.active || !(all || probe))
		return;
	if (all) {
		model->paused_since = MIN(model->paused_since, model->now);
		frames_give_up(model, source);
		lifecycle_cut_off(model, source);
	}
	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->innermost && timeline->process->source == source)
			frames_end(model, timeline, probe, ENDING_UNSEEN, event->time);
	}
}

static void add_wait(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct wait wait = wait_from_event(timeline, event);

	/* Whatever the event says, the thread was running when it last made one. */
	wait.start = MAX(wait.start, timeline->ran_at);
	if (event->wait.stack_pointer && (timeline->innermost || timeline->suspended))
		frames_seen_at(model, timeline, event->wait.stack_pointer, wait.start);
	if (event->type == EVENT_WAIT) {
		timeline_add_wait(timeline, wait);
		return;
	}
	timeline->process->source->scanned = event->time;
	/* The listing races with the thread, which may have run since. */
	if (event->wait.start >= timeline->last_event || event->wait.flags & WAIT_START_UNSEEN)
		timeline_set_open_wait(timeline, &wait);
}

static void add_loss(struct timeline *timeline, nanos_t now)
{
	struct request *owner = owner_of_thread(timeline);

	if (owner)
		owner->outermost->incomplete = true;
	timeline_add_wait(timeline, (struct wait){ .start = timeline->last_event,
						   .woken = now,
						   .end = now,
						   .syscall = NO_SYSCALL,
						   .blocked = ACTIVITY_UNKNOWN,
						   .runnable = ACTIVITY_UNKNOWN,
						   .marks = MARK_LOST });
}

static void add_sample(struct timeline *timeline, const struct sample_event *event)
{
	struct known_stack *stack = source_lookup(timeline->process->source->stacks, event->stack);

	if (stack)
		timeline_add_sample(timeline, (struct sample){ event->at, stack, event->kind });
}

/* Returns whether the event shows the thread running. */
static bool add_thread_event(struct model *model, struct timeline *timeline,
			     const struct event *event)
{
	switch (event->type) {
	case EVENT_ENTER:
		frames_enter(model, timeline, event);
		return true;
	case EVENT_EXIT:
		frames_exit(model, timeline, event);
		return true;
	case EVENT_UNWIND:
		frames_unwind(model, timeline, event);
		return true;
	case EVENT_SEND:
		sockets_send(model, timeline, event);
		return true;
	case EVENT_RECEIVE:
		sockets_receive(model, timeline, event);
		return true;
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		add_wait(model, timeline, event);
		return event->type == EVENT_WAIT;
	case EVENT_SAMPLE:
		add_sample(timeline, &event->sample);
		return false;
	case EVENT_LOSS:
		add_loss(timeline, event->time);
		return false;
	default:
		threads_exit(model, timeline, event->time);
		return true;
	}
}

static void add_to_thread(struct model *model, struct source *source, const struct event *event)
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
	if (!add_thread_event(model, timeline, event))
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
	switch (event->type) {
	case EVENT_START:
		start(source, &event->start);
		break;
	case EVENT_TICK:
		tick(model, source, event);
		break;
	case EVENT_PROBE:
		source_define_probe(source, &event->probe);
		break;
	case EVENT_PROBE_STATE:
		change_probe(model, source, event);
		break;
	case EVENT_PROCESS:
		threads_define_process(model, source, event);
		break;
	case EVENT_THREAD:
		threads_define(model, source, event);
		break;
	case EVENT_OBJECT:
		source_define_object(source, &event->object);
		break;
	case EVENT_STACK:
		source_define_stack(source, &event->stack);
		break;
	case EVENT_UNREAD:
		break;
	default:
		add_to_thread(model, source, event);
	}
}

void model_finish(struct model *model)
{
	find_stalls(model, NEVER);
	frames_give_up(model, NULL);
	lifecycle_cut_off(model, NULL);
	lifecycle_deliver(model, NEVER);
	if (model->options.on_tick)
		model->options.on_tick(model->now, true, model->options.context);
}

double model_coverage(const struct model *model)
{
	nanos_t paused = model->paused_time + model->now - MIN(model->paused_since, model->now);

	return paused ? 1 - (double)paused / (model->now - model->started) : 1;
}

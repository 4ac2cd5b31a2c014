#include "model/threads.h"

#include "model/carrying.h"
#include "model/endpoints.h"
#include "model/frames.h"
#include "model/lifecycle.h"
#include "model/lost.h"
#include "model/outages.h"
#include "model/replies.h"
#include "model/retention.h"
#include "model/stalls.h"

#define FIRST_GRAIN (100 * MICROSECOND)

static struct process *process_for(struct model *model, struct source *source, uint32_t pid)
{
	struct process *process = g_hash_table_lookup(source->processes, GUINT_TO_POINTER(pid));

	if (!process && g_hash_table_size(source->processes) < MAX_THREADS) {
		process = process_new(source, pid, ++model->serials);
		g_hash_table_insert(source->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

void threads_define_process(struct model *model, struct source *source, const struct event *event)
{
	struct process *process = process_for(model, source, event->process.pid);

	/* A process that is exiting may be met again as a stranger, by its name alone. */
	if (process && (event->process.parent_pid || !process->parent_pid))
		process_describe(process, &event->process);
}

static struct timeline *add_thread(struct model *model, struct source *source,
				   const struct event *event)
{
	struct process *process = process_for(model, source, event->thread.pid);

	if (!process || model->timelines->len >= MAX_THREADS)
		return NULL;
	struct timeline *timeline = timeline_new(process, event->tid, event->time);

	if (!process->name)
		process->name = name_intern(event->thread.name);
	timeline->earlier = table_get(&source->threads, event->tid);
	table_set(&source->threads, event->tid, timeline);
	g_queue_push_tail_link(&process->threads, &timeline->link);
	g_ptr_array_add(model->timelines, timeline);
	return timeline;
}

/* Creating a thread is its first wake-up, and passes the creator's request to it. */
static void note_birth(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct source *source = timeline->process->source;
	struct timeline *creator = threads_find(source, event->thread.creator);

	timeline->creator = event->thread.creator;
	if (!creator || source->keyed)
		return;
	struct call *origin = carrying_origin(creator, event->time);

	if (origin)
		lifecycle_carry(model, timeline, origin->request,
				&(struct handoff){ origin, event->time, "thread", false },
				event->time);
	call_unref(origin);
}

/* A server's own children come and go, and so does whatever else is run in a traced cgroup. */
static void note_if_target(struct process *process, nanos_t now)
{
	const struct process *parent = g_hash_table_lookup(process->source->processes,
							   GUINT_TO_POINTER(process->parent_pid));

	process->is_target = process_is_traced(process) && !process_is_traced(parent) &&
			     (process->service || now - process->source->started < SECOND);
}

void threads_define(struct model *model, struct source *source, const struct event *event)
{
	const struct thread_event *thread = &event->thread;
	struct timeline *timeline = threads_find(source, event->tid);

	/* We don't see the exit of a thread that is only named. */
	if (timeline && (timeline->process->pid != thread->pid ||
			 (thread->creator && timeline->known_since != NEVER))) {
		threads_exit(model, timeline, event->time);
		timeline = NULL;
	}
	if (!timeline && !(timeline = add_thread(model, source, event)))
		return;
	timeline_rename(timeline, thread->name, event->time);
	timeline->tracking = MAX(timeline->tracking, thread->tracking);
	if (timeline->process->threads.length == 1 && !timeline->process->is_target)
		note_if_target(timeline->process, event->time);
	if (timeline->known_since != NEVER)
		return;
	timeline->last_event = event->time;
	if (timeline->tracking == THREAD_NAMED)
		return;
	timeline->known_since = timeline->worker.watched_since = event->time;
	if (thread->creator)
		note_birth(model, timeline, event);
}

/* Whether the thread carries a request that it began itself, which nobody else can end. */
static bool is_own_open_root(const struct call *carry)
{
	const struct request *request = carry->request;

	return request->awaits_end && request->root.timeline == carry->timeline &&
	       request->end == NEVER && !carry->handoff.from;
}

void threads_exit(struct model *model, struct timeline *timeline, nanos_t now)
{
	struct process *process = timeline->process;
	struct call *carry = timeline->carry;

	frames_end(model, timeline, NULL, ENDING_THREAD_EXIT, now);
	replies_give_up(model, timeline);
	endpoints_add_exit(timeline);
	/* Its last waits are yet to be judged, and one of them may be this stall. */
	if (timeline->worker.stall && process_shows_only_stalls(process))
		stalls_find(model, timeline, NEVER);
	stalls_end(model, timeline, now, 0);
	if (carry && request_seems_lost(carry->request->outermost)) {
		lifecycle_close(model, carry->request->outermost);
	} else if (carry && is_own_open_root(carry)) {
		carry->request->unfinished = true;
		lifecycle_end_root(model, carry->request, timeline, NULL, now);
	}
	lifecycle_carry(model, timeline, NULL, NULL, now);
	timeline_set_open_wait(timeline, NULL);
	timeline->exited = now;
	g_queue_unlink(&process->threads, &timeline->link);
	if (process->threads.length)
		return;
	outages_add_exit(model, process, now);
	if (process->source->keyed && timeline->tracking == THREAD_TRACED)
		lifecycle_process_exited(model, process);
	g_hash_table_remove(process->source->processes, GUINT_TO_POINTER(process->pid));
}

static void retire(struct timeline *timeline)
{
	struct table *threads = &timeline->process->source->threads;
	struct timeline *later = table_get(threads, timeline->tid);

	/* Threads with one id retire in the order in which they lived. */
	if (later == timeline)
		table_remove(threads, timeline->tid);
	for (; later; later = later->earlier)
		if (later->earlier == timeline)
			later->earlier = NULL;
	/* An open request may still mention it, and must find its time unknown. */
	timeline->known_since = NEVER;
	timeline->creator = 0;
	retention_prune(timeline, NEVER);
	timeline_unref(timeline);
}

static void coarsen(struct model *model)
{
	size_t goal = model->options.history_bytes / 2;

	for (nanos_t grain = FIRST_GRAIN; model->history_bytes > goal && grain < 1000 * SECOND;
	     grain *= 4) {
		/* Spare the last second, where most requests are, for as long as that is enough. */
		nanos_t until = model->now - (grain < SECOND ? SECOND : 0);

		model->history_bytes = 0;
		for (uint32_t i = 0; i < model->timelines->len; i++) {
			retention_coarsen(model->timelines->pdata[i], until, grain);
			model->history_bytes += retention_bytes(model->timelines->pdata[i]);
		}
	}
}

/* A name is sent again when it is used after half of this time. */
static bool is_stale_name(const struct model *model, const struct timeline *timeline)
{
	return timeline->tracking == THREAD_NAMED && timeline->exited == NEVER &&
	       model->now - timeline->last_event > 60 * SECOND;
}

void threads_prune(struct model *model, nanos_t horizon)
{
	bool crowded = model->timelines->len > MAX_THREADS / 8;
	/* In a storm of threads, a long request can't keep every one that has exited. */
	nanos_t gone = crowded ? MAX(horizon, model->now - 2 * TICK_PERIOD) : horizon;
	uint32_t kept = 0;

	model->history_bytes = 0;
	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (is_stale_name(model, timeline))
			threads_exit(model, timeline, model->now);
		if (timeline->exited < gone) {
			retire(timeline);
			continue;
		}
		retention_prune(timeline, horizon);
		model->history_bytes += retention_bytes(timeline);
		model->timelines->pdata[kept++] = timeline;
	}
	g_ptr_array_set_size(model->timelines, kept);
	if (model->history_bytes > model->options.history_bytes)
		coarsen(model);
}

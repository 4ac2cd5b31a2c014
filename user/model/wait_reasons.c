#include "model/wait_reasons.h"

#include "model/disks.h"

/* From the end of the trap's wait to its hit, the thread runs for less than this. */
#define TRAP_TO_HIT MILLISECOND

/* Whoever ended such a wait only happened to. */
static void set_reason(struct wait *wait, enum reason reason, enum activity activity)
{
	wait->reason = reason;
	wait->blocked = activity;
	wait->marks &= ~MARK_BY_TASK;
}

static void note_cgroup(struct timeline *timeline, const struct wait_event *seen)
{
	const struct known_object *cgroup =
		source_lookup(timeline->process->source->objects, seen->cgroup);
	bool is_for_memory = seen->reason == REASON_RECLAIM || seen->reason == REASON_THRASHING ||
			     !(seen->flags & WAIT_THROTTLED);
	char **slot = &timeline->cgroups[seen->reason == REASON_IO_LIMIT ? CONTROLLER_IO
					 : is_for_memory                 ? CONTROLLER_MEMORY
									 : CONTROLLER_CPU];

	if (cgroup && *slot != cgroup->name) {
		name_unref(*slot);
		*slot = name_ref(cgroup->name);
	}
}

/* A limit that let a few requests through late is not why a busy disk was slow. */
static bool was_disk_busy(const struct timeline *timeline, const struct wait *wait, nanos_t now)
{
	struct disk_window window;

	return disks_sum(timeline->process->source, wait->object, wait->start,
			 MIN(wait->woken, now), &window) &&
	       2 * window.busy >= window.length;
}

void wait_reasons_from_event(struct timeline *timeline, struct wait *wait,
			     const struct event *event)
{
	enum reason reason = event->wait.reason;
	bool is_for_storage = wait->blocked == ACTIVITY_DISK || wait->blocked == ACTIVITY_MEMORY;

	if (event->wait.cgroup)
		note_cgroup(timeline, &event->wait);
	if (reason == REASON_SIGNAL || reason == REASON_FROZEN_CGROUP ||
	    reason == REASON_MAJOR_FAULT)
		wait->reason = reason;
	else if (reason == REASON_RECLAIM || (reason == REASON_THRASHING && is_for_storage))
		set_reason(wait, reason, ACTIVITY_MEMORY);
	else if (reason == REASON_IO_LIMIT && is_for_storage &&
		 !was_disk_busy(timeline, wait, event->time))
		set_reason(wait, reason, ACTIVITY_THROTTLED);
	else if (reason == REASON_CONNECT)
		set_reason(wait, reason, ACTIVITY_NETWORK);
}

void wait_reasons_from_stack(const struct timeline *timeline, struct wait *wait)
{
	const struct known_stack *stack = timeline_wait_stack(timeline, wait, SAMPLE_WAIT);

	if (!stack || wait->blocked == ACTIVITY_STOPPED)
		return;
	/* A write to a mapped file is paused in its fault, and reads nothing. */
	if (wait->reason &&
	    !(wait->reason == REASON_MAJOR_FAULT && stack->reason == REASON_DIRTY_PAGES))
		return;
	if (stack->reason == REASON_PROBE)
		wait->reason = stack->reason;
	else if (stack->reason == REASON_FROZEN_FILESYSTEM)
		set_reason(wait, stack->reason, ACTIVITY_STOPPED);
	else if (stack->reason == REASON_RECLAIM)
		set_reason(wait, stack->reason, ACTIVITY_MEMORY);
	else if (stack->reason == REASON_DIRTY_PAGES ||
		 (stack->reason == REASON_JOURNAL && !(wait->marks & MARK_BY_TASK)))
		set_reason(wait, stack->reason, ACTIVITY_DISK);
}

void wait_reasons_add_sample(struct timeline *timeline, nanos_t at)
{
	uint32_t count = history_before(&timeline->waits, at + 1);

	if (timeline->open_wait.marks && timeline->open_wait.start <= at)
		wait_reasons_from_stack(timeline, &timeline->open_wait);
	else if (count && timeline_wait(timeline, count - 1)->end > at)
		wait_reasons_from_stack(timeline, timeline_wait(timeline, count - 1));
}

nanos_t wait_reasons_trapped_since(const struct timeline *timeline, nanos_t now)
{
	nanos_t since = now, next = now;

	for (uint32_t i = timeline->waits.len;
	     i-- && next - timeline_wait(timeline, i)->end < TRAP_TO_HIT;) {
		const struct wait *wait = timeline_wait(timeline, i);

		if (wait->reason == REASON_PROBE)
			since = wait->start;
		else if (wait->woken > wait->start)
			break;
		next = wait->start;
	}
	return MAX(since, timeline_context_at(timeline, now)->since);
}

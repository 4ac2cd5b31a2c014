/* With no probes and no sockets, each stall of a thread stands in for a request. */
#include <string.h>

#include "model/internal.h"

#define MIN_STALL (5 * MILLISECOND)

static bool waits_for_a_lock(const struct timeline *timeline, const struct wait *wait)
{
	static const char *const locks[] = { "mutex_lock", "lock_wait", "rwlock", "mutex_timedlock",
					     "lock_contended" };
	const struct known_stack *stack = timeline_wait_stack(timeline, wait, SAMPLE_WAIT);

	for (uint32_t i = 0; stack && i < stack->n_frames; i++) {
		const struct frame *frame = &stack->frames[i];

		for (size_t k = 0; frame->module && frame->function && k < G_N_ELEMENTS(locks); k++)
			if (strstr(frame->function, locks[k]))
				return true;
	}
	return false;
}

/* Whether a thread with nothing to do could have waited like this. */
static bool could_be_idle(const struct timeline *timeline, const struct wait *wait)
{
	if (wait->woken - wait->start < (wait->end - wait->start) / 2 ||
	    wait->blocked == ACTIVITY_STOPPED)
		return false;
	if (wait->blocked == ACTIVITY_DISK || wait->blocked == ACTIVITY_MEMORY)
		return wait->marks & MARK_IDLE;
	return !waits_for_a_lock(timeline, wait);
}

void stalls_find(struct model *model, struct timeline *timeline, nanos_t until)
{
	static char *name;

	for (uint32_t i = history_before(&timeline->waits, timeline->judged);
	     i < timeline->waits.len && timeline_wait(timeline, i)->end <= until; i++) {
		const struct wait *wait = timeline_wait(timeline, i);
		bool doubtful = could_be_idle(timeline, wait);

		timeline->judged = wait->end;
		if (doubtful)
			timeline->idle_time += wait->end - wait->start;
		/* A thread that is mostly busy is not an idle worker, unless it polls or sleeps. */
		if (doubtful && (wait->marks & MARK_IDLE ||
				 timeline->idle_time * 2 > wait->end - timeline->known_since))
			continue;
		if (wait->end - wait->start < MIN_STALL || wait->marks & (MARK_LOST | MARK_COARSE))
			continue;

		struct request *stall =
			lifecycle_open_root(model, timeline, CALL_MARK, wait->start, NULL);

		stall->root.name = name = name ?: name_intern("stall");
		lifecycle_end_root(model, stall, timeline, NULL, wait->end);
		request_unref(stall);
	}
}

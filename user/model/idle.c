#include "model/idle.h"

#include <string.h>

#include "event/syscalls.h"
#include "model/carrying.h"

/* glibc's condition variable alternates between two neighbouring words. */
#define FUTEX_REACH 8

bool idle_stack_shows_lock(const struct known_stack *stack)
{
	static const char *const locks[] = { "mutex_lock", "lock_wait", "rwlock", "mutex_timedlock",
					     "lock_contended" };

	for (uint32_t i = 0; stack && i < stack->n_frames; i++) {
		const struct frame *frame = &stack->frames[i];

		for (size_t k = 0; frame->module && frame->function && k < G_N_ELEMENTS(locks); k++)
			if (strstr(frame->function, locks[k]))
				return true;
	}
	return false;
}

bool idle_stack_shows_request(const struct source *source, const struct known_stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->n_frames; i++)
		if (stack->frames[i].module &&
		    g_hash_table_contains(source->serving_functions, stack->frames[i].function))
			return true;
	return false;
}

bool idle_is_possible(const struct wait *wait)
{
	if (wait->blocked == ACTIVITY_DISK || wait->blocked == ACTIVITY_MEMORY ||
	    wait->blocked == ACTIVITY_THROTTLED)
		return wait->marks & MARK_IDLE;
	return wait->blocked != ACTIVITY_STOPPED && !(wait->marks & MARK_LOCK) &&
	       wait->reason != REASON_PROBE;
}

static struct idle_site *find_site(struct idling *idling, const struct wait_event *event)
{
	for (struct idle_site *site = idling->sites; site < idling->sites + MAX_IDLE_SITES; site++)
		if (site->stack_pointer == event->stack_pointer ||
		    (site->futex && site->futex - event->futex + FUTEX_REACH <= 2 * FUTEX_REACH))
			return site;
	return NULL;
}

/* Spares the sites that lead to requests, unless all do. */
static struct idle_site *add_site(struct idling *idling, const struct wait_event *event)
{
	struct idle_site *site;
	int tries = 0;

	do
		site = &idling->sites[idling->next_site++ % MAX_IDLE_SITES];
	while (site->precedes_requests && ++tries < MAX_IDLE_SITES);
	*site = (struct idle_site){ event->stack_pointer, event->futex, event->syscall, false };
	return site;
}

/* Whether the thread is known to idle, and only in other system calls. */
static bool idles_otherwise(const struct worker_state *worker, int syscall)
{
	const struct idling *idling = &worker->idling;

	for (int i = 0; i < MAX_IDLE_SITES; i++)
		if (idling->sites[i].stack_pointer && idling->sites[i].syscall == syscall)
			return false;
	return idling->sites[0].stack_pointer || worker->polled_at;
}

/* A call that was open before the attach has no entry, but shows in the stack. */
static bool may_be_in_unseen_call(const struct timeline *timeline, const struct wait *wait)
{
	const struct known_stack *stack = timeline_wait_stack(timeline, wait, SAMPLE_WAIT);

	/* The first listing of a wait comes before its stack. */
	return stack ? idle_stack_shows_request(timeline->process->source, stack)
		     : wait->marks & MARK_OPEN && !timeline->ran_at;
}

static bool is_in_own_call(const struct timeline *timeline)
{
	const struct call *call = timeline->innermost;

	return call && call->request && !call->request->outermost->closed;
}

enum wait_purpose idle_add_wait(struct timeline *timeline, const struct wait *wait,
				const struct wait_event *event, bool is_unprobed)
{
	struct idling *idling = &timeline->worker.idling;
	enum syscall_class class = syscall_class(wait->syscall);
	bool polls = class == CLASS_POLL || class == CLASS_REAP;

	if (!idle_is_possible(wait))
		return PURPOSE_WORK;
	if (!event->stack_pointer)
		return PURPOSE_UNCLEAR;
	if (is_in_own_call(timeline))
		return PURPOSE_WORK;

	struct idle_site *site = find_site(idling, event);

	if (!site && !is_unprobed && !carrying_request(timeline) &&
	    !may_be_in_unseen_call(timeline, wait))
		site = add_site(idling, event);
	idling->latest = site;
	if (site && site->precedes_requests)
		idling->since = wait->start;
	if (site)
		return PURPOSE_IDLE;
	return !polls && idles_otherwise(&timeline->worker, wait->syscall) ? PURPOSE_WORK
									   : PURPOSE_UNCLEAR;
}

void idle_note_request(struct timeline *timeline)
{
	struct idle_site *site = g_steal_pointer(&timeline->worker.idling.latest);

	if (site)
		site->precedes_requests = true;
}

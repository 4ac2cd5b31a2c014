#include "path/holders.h"

#include "event/syscalls.h"
#include "model/carrying.h"
#include "model/futexes.h"
#include "model/idle.h"
#include "model/sessions.h"
#include "model/templates.h"
#include "model/waits.h"

#define MAX_WAITS_SEARCHED 256
#define LEAST_TIMED_OUT_CALLS 2

bool holders_is_lock(const struct timeline *timeline, const struct wait *wait)
{
	return wait->marks & MARK_LOCK || syscall_class(wait->syscall) == CLASS_LOCK ||
	       (wait->futex &&
		idle_stack_shows_lock(timeline_wait_stack(timeline, wait, SAMPLE_WAIT)));
}

bool holders_came_later(const struct context *waiter, const struct wait *wait, nanos_t woken,
			const struct interval *wakers)
{
	const struct call *call = waiter->call;
	bool is_unborn = wakers->state == INTERVAL_UNBORN;

	if (!wait || !wait->futex || wait->lock_holder || !waiter->carrying ||
	    wakers->context->carrying)
		return false;
	if (call && call->probe && call->lines & call->probe->held_in_request_lines &&
	    (is_unborn || wakers->context->request || wait_is_for_message(wakers->wait)))
		return true;

	const struct request *theirs = timeline_context_at(wakers->timeline, woken)->request;

	return theirs && theirs != wakers->context->request &&
	       theirs->outermost != waiter->request->outermost &&
	       theirs->root.name == waiter->request->root.name &&
	       (is_unborn ||
		(wakers->wait->futex && intervals_is_idle(wakers->timeline, wakers->wait)));
}

const struct timeline *holders_owner(const struct interval *blocked)
{
	const struct wait *wait = blocked->wait;

	if (!wait->lock_holder || wait->marks & MARK_COARSE || wait->blocked == ACTIVITY_STOPPED)
		return NULL;
	return timeline_other(blocked->timeline, wait->lock_holder, blocked->end);
}

static bool woke_in_vain(const struct interval *blocked, uint32_t waker, nanos_t since)
{
	const struct wait *wait = blocked->wait;
	nanos_t worked = 0;

	for (int i = 0; i < MAX_WAITS_SEARCHED; i++) {
		wait = intervals_wait_before(blocked->timeline, wait, &worked);
		if (!wait || wait->start < since)
			break;
		if (wait->marks & MARK_BY_TASK && wait->waker == waker)
			return true;
	}
	return false;
}

bool holders_is_timer(const struct interval *blocked)
{
	const struct call *call = blocked->context->call;

	return call && call->probe && call->lines & call->probe->timer_lines;
}

bool holders_usually_times_out(const struct interval *blocked)
{
	const struct call *call = blocked->context->call;
	const struct wait *wait = blocked->wait;
	nanos_t worked = 0;
	int n_calls = 0;

	if (!call || call->is_root || !wait->futex || wait->lock != LOCK_NONE ||
	    holders_is_lock(blocked->timeline, wait))
		return false;
	for (int i = 0; i < MAX_WAITS_SEARCHED && n_calls < LEAST_TIMED_OUT_CALLS; i++) {
		if (!(wait = intervals_wait_before(blocked->timeline, wait, &worked)))
			break;

		const struct call *then = timeline_context_at(blocked->timeline, wait->start)->call;

		if (!then || then->name != call->name || !wait->futex)
			continue;
		if (wait->marks & MARK_BY_TASK)
			return false;
		n_calls += then != call && wait->blocked == ACTIVITY_SLEEP;
		call = then;
	}
	return n_calls == LEAST_TIMED_OUT_CALLS;
}

static bool is_at_work(const struct timeline *timeline)
{
	const struct wait *wait = timeline_blocking_wait(timeline);

	return !wait || !intervals_is_idle(timeline, wait);
}

const struct timeline *holders_usual_waker(const struct model *model,
					   const struct interval *blocked, nanos_t since)
{
	const struct timeline *found = NULL;
	uint32_t wakers[MAX_USUAL_WAKERS];
	unsigned n_wakers = futexes_usual_wakers(model, blocked->timeline, blocked->wait, wakers);

	if (!n_wakers || holders_is_lock(blocked->timeline, blocked->wait))
		return NULL;
	for (unsigned i = 0; i < n_wakers; i++) {
		const struct timeline *waker =
			timeline_other(blocked->timeline, wakers[i], blocked->end);

		if (!waker || waker->known_since == NEVER)
			return NULL;
		if (waker == blocked->timeline || waker->exited != NEVER || !is_at_work(waker) ||
		    woke_in_vain(blocked, waker->tid, since))
			continue;
		if (found)
			return NULL;
		found = waker;
	}
	return found;
}

/* A call from before the attach shows only on the stack. */
static bool is_on_stack(const struct timeline *timeline, const char *function)
{
	const struct known_stack *stack =
		timeline->open_wait.marks
			? timeline_wait_stack(timeline, &timeline->open_wait, SAMPLE_WAIT)
			: NULL;

	for (uint32_t i = 0; stack && i < stack->n_frames; i++)
		if (stack->frames[i].function == function)
			return true;
	return false;
}

/* Whether the thread is in a call like this one. */
static bool is_inside(const struct timeline *timeline, const struct call *like)
{
	for (const struct call *call = timeline->innermost; call; call = call->caller)
		if (call->name == like->name)
			return true;
	return like->probe && !like->is_root && !carrying_request(timeline) &&
	       is_on_stack(timeline, like->probe->probe.name);
}

/* Being in a request shows little, so there a thread of the process must be in a further call. */
static bool may_hold(const struct timeline *other, const struct call *waiting)
{
	const struct process *ours = waiting->timeline->process;

	if (other->exited != NEVER || !is_inside(other, waiting->caller) ||
	    is_inside(other, waiting))
		return false;
	return waiting->caller->is_root ? other->process == ours && !other->innermost->is_root
					: sessions_share_server(other->process, ours);
}

const struct timeline *holders_by_elimination(const struct model *model,
					      const struct interval *blocked)
{
	const struct call *call = blocked->context->call;
	const struct timeline *found = NULL;

	if (!call || !call->probe || !(call->lines & call->probe->held_in_request_lines) ||
	    !call->caller)
		return NULL;
	for (uint32_t i = 0; i < model->timelines->len; i++) {
		const struct timeline *other = model->timelines->pdata[i];

		if (!may_hold(other, call))
			continue;
		if (found)
			return NULL;
		found = other;
	}
	return found;
}

static bool has_idled(const struct model *model, const struct timeline *timeline, nanos_t from,
		      nanos_t to)
{
	struct interval_reader reader = intervals_open(model, timeline, from, to, 0, DETAIL_STATES);

	for (struct interval interval; intervals_previous(&reader, &interval);)
		if (interval.state == INTERVAL_BLOCKED &&
		    intervals_is_idle(timeline, interval.wait))
			return true;
	return false;
}

const struct timeline *holders_named_consumer(const struct model *model, const struct call *call,
					      nanos_t since, nanos_t now)
{
	g_autoptr(GString) name = g_string_new(NULL);
	const struct timeline *found = NULL;

	if (!template_expand_kind(call, FIELD_NEXT, name))
		return NULL;
	for (GList *link = call->timeline->process->threads.head; link; link = link->next) {
		const struct timeline *thread = link->data;

		if (g_strcmp0(thread->name, name->str))
			continue;
		if (found)
			return NULL;
		found = thread;
	}
	return found && !has_idled(model, found, since, now) ? found : NULL;
}

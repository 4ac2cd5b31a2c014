#include "path/long_waits.h"

#include "event/syscalls.h"
#include "path/holders.h"

/* "Next to no work" is a fiftieth of the wait before it, within these bounds. */
#define LEAST_WORK (100 * MICROSECOND)
#define MOST_WORK MILLISECOND
/* A span around a wait on a descriptor shows that it is the same wait, after this much work too. */
#define MOST_WORK_IN_SPAN (10 * MILLISECOND)
/* glibc's condition variable alternates between two words this far apart. */
#define CONDITION_WORDS 4
/* How many of a worker's waits are searched for the one in which it got its job. */
#define MAX_JOB_WAITS 1024
#define MAX_THREADS_TO_SOCKET 8
#define BRIEF_LOCK (10 * MILLISECOND)

static bool is_same_subject(const struct wait *wait, const struct wait *next)
{
	/* The kernel resumes some calls under another number, and without their arguments. */
	if (wait->marks & MARK_SIGNALLED &&
	    !g_strcmp0(syscall_name(next->syscall), "restart_syscall"))
		return true;
	/* Only a completion tells which disk such a call was waiting for. */
	if (wait->syscall == next->syscall && syscall_class(wait->syscall) == CLASS_REAP)
		return true;
	if (wait->syscall != next->syscall || wait->object != next->object)
		return false;
	if (wait->futex)
		return next->futex == wait->futex || next->futex == wait->futex + CONDITION_WORDS ||
		       next->futex == wait->futex - CONDITION_WORDS;
	return wait->object || wait->marks & MARK_SIGNALLED ||
	       syscall_class(wait->syscall) == CLASS_POLL;
}

bool long_wait_is_unprobed_loop(const struct timeline *timeline, const struct wait *wait)
{
	return process_guesses_requests(timeline->process) &&
	       syscall_class(wait->syscall) == CLASS_POLL && wait->object &&
	       wait->object->kind == OBJECT_OTHER;
}

/*
 * Whether the wait may have ended for another reason than `last` did. A condition variable or a
 * poll also wakes its thread for others' sake; but whoever woke it from a lock did hold that.
 */
static bool may_be_cut_short(const struct timeline *timeline, const struct wait *wait,
			     const struct wait *last)
{
	if (wait->blocked == ACTIVITY_SLEEP || wait->marks & MARK_SIGNALLED)
		return true;
	if (!(wait->marks & MARK_BY_TASK) || wait->waker == last->waker)
		return false;
	if (wait->futex)
		return !holders_is_lock(timeline, wait);
	return last->marks & MARK_BY_TASK && syscall_class(wait->syscall) == CLASS_POLL &&
	       (intervals_is_idle(timeline, wait) || long_wait_is_unprobed_loop(timeline, wait));
}

/* Whether `next` took up again what the thread had been waiting for in `wait`. */
static bool is_resumed_by(const struct timeline *timeline, const struct wait *wait,
			  const struct wait *next, nanos_t worked)
{
	if ((wait->marks | next->marks) & (MARK_COARSE | MARK_LOST) || !is_same_subject(wait, next))
		return false;
	const struct context *before = timeline_context_at(timeline, wait->start);
	const struct context *after = timeline_context_at(timeline, next->start);
	const struct call *call = before->call, *again = after->call;

	/* It seems to take up each request that it merely reads. */
	if (long_wait_is_unprobed_loop(timeline, wait) && before->request != after->request)
		return worked <= MOST_WORK;
	if (before->request != after->request || before->carrying != after->carrying ||
	    (call != again &&
	     !(call && again && call->name == again->name && call->caller == again->caller)))
		return false;
	if (call && !call->is_root && wait->object)
		return worked <= MOST_WORK_IN_SPAN;
	return worked <= CLAMP((wait->woken - wait->start) / 50, LEAST_WORK, MOST_WORK);
}

static const struct wait *first_of_resumed(const struct timeline *timeline, const struct wait *wait,
					   bool ends_in_timeout, nanos_t horizon)
{
	const struct wait *last = wait;

	while (wait->start > horizon) {
		nanos_t worked = 0;
		const struct wait *earlier = intervals_wait_before(timeline, wait, &worked);

		/* A condition variable's waiter takes its mutex each time that it wakes. */
		while (earlier && earlier->marks & MARK_LOCK && earlier->futex != wait->futex &&
		       earlier->woken - earlier->start <= BRIEF_LOCK && worked <= MOST_WORK)
			earlier = intervals_wait_before(timeline, earlier, &worked);
		bool was_stopped = earlier && earlier->blocked == ACTIVITY_STOPPED;

		/* A thread that has to wait on after a stop lost nothing by it. */
		if (was_stopped)
			earlier = intervals_wait_before(timeline, earlier, &worked);
		if (!earlier || earlier->blocked == ACTIVITY_STOPPED ||
		    ((was_stopped || ends_in_timeout) && !(earlier->marks & MARK_SIGNALLED)) ||
		    !is_resumed_by(timeline, earlier, wait, worked) ||
		    !may_be_cut_short(timeline, earlier, last))
			break;
		wait = earlier;
	}
	return wait;
}

/* The thread that gave the worker the job that it had at `*when`, or NULL. Sets when it did. */
static const struct timeline *job_giver(const struct timeline *worker, nanos_t *when,
					nanos_t horizon)
{
	const struct wait *wait = intervals_wait_at(worker, *when);
	nanos_t worked = 0;

	for (int i = 0; wait; i++, wait = intervals_wait_before(worker, wait, &worked)) {
		if (i == MAX_JOB_WAITS || wait->woken < horizon ||
		    wait->marks & (MARK_LOST | MARK_COARSE))
			return NULL;
		if (wait->blocked != ACTIVITY_SLEEP && intervals_is_idle(worker, wait))
			break;
	}
	uint32_t giver = !wait ? worker->creator : wait->marks & MARK_BY_TASK ? wait->waker : 0;

	*when = wait ? wait->woken : worker->known_since;
	return giver && *when >= horizon ? timeline_other(worker, giver, *when) : NULL;
}

/* A call whose key found nothing is nobody's, but was still made by the one around it. */
static bool is_within(const struct context *context, const struct request *outermost)
{
	const struct call *call = context->call;

	while (call && !call->request)
		call = call->caller;
	return context_is_of(context, outermost) || (call && call_is_of(call, outermost));
}

/* Whether the first probed call that the thread made after `when` began a request. */
static bool next_call_is_root(const struct timeline *timeline, nanos_t when)
{
	uint32_t i = history_before(&timeline->contexts, when);
	const struct call *call =
		i < timeline->contexts.len ? timeline_context(timeline, i)->call : NULL;

	return call && call->is_root;
}

const struct wait *long_wait_question(const struct interval *blocked,
				      const struct request *outermost, nanos_t gap_start)
{
	const struct timeline *thread = blocked->timeline, *peer = blocked->other;
	const struct wait *wait = peer ? intervals_wait_at(peer, blocked->end) : NULL;
	nanos_t worked = 0, horizon = outermost->root.start;

	for (int i = 0; wait && !(wait->marks & MARK_BY_TASK && wait->waker == thread->tid); i++)
		wait = i < MAX_JOB_WAITS && wait->woken >= horizon
			       ? intervals_wait_before(peer, wait, &worked)
			       : NULL;
	if (!wait || wait->woken < horizon || wait->woken >= blocked->end)
		return NULL;
	nanos_t when = wait->woken;

	if (when >= gap_start && when - gap_start < blocked->end - when &&
	    next_call_is_root(peer, when))
		return wait;
	for (int i = 0;
	     thread && thread->process == blocked->timeline->process && i < MAX_THREADS_TO_SOCKET;
	     i++) {
		if (is_within(timeline_context_at(thread, when), outermost))
			return wait;
		thread = job_giver(thread, &when, horizon);
	}
	return NULL;
}

/* The thread's first wait for another since it set `worker` to work; else `wait`. */
static const struct wait *first_of_join(const struct interval *blocked, const struct wait *wait,
					nanos_t horizon)
{
	const struct timeline *timeline = blocked->timeline;
	nanos_t worked = 0;
	const struct wait *earlier = intervals_wait_before(timeline, wait, &worked);

	if (!earlier || earlier->woken <= horizon)
		return wait;
	nanos_t since = blocked->end;

	if (job_giver(blocked->other, &since, horizon) != timeline || earlier->start < since ||
	    holders_is_lock(timeline, blocked->wait))
		return wait;
	for (; earlier && earlier->start >= since;
	     earlier = intervals_wait_before(timeline, earlier, &worked))
		if (earlier->marks & MARK_BY_TASK)
			wait = earlier;
	return wait;
}

nanos_t long_wait_start(const struct interval *blocked, nanos_t from, nanos_t horizon)
{
	const struct wait *first = blocked->wait;

	if (blocked->activity == ACTIVITY_STOPPED)
		return MAX(from, first->start);
	if (blocked->other && !(first->marks & (MARK_COARSE | MARK_OPEN)))
		first = first_of_join(blocked, first, horizon);
	/* A loop of timeouts is `sleep` either way, and its work between them is then worth seeing.
	 */
	first = first_of_resumed(blocked->timeline, first, blocked->activity == ACTIVITY_SLEEP,
				 from);
	return MAX(from, first->start);
}

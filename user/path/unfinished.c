#include "path/unfinished.h"

#include "event/syscalls.h"
#include "model/waits.h"

static const struct wait *blocking_wait(const struct timeline *timeline)
{
	const struct wait *wait = &timeline->open_wait;

	return wait->marks && wait->woken == NEVER ? wait : NULL;
}

static bool may_wait_for_task(const struct timeline *timeline)
{
	const struct wait *wait = blocking_wait(timeline);

	return wait && (wait->blocked == ACTIVITY_UNKNOWN || wait->blocked == ACTIVITY_PEER ||
			wait->blocked == ACTIVITY_NETWORK);
}

/* Whether the thread that began the request is still in it. */
static bool is_at_home(const struct request *outermost)
{
	return outermost->carried || (!outermost->awaits_end && outermost->root.end == NEVER);
}

/* Whether the thread that passed the request on waits for this one, which is still at it. */
static bool is_awaited(const struct call *carry)
{
	const struct timeline *carrier = carry->timeline, *sender = carry->handoff.from->timeline;
	const struct wait *theirs = blocking_wait(sender), *own = blocking_wait(carrier);

	if (!theirs)
		return false;
	/* Nothing tells a join from a lock, so only a child process counts. */
	if (!carry->handoff.message)
		return syscall_class(theirs->syscall) == CLASS_CHILD &&
		       carrier->process != sender->process;
	/* A reader that owes no reply goes back to waiting for the next message. */
	return wait_is_for_message(theirs) && (!own || !wait_is_for_message(own) || carrier->asked);
}

/* The latest call that is still open, on another thread than the root's if there is one. */
static const struct call *open_call(const struct request *outermost)
{
	const struct call *at_home = NULL;

	for (uint32_t i = outermost->n_calls; i--;) {
		const struct call *call = outermost->calls[i];

		if (call->is_root ? call->request->end != NEVER : call->end != NEVER)
			continue;
		if (call->is_root
			    ? call->end != NEVER && !call->request->carried
			    : call->kind == CALL_CARRY && !(call->handoff.from && is_awaited(call)))
			continue;
		if (call->timeline != outermost->root.timeline || !is_at_home(outermost))
			return call;
		at_home = at_home ?: call;
	}
	return at_home;
}

/* A root that has not ended holds up those around it, whatever they have done since. */
static uint32_t urgency(const struct call *call)
{
	return call->request->end == NEVER ? call->request->nesting : 0;
}

/* The last call that handed the request on or took it up by a key, in the innermost open root. */
static const struct call *last_keyed(const struct request *outermost)
{
	const struct call *found = NULL;

	for (uint32_t i = outermost->n_calls + 1; i--;) {
		const struct call *call = i ? outermost->calls[i - 1] : &outermost->root;

		if ((call->handed_on || (call->handoff.from && call->probe)) &&
		    (!found || urgency(call) > urgency(found)))
			found = call;
	}
	return found;
}

static const struct timeline *sole_consumer(const struct call *call, nanos_t now)
{
	if (!call || !call->handed_on || call->handed_on->kind != FIELD_TO || call->value_taken)
		return NULL;
	uint32_t tid = GPOINTER_TO_UINT(table_get(&call->timeline->process->consumers,
						  hash_text(0, call->handed_on->name)));

	return tid && tid != SEVERAL_TIDS ? timeline_other(call->timeline, tid, now) : NULL;
}

static struct position explain_queued(struct path *path, const struct model *model,
				      const struct call *call, nanos_t now)
{
	const struct timeline *consumer = sole_consumer(call, now);
	struct hop queued = {
		.kind = HOP_HANDOFF,
		.parent = NO_HOP,
		.start = MIN(call->handed_on ? call->start : call->end, now),
		.end = now,
		.timeline = consumer ?: call->timeline,
		.request = urgency(call) ? call->request : path->outermost,
		.handoff = { (struct call *)call, call->start,
			     call->handed_on ? call->handed_on->name : call->handoff.key, false },
	};

	if (consumer)
		explain_hop(path, model, &queued, NULL);
	else
		explain_as_unknown(path, &queued);
	return (struct position){ call->timeline, queued.start, call };
}

struct position unfinished_position(struct path *path, const struct model *model, nanos_t now)
{
	const struct request *outermost = path->outermost;
	const struct position home = { outermost->root.timeline, now, &outermost->root };

	if (is_at_home(outermost) && !may_wait_for_task(home.timeline))
		return home;

	const struct call *open = open_call(outermost), *keyed = last_keyed(outermost);

	if (open && (open->timeline != home.timeline || !is_at_home(outermost)))
		return (struct position){ open->timeline, now, open };
	/* What the root's thread is blocked on says more than a queue that anyone may serve. */
	if (!keyed || (is_at_home(outermost) && !sole_consumer(keyed, now)))
		return home;
	return explain_queued(path, model, keyed, now);
}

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
static bool is_on_root_thread(const struct request *outermost)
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

/*
 * Whether the request is still in this call. A root holds it until the request ends, provided that
 * the root has not returned or its thread carries on with it. A thread that merely carries the
 * request holds it only while the sender waits for that thread.
 */
static bool call_still_holds_request(const struct call *call)
{
	if (call->is_root)
		return call->request->end == NEVER &&
		       (call->end == NEVER || call->request->carried);
	return call->end == NEVER &&
	       (call->kind != CALL_CARRY || (call->handoff.from && is_awaited(call)));
}

/* The latest call that is still open, on another thread than the root's if there is one. */
static const struct call *open_call(const struct request *outermost)
{
	const struct call *on_root_thread = NULL;

	for (uint32_t i = outermost->n_calls; i--;) {
		const struct call *call = outermost->calls[i];

		if (!call_still_holds_request(call))
			continue;
		if (call->timeline != outermost->root.timeline || !is_on_root_thread(outermost))
			return call;
		on_root_thread = on_root_thread ?: call;
	}
	return on_root_thread;
}

/* A root that has not ended holds up those around it, whatever they have done since. */
static uint32_t open_nesting(const struct call *call)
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
		    (!found || open_nesting(call) > open_nesting(found)))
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
		.request = open_nesting(call) ? call->request : path->outermost,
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
	const struct position root = { outermost->root.timeline, now, &outermost->root };

	if (is_on_root_thread(outermost) && !may_wait_for_task(root.timeline))
		return root;

	const struct call *open = open_call(outermost), *keyed = last_keyed(outermost);

	if (open && (open->timeline != root.timeline || !is_on_root_thread(outermost)))
		return (struct position){ open->timeline, now, open };
	/* What the root's thread is blocked on says more than a queue that anyone may serve. */
	if (!keyed || (is_on_root_thread(outermost) && !sole_consumer(keyed, now)))
		return root;
	return explain_queued(path, model, keyed, now);
}

#include "path/unfinished.h"

#include "event/syscalls.h"
#include "model/keys.h"
#include "model/waits.h"
#include "path/holders.h"
#include "path/long_waits.h"
#include "path/messages.h"
#include "path/unanswered.h"

static bool may_wait_for_task(const struct timeline *timeline)
{
	const struct wait *wait = timeline_blocking_wait(timeline);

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
	const struct wait *theirs = timeline_blocking_wait(sender),
			  *own = timeline_blocking_wait(carrier);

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
	uint32_t tid = keys_sole_consumer(call);

	return tid ? timeline_other(call->timeline, tid, now) : NULL;
}

/* Threads' events can be out of step, and merged hosts' more so: none predates its request. */
static nanos_t within(const struct request *outermost, nanos_t when, nanos_t now)
{
	return CLAMP(when, outermost->root.start, now);
}

static struct position explain_queued(struct path *path, const struct model *model,
				      const struct call *call, nanos_t now)
{
	const struct timeline *consumer = sole_consumer(call, now);
	struct hop queued = {
		.kind = HOP_HANDOFF,
		.parent = NO_HOP,
		.start = within(path->outermost, call->handed_on ? call->start : call->end, now),
		.end = now,
		.timeline = consumer ?: call->timeline,
		.request = open_nesting(call) ? call->request : path->outermost,
		.handoff = { (struct call *)call, call->start,
			     call->handed_on ? call->handed_on->name : call->handoff.key, false },
	};

	if (!consumer && (consumer = holders_named_consumer(model, call, queued.start, now))) {
		queued.timeline = consumer;
		queued.evidence = EVIDENCE_PROFILE;
	}
	if (consumer)
		explain_hop(path, model, &queued, NULL);
	else
		explain_without_trail(path, model, &queued, ACTIVITY_UNKNOWN, call->timeline, NULL);
	return (struct position){ call->timeline, queued.start, call };
}

/*
 * Whether a message is still in its own process's queue for want of a thread to write it. If that
 * thread is idle, or nothing is known of it, the connection must be taking no more.
 */
static bool waits_for_writer(const struct call *queued, nanos_t now)
{
	const struct timeline *writer = sole_consumer(queued, now);
	const struct wait *wait = writer ? timeline_blocking_wait(writer) : NULL;

	return queued->handed_on->kind == FIELD_TO && writer &&
	       !(wait && intervals_is_idle(writer, wait));
}

/* The message that the request is waiting on, unless it was since put in a queue here; or NULL. */
static const struct call *open_question(const struct request *outermost, const struct call *keyed,
					nanos_t now)
{
	const struct request *request = open_nesting(keyed) ? keyed->request : outermost;
	const struct call *question = messages_unanswered(request);

	if (!question || waits_for_writer(question, now))
		return NULL;
	return keyed->handed_on && keyed->handed_on->kind == FIELD_TO && !keyed->message &&
			       keyed->request == request &&
			       now - keyed->start > (now - question->start) / 2
		       ? NULL
		       : question;
}

/* With no keys, a thread that has written to a server and now waits on a socket is waiting for it.
 */
static struct position follow_socket(struct path *path, const struct model *model,
				     struct position at)
{
	const struct timeline *timeline = at.timeline;
	const struct call *question = timeline->worker.sockets.question;
	const struct wait *wait = intervals_wait_at(timeline, at.time);

	if (!question || !call_is_of(question, path->outermost) || !wait ||
	    wait->start < question->start || !wait_is_for_message(wait) ||
	    (wait->object && wait->object->kind != OBJECT_OTHER &&
	     wait->object != question->message->socket))
		return at;
	/* A loop of timeouts is one wait, of which the last part may not have been heard of yet. */
	if (wait != timeline_blocking_wait(timeline) &&
	    (wait->blocked != ACTIVITY_SLEEP || wait->end != timeline->last_event ||
	     at.time - wait->end >= LISTING_DELAY))
		return at;

	struct interval blocked = { .activity = ACTIVITY_UNKNOWN,
				    .timeline = timeline,
				    .wait = wait };
	nanos_t since =
		within(path->outermost, long_wait_start(&blocked, question->start, question->start),
		       at.time);

	unanswered_explain(path, model, question, question->request, since, at.time);
	at.time = since;
	return at;
}

struct position unfinished_position(struct path *path, const struct model *model, nanos_t now)
{
	const struct request *outermost = path->outermost;
	const struct position root = { outermost->root.timeline, now, &outermost->root };

	if (is_on_root_thread(outermost) && !may_wait_for_task(root.timeline))
		return follow_socket(path, model, root);

	const struct call *open = open_call(outermost), *keyed = last_keyed(outermost);

	if (open && (open->timeline != root.timeline || !is_on_root_thread(outermost)))
		return follow_socket(path, model, (struct position){ open->timeline, now, open });
	/* A hit inside the root's call, which passed nothing on, leaves the request where it was.
	 */
	if (!keyed || (!keyed->handed_on && keyed->caller == &outermost->root &&
		       outermost->root.end == NEVER))
		return follow_socket(path, model, root);

	const struct call *question = open_question(outermost, keyed, now);

	if (question) {
		nanos_t since = within(outermost, question->start, now);
		const struct request *request = question->request;

		unanswered_explain(path, model, question,
				   request->end == NEVER ? request : request->parent ?: request, since, now);
		return (struct position){ question->timeline, since, question };
	}
	/* What the root's thread is blocked on says more than a queue that anyone may serve. */
	if (is_on_root_thread(outermost) && !sole_consumer(keyed, now))
		return root;
	return explain_queued(path, model, keyed, now);
}

#include "path/messages.h"

#include "base/each.h"
#include "model/intervals.h"

/* How many of a request's calls may lie between a message and its answer. */
#define MAX_CALLS_BETWEEN 256

static bool is_send_from(const struct call *call, const struct process *process)
{
	return call->handed_on && call->handed_on->kind == FIELD_SEND &&
	       call->timeline->process == process;
}

/* How many of its calls began by `when`. */
static uint32_t calls_until(const struct request *outermost, nanos_t when)
{
	uint32_t low = 0, high = outermost->n_calls;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (outermost->calls[middle]->start <= when)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* As far as their names, or else their connections, tell. */
static bool may_be_same_peer(const struct call *a, const struct call *b)
{
	const struct message *x = a->message, *y = b->message;

	if (x && y && x->peer && y->peer)
		return x->peer == y->peer;
	return !x || !y || !x->outgoing || !y->outgoing || x->outgoing == y->outgoing;
}

/* With a `reply`, only one that it may answer. */
static const struct call *last_sent(const struct request *outermost, const struct process *process,
				    nanos_t when, const struct call *reply)
{
	uint32_t end = calls_until(outermost, when);

	for (uint32_t i = end + 1; i-- && end - i < MAX_CALLS_BETWEEN;) {
		const struct call *call = i ? outermost->calls[i - 1] : &outermost->root;

		if (is_send_from(call, process) &&
		    (!reply || (may_be_same_peer(call, reply) && !messages_is_received(call))))
			return call;
	}
	return NULL;
}

const struct call *messages_last_sent(const struct request *outermost,
				      const struct process *process, nanos_t when)
{
	return last_sent(outermost, process, when, NULL);
}

bool messages_is_received(const struct call *send)
{
	const struct request *outermost = send->request->outermost;
	uint32_t first = calls_until(outermost, send->start - 1);

	for (uint32_t i = first; i < MIN(outermost->n_calls, first + MAX_CALLS_BETWEEN); i++)
		if (outermost->calls[i]->handoff.from == send &&
		    outermost->calls[i]->handoff.message)
			return true;
	return false;
}

static bool is_unmatched_reply(const struct call *call)
{
	return !call->handoff.message && call->probe && call->lines & call->probe->recv_lines;
}

const struct call *messages_question_of(const struct call *reply)
{
	if (!is_unmatched_reply(reply))
		return NULL;
	return last_sent(reply->request->outermost, reply->timeline->process, reply->start - 1,
			 reply);
}

const struct call *messages_reply_that_woke(const struct call *joined)
{
	const struct request *outermost = joined->request->outermost;
	const struct wait *wait = intervals_wait_at(joined->timeline, joined->start);

	if (joined->handoff.message || !wait || !(wait->marks & MARK_BY_TASK))
		return NULL;
	for (uint32_t i = calls_until(outermost, wait->woken);
	     i-- && outermost->calls[i]->start > joined->handoff.time;) {
		const struct call *call = outermost->calls[i];

		if (call->timeline->tid == wait->waker && call->probe && !call->handed_on &&
		    call->lines & call->probe->recv_lines &&
		    call->timeline->process == joined->timeline->process)
			return call;
	}
	return NULL;
}

uint64_t messages_connection(const struct call *call)
{
	const struct message *message = call->message;

	if (!message || message->outgoing || !message->peer)
		return message ? message->outgoing : 0;
	return GPOINTER_TO_SIZE(
		table_get(&call->timeline->process->peer_connections, (uintptr_t)message->peer));
}

const struct process *messages_peer_named(const struct model *model, const char *name)
{
	const struct process *found = NULL;

	for (uint32_t i = 0; name && i < model->sources->len; i++)
		hash_each(const struct process, process,
			  ((struct source *)model->sources->pdata[i])->processes) {
			if (process->instance != name || !process_is_traced(process))
				continue;
			if (found)
				return NULL;
			found = process;
		}
	return found;
}

const char *messages_peer(const struct call *call)
{
	const struct message *message = call->message;

	return !message ? NULL : message->peer ?: message->socket ? message->socket->text : NULL;
}

/* Whether a later call has taken the message up, or answered it. */
static bool is_settled(const struct call *call)
{
	const struct request *outermost = call->request->outermost;
	bool is_sent = call->handed_on->kind == FIELD_SEND;
	uint32_t first = calls_until(outermost, call->start - 1);

	if (outermost->n_calls - first > MAX_CALLS_BETWEEN)
		return true;
	for (uint32_t i = first; i < outermost->n_calls; i++) {
		const struct call *later = outermost->calls[i];

		if (later->handoff.from == call && (later->handoff.message || !is_sent))
			return true;
		if (is_sent && later != call && is_unmatched_reply(later) &&
		    later->timeline->process == call->timeline->process &&
		    may_be_same_peer(call, later))
			return true;
	}
	return false;
}

const struct call *messages_unanswered(const struct request *request)
{
	const struct request *outermost = request->outermost;
	uint32_t first = outermost->n_calls - MIN(outermost->n_calls, MAX_CALLS_BETWEEN);

	for (uint32_t i = first; i <= outermost->n_calls; i++) {
		const struct call *call = i ? outermost->calls[i - 1] : &outermost->root;
		const struct request *owner = call->request;

		if (call->message && call->handed_on && !call->value_taken &&
		    (call->handed_on->kind == FIELD_SEND ||
		     (call->message->peer && !(call->lines & call->probe->recv_lines))) &&
		    (owner == request || (owner->parent == request && owner->last == call)) &&
		    !is_settled(call))
			return call;
	}
	return NULL;
}

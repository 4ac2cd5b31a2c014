#include "path/messages.h"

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

static const struct call *last_sent(const struct request *outermost, const struct process *process,
				    nanos_t when, bool unreceived)
{
	uint32_t end = calls_until(outermost, when);

	for (uint32_t i = end + 1; i-- && end - i < MAX_CALLS_BETWEEN;) {
		const struct call *call = i ? outermost->calls[i - 1] : &outermost->root;

		if (is_send_from(call, process) && !(unreceived && messages_is_received(call)))
			return call;
	}
	return NULL;
}

const struct call *messages_last_sent(const struct request *outermost,
				      const struct process *process, nanos_t when)
{
	return last_sent(outermost, process, when, false);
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

const struct call *messages_question_of(const struct call *reply)
{
	if (reply->handoff.message || !reply->probe || !(reply->lines & reply->probe->recv_lines))
		return NULL;
	return last_sent(reply->request->outermost, reply->timeline->process, reply->start - 1,
			 true);
}

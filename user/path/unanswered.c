#include "path/unanswered.h"

#include "model/endpoints.h"
#include "path/messages.h"

static const struct timeline *reader_of(const struct endpoint *endpoint)
{
	const struct timeline *reader =
		endpoint ? table_get(&endpoint->process->source->threads, endpoint->reader) : NULL;

	return reader && reader->process == endpoint->process && reader->exited == NEVER ? reader
											 : NULL;
}

static bool is_stopped(const struct timeline *timeline)
{
	const struct wait *wait = timeline_blocking_wait(timeline);

	return wait && wait->blocked == ACTIVITY_STOPPED;
}

/* Whether the message's bytes have reached the socket at its other end, read or not. */
static bool has_arrived(const struct call *question, const struct endpoint *far)
{
	const struct message *message = question->message;

	/* Bytes that lie unread hold up those behind them, in whichever end's buffer they are. */
	if (endpoint_has_unread(far))
		return true;
	if (!far || far->read_at < question->start || !message->written_at)
		return false;
	return !message->is_positioned || (int32_t)(far->read_to - message->position) >= 0;
}

/* Whether we would know by now, had they arrived. */
static bool would_have_seen(const struct call *question, const struct process *peer)
{
	const struct message *message = question->message;
	const struct source *source = peer->source;

	return message->is_positioned && source->scanned > question->start + 2 * UNREAD_AFTER &&
	       source->lossy_until < question->start && source->started < question->start;
}

void unanswered_explain(struct path *path, const struct model *model, const struct call *question,
			const struct request *request, nanos_t since, nanos_t now)
{
	const struct message *message = question->message;
	const struct endpoint *near = endpoints_find(model, message->incoming);
	const struct endpoint *far = endpoints_find(model, message->outgoing);
	const struct process *peer = far && process_is_traced(far->process)
					     ? far->process
					     : messages_peer_named(model, message->peer);
	const struct timeline *sender = question->timeline;
	const struct timeline *theirs = peer ? peer->threads.head->data : NULL;
	struct hop hop = {
		.kind = HOP_HANDOFF,
		.parent = NO_HOP,
		.start = since,
		.end = now,
		.timeline = sender,
		.request = request,
		.handoff = { (struct call *)question, question->start,
			     question->handed_on ? question->handed_on->name : "socket", true },
	};

	/* The answer may well have come, and be among the bytes that we have not read. */
	if (endpoint_has_unread(near) || is_stopped(sender)) {
		hop.timeline = reader_of(near) ?: sender;
		explain_hop(path, model, &hop, NULL);
		return;
	}
	hop.awaited = message->peer
			      ?: peer && peer->instance ? peer->instance
							: messages_peer(question);
	if (!peer) {
		explain_without_trail(path, model, &hop, ACTIVITY_PEER, sender, NULL);
	} else if (is_stopped(theirs)) {
		hop.timeline = theirs;
		explain_without_trail(path, model, &hop, ACTIVITY_PEER, theirs, theirs);
	} else if (has_arrived(question, far) && reader_of(far)) {
		hop.timeline = reader_of(far);
		explain_hop(path, model, &hop, NULL);
	} else if (!has_arrived(question, far) && would_have_seen(question, peer)) {
		explain_without_trail(path, model, &hop, ACTIVITY_NETWORK, theirs, NULL);
	} else {
		explain_without_trail(path, model, &hop, ACTIVITY_PEER, theirs, NULL);
	}
}

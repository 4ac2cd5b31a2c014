#include "model/endpoints.h"

#include "base/pool.h"
#include "model/carrying.h"

#define MAX_UNWRITTEN 128
#define FORGET_AFTER (120 * SECOND)
/* One listing of all threads and sockets takes less than this. */
#define LISTING_TIME (500 * MILLISECOND)

static struct message *message_of(struct call *call)
{
	if (!call->message)
		*(call->message = pool_take(sizeof(struct message))) = (struct message){ 0 };
	return call->message;
}

static void tie_to_write(struct call *call, const struct event *event)
{
	struct message *message = message_of(call);
	const struct message_event *bytes = &event->message;

	object_unref(message->socket);
	message->socket = source_lookup(call->timeline->process->source->objects, bytes->object);
	if (message->socket)
		message->socket->references++;
	message->outgoing = bytes->outgoing;
	message->incoming = bytes->incoming;
	if (message->peer)
		table_set(&call->timeline->process->peer_connections, (uintptr_t)message->peer,
			  GSIZE_TO_POINTER(bytes->outgoing));
	message->written_at = bytes->length ? event->time : 0;
	message->position = bytes->position;
	message->is_positioned = bytes->flags & MESSAGE_POSITIONED;
}

/* `write` is NULL if they were never seen to be written. */
static void settle_unwritten(struct socket_use *use, const struct event *write)
{
	while (use->unwritten) {
		struct call *call = use->unwritten;

		use->unwritten = g_steal_pointer(&call->message->earlier_unwritten);
		if (write)
			tie_to_write(call, write);
		call_unref(call);
	}
	use->n_unwritten = 0;
}

static void name_peer(struct call *call, const struct event *event)
{
	for (int i = 0; i < event->call.n_values; i++) {
		const struct value *value = &event->call.values[i];
		const struct probe_field *field = call_field(call, value);

		if (field && field->kind == FIELD_PEER && value->type == VALUE_NUMBER)
			message_of(call)->peer = source_peer_name(call->timeline->process->source,
								  field->name, value->number);
	}
}

void endpoints_add_hit(struct call *call, const struct event *event)
{
	struct socket_use *use = &call->timeline->worker.sockets;

	if (call->lines & call->probe->peer_lines)
		name_peer(call, event);
	if (call->lines & call->probe->send_lines) {
		struct message *message = message_of(call);

		/* Several messages may go in one write, but only to one peer. */
		if (use->unwritten && (use->unwritten->message->peer != message->peer ||
				       use->n_unwritten == MAX_UNWRITTEN))
			settle_unwritten(use, NULL);
		message->earlier_unwritten = use->unwritten;
		use->unwritten = call_ref(call);
		use->n_unwritten++;
	} else if (call->lines & call->probe->recv_lines && !call->handoff.message &&
		   !call->is_root && use->incoming) {
		message_of(call)->outgoing = use->outgoing;
		call->message->incoming = use->incoming;
	}
}

void endpoints_add_send(struct timeline *timeline, const struct event *event)
{
	struct socket_use *use = &timeline->worker.sockets;

	/* The reader may take its message up before the send returns. */
	if (event->message.flags & MESSAGE_EARLY) {
		for (struct call *call = use->unwritten; call;
		     call = call->message->earlier_unwritten)
			tie_to_write(call, event);
		return;
	}
	use->at = event->time;
	settle_unwritten(use, event);
	if (timeline->process->source->keyed || event->message.flags & MESSAGE_SERVER)
		return;
	call_unref(use->question);
	use->question = carrying_origin(timeline, event->time);
	if (use->question)
		tie_to_write(use->question, event);
}

static void endpoint_free(void *endpoint)
{
	if (endpoint)
		process_unref(((struct endpoint *)endpoint)->process);
	g_free(endpoint);
}

static struct endpoint *endpoint_for(struct model *model, struct process *process,
				     const struct message_event *message)
{
	struct endpoint *endpoint = table_get(&model->endpoints, message->incoming);

	if (!endpoint && model->endpoints.size < MAX_ENDPOINTS) {
		endpoint = g_new(struct endpoint, 1);
		*endpoint = (struct endpoint){ message->incoming, .process = process };
		process->references++;
		table_set(&model->endpoints, message->incoming, endpoint);
	}
	if (endpoint)
		endpoint->is_server = message->flags & MESSAGE_SERVER;
	return endpoint;
}

void endpoints_add_receive(struct model *model, struct timeline *timeline,
			   const struct event *event)
{
	const struct message_event *message = &event->message;
	struct socket_use *use = &timeline->worker.sockets;

	use->at = event->time;
	use->outgoing = message->outgoing;
	use->incoming = message->incoming;
	if (use->question && use->question->message->incoming == message->incoming)
		call_unref(g_steal_pointer(&use->question));
	if (!message->length) {
		endpoint_free(table_remove(&model->endpoints, message->incoming));
		return;
	}

	struct endpoint *endpoint = endpoint_for(model, timeline->process, message);

	if (!endpoint)
		return;
	/* A socket may be passed to another process, as to a child. */
	timeline->process->references++;
	process_unref(endpoint->process);
	endpoint->process = timeline->process;
	endpoint->reader = timeline->tid;
	endpoint->read_at = event->time;
	endpoint->read_to = message->position;
	endpoint->unread_since = 0;
}

void endpoints_add_unread(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct endpoint *endpoint = endpoint_for(model, timeline->process, &event->message);

	if (!endpoint)
		return;
	endpoint->unread_since = MIN(event->message.arrived ?: event->time, event->time);
	endpoint->listed_at = model->unread_listed_at = event->time;
}

void endpoints_add_block(struct timeline *timeline)
{
	struct socket_use *use = &timeline->worker.sockets;

	settle_unwritten(use, NULL);
	use->outgoing = use->incoming = 0;
}

void endpoints_add_exit(struct timeline *timeline)
{
	endpoints_add_block(timeline);
	call_unref(g_steal_pointer(&timeline->worker.sockets.question));
}

bool endpoint_has_unread(const struct endpoint *endpoint)
{
	return endpoint && endpoint->unread_since && endpoint->process->threads.length &&
	       endpoint->listed_at + LISTING_TIME > endpoint->process->source->scanned;
}

static bool free_if_unused(void *value, void *since)
{
	struct endpoint *endpoint = value;

	if (MAX(endpoint->read_at, endpoint->listed_at) >= *(nanos_t *)since &&
	    endpoint->process->threads.length)
		return false;
	endpoint_free(endpoint);
	return true;
}

void endpoints_sweep(struct model *model)
{
	bool is_crowded = model->endpoints.size > MAX_ENDPOINTS / 8;
	nanos_t since = model->now - (is_crowded ? 2 * SECOND : FORGET_AFTER);

	table_sweep(&model->endpoints, free_if_unused, &since);
}

void endpoints_clear(struct model *model)
{
	table_clear(&model->endpoints, endpoint_free);
}

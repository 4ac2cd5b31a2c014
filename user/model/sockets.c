#include "model/sockets.h"

#include "model/carrying.h"
#include "model/lifecycle.h"

#define MAX_STREAMS 65536
#define MAX_UNREAD_SENDS 256
/* How long after a receive its send may still be reported. */
#define LATE_SEND (20 * MILLISECOND)

struct send {
	struct call *origin; /* NULL if its thread carried no request */
	uint32_t start, end;
	bool under_way; /* its length isn't known yet */
};

/* One direction of a connection. Where the kernel gives no positions, bytes are counted. */
struct byte_stream {
	VECTOR(struct send) unread; /* oldest first */
	uint32_t sent, received;
	uint32_t reader;
	nanos_t read_at, used_at;
	bool unmatched; /* the last receive found no send */
};

static void forget_sends(struct byte_stream *stream, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		call_unref(stream->unread.data[i].origin);
	vector_drop_first(&stream->unread, count);
}

static void stream_free(void *data)
{
	struct byte_stream *stream = data;

	forget_sends(stream, stream->unread.len);
	g_free(stream->unread.data);
	g_free(stream);
}

static struct byte_stream *stream_for(struct model *model, uint64_t key)
{
	struct byte_stream *stream = table_get(&model->streams, key);

	if (!stream && model->streams.size < MAX_STREAMS) {
		stream = g_new0(struct byte_stream, 1);
		table_set(&model->streams, key, stream);
	}
	if (stream)
		stream->used_at = model->now;
	return stream;
}

static bool after(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0;
}

static struct send *send_under_way(struct byte_stream *stream)
{
	struct send *last =
		stream->unread.len ? &stream->unread.data[stream->unread.len - 1] : NULL;

	return last && last->under_way ? last : NULL;
}

static bool is_in_root(const struct timeline *timeline, const struct request *request)
{
	for (const struct call *call = timeline->innermost; call; call = call->caller)
		if (call->is_root && call_is_of(call, request->outermost))
			return true;
	return request_is_carried_by(request, timeline);
}

static void take_up(struct model *model, struct timeline *reader, struct call *origin,
		    uint64_t reply_to, nanos_t now)
{
	const struct request *current = carrying_request(reader);
	struct request *request = origin && origin->request->end == NEVER ? origin->request : NULL;

	if (current && is_in_root(reader, current))
		return;
	if (current &&
	    (request ? request->outermost == current->outermost
		     : reader->innermost && call_is_of(reader->innermost, current->outermost)))
		return;
	/* Bytes of no request end a carry only if they mean that the reader has turned away. */
	if (!request &&
	    (!reader->reply_to || reader->reply_to == reply_to || reader->asked == reply_to))
		return;
	lifecycle_carry(model, reader, request,
			&(struct handoff){ origin, origin ? origin->start : 0, "socket", true },
			now);
	reader->reply_to = request ? reply_to : 0;
}

static void record_send(struct model *model, struct timeline *timeline, const struct event *event)
{
	const struct message_event *message = &event->message;
	struct byte_stream *stream = stream_for(model, message->outgoing);

	if (!stream)
		return;
	struct send *send = send_under_way(stream);
	bool just_read = stream->unmatched && event->time - stream->read_at < LATE_SEND;

	if (!send) {
		struct send new = { carrying_origin(timeline, event->time), .under_way = true };

		if (stream->unread.len >= MAX_UNREAD_SENDS)
			forget_sends(stream, 1);
		if (!just_read && after(stream->received, stream->sent))
			stream->sent = stream->received;
		*(send = vector_push(&stream->unread)) = new;
	}
	if (message->flags & MESSAGE_EARLY)
		return;
	stream->sent = message->flags & MESSAGE_POSITIONED ? message->position
							   : stream->sent + message->length;
	*send = (struct send){ send->origin, stream->sent - message->length, stream->sent, false };

	struct timeline *reader = timeline_other(timeline, stream->reader, event->time);

	if (just_read && reader && reader->exited == NEVER && after(stream->received, send->start))
		take_up(model, reader, send->origin, message->incoming, event->time);
	stream->unmatched = false;
}

void sockets_send(struct model *model, struct timeline *timeline, const struct event *event)
{
	record_send(model, timeline, event);
	timeline->asked = event->message.outgoing;
	if (timeline->reply_to == event->message.outgoing &&
	    !(event->message.flags & MESSAGE_EARLY))
		lifecycle_carry(model, timeline, NULL, NULL, event->time);
}

/* Whether the bytes read so far, from send `first` on, are those of several open requests. */
static bool is_mixed(const struct byte_stream *stream, uint32_t first)
{
	const struct request *seen = NULL;

	for (uint32_t i = first; i < stream->unread.len; i++) {
		const struct send *send = &stream->unread.data[i];

		if (send->under_way || !after(stream->received, send->start))
			break;
		if (!send->origin || send->origin->request->end != NEVER)
			continue;
		if (seen && send->origin->request->outermost != seen)
			return true;
		seen = send->origin->request->outermost;
	}
	return false;
}

bool sockets_bring_request(const struct model *model, const struct event *event)
{
	const struct byte_stream *stream = table_get(&model->streams, event->message.incoming);
	const struct send *last =
		stream && stream->unread.len ? &stream->unread.data[stream->unread.len - 1] : NULL;

	return last && last->origin && last->origin->request->end == NEVER &&
	       last->origin->request->root.probe;
}

void sockets_receive(struct model *model, struct timeline *timeline, const struct event *event)
{
	const struct message_event *message = &event->message;
	struct byte_stream *stream = message->length ? stream_for(model, message->incoming) : NULL;

	if (!stream)
		return;
	bool counted = !(message->flags & MESSAGE_POSITIONED);

	stream->received = counted ? stream->received + message->length : message->position;
	/* Counting began mid-stream, or a splice went unseen: an empty queue puts it right. */
	if (counted && message->flags & MESSAGE_DRAINED && after(stream->sent, stream->received))
		stream->received = stream->sent;

	struct send *sends = stream->unread.data;
	uint32_t first = 0;

	while (first < stream->unread.len && !sends[first].under_way &&
	       !after(sends[first].end, stream->received - message->length))
		first++;
	stream->unmatched =
		first == stream->unread.len ||
		!(sends[first].under_way || after(stream->received, sends[first].start));
	stream->reader = timeline->tid;
	stream->read_at = event->time;
	/* Nothing shows where the reader's work for one of them ends and the next begins. */
	if (!is_mixed(stream, first))
		take_up(model, timeline, stream->unmatched ? NULL : sends[first].origin,
			message->outgoing, event->time);
	else if (timeline->reply_to)
		lifecycle_carry(model, timeline, NULL, NULL, event->time);
	forget_sends(stream, first);
}

static bool free_if_idle(void *value, void *model)
{
	struct byte_stream *stream = value;

	array_each(struct send, send, &stream->unread)
		if (send->origin && !send->origin->request->outermost->closed)
			return false;
	if (((struct model *)model)->now - stream->used_at <= SECOND)
		return false;
	stream_free(stream);
	return true;
}

void sockets_sweep(struct model *model)
{
	table_sweep(&model->streams, free_if_idle, model);
}

void sockets_clear(struct model *model)
{
	table_clear(&model->streams, stream_free);
}

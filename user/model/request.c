#include "model/request.h"

#include "base/pool.h"

/* Copying this is several times as fast as the `rep stos` with which GCC would clear one. */
const struct request request_blank = { .end = NEVER };

const char handoff_socket_full[] = "socket_full", handoff_nagle[] = "nagle";

static void call_init(struct call *call, struct timeline *timeline, enum call_kind kind,
		      nanos_t now)
{
	bool point = kind == CALL_MARK || kind == CALL_ORIGIN;

	timeline->references++;
	call->references = 1;
	call->index = UNLISTED;
	call->start = now;
	call->end = point ? now : NEVER;
	call->ending = point ? ENDING_RETURN : ENDING_NONE;
	call->kind = kind;
	call->timeline = timeline;
	call->caller = call_ref(timeline->innermost);
	call->depth = call->caller ? call->caller->depth + 1 : 0;
}

struct call *call_new(struct timeline *timeline, enum call_kind kind, nanos_t now)
{
	struct call *call = pool_take(sizeof(*call));

	*call = request_blank.root;
	call_init(call, timeline, kind, now);
	return call;
}

struct request *request_new(struct timeline *timeline, enum call_kind kind, nanos_t now,
			    struct request *parent)
{
	struct request *request = pool_take(sizeof(*request));

	*request = request_blank;
	request->opened = now;
	request->root.is_root = true;
	request->root.request = request->link.data = request;
	request->calls = request->few_calls;
	request->parent = request_ref(parent);
	request->outermost = parent ? parent->outermost : request;
	request->nesting = parent ? parent->nesting + 1 : 0;
	call_init(&request->root, timeline, kind, now);
	return request;
}

void call_set_handoff(struct call *call, const struct handoff *handoff)
{
	if (!handoff || !handoff->from || call->index == UNLISTED ||
	    !call_is_of(handoff->from, call->request->outermost))
		return;
	call->handoff = *handoff;
	call_ref(handoff->from);
}

static size_t text_bytes(const struct value *value)
{
	return value->type == VALUE_TEXT ? strlen(value->text) + 1 : 0;
}

/* The values and their texts are one block, so that freeing it reads nothing. */
static void set_attributes(struct call *call, const struct value *const *values, int count)
{
	size_t size = count * sizeof(struct value);

	for (int i = 0; i < count; i++)
		size += text_bytes(values[i]);

	struct value *block = pool_take(size);
	char *text = (char *)(block + count);

	for (int i = 0; i < count; i++) {
		block[i] = *values[i];
		if (block[i].type != VALUE_TEXT)
			continue;
		block[i].text = text;
		text = stpcpy(text, values[i]->text) + 1;
	}
	if (call->attributes)
		pool_give(call->attributes, call->attribute_bytes);
	call->attributes = block;
	call->attribute_bytes = size;
	call->n_attributes = count;
}

void call_add_attributes(struct call *call, const struct call_event *event)
{
	const struct value *values[MAX_PROBE_FIELDS];
	int count = 0;

	for (; count < call->n_attributes; count++)
		values[count] = &call->attributes[count];
	for (int i = 0; i < event->n_values && count < MAX_PROBE_FIELDS; i++) {
		const struct value *value = &event->values[i];
		const struct probe_field *field = call_field(call, value);

		if (field && (field->kind == FIELD_ATTR || field->kind == FIELD_ROOT_ATTR))
			values[count++] = value;
	}
	if (count > call->n_attributes)
		set_attributes(call, values, count);
}

void call_free(struct call *call)
{
	if (call->attributes)
		pool_give(call->attributes, call->attribute_bytes);
	if (call->message) {
		object_unref(call->message->socket);
		pool_give(call->message, sizeof(*call->message));
	}
	call_unref(call->handoff.from);
	call_unref(call->caller);
	if (call->is_root) {
		struct request *request = call->request;

		if (request->ended_on)
			timeline_unref(request->ended_on);
		if (request->blocker) {
			name_unref(request->blocker->state);
			name_unref(request->blocker->awaited);
			g_free(request->blocker);
		}
		for (int i = 0; request->questions && i < 2; i++)
			object_unref(request->questions[i].peer);
		g_free(request->questions);
		name_unref(request->statement);
		object_unref(request->peer);
		request_unref(request->parent);
	} else {
		request_unref(call->request);
	}
	timeline_unref(call->timeline);
	pool_give(call, call->is_root ? sizeof(struct request) : sizeof(*call));
}

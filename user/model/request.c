#include "model/request.h"

#include "model/pool.h"

/* Copying this is several times as fast as the `rep stos` with which GCC would clear one. */
const struct request blank_request = { .end = NEVER };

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
	call->caller = call_ref(timeline->top);
	call->depth = call->caller ? call->caller->depth + 1 : 0;
}

struct call *call_new(struct timeline *timeline, enum call_kind kind, nanos_t now)
{
	struct call *call = pool_take(sizeof(*call));

	*call = blank_request.root;
	call_init(call, timeline, kind, now);
	return call;
}

struct request *request_new(struct timeline *timeline, enum call_kind kind, nanos_t now,
			    struct request *parent)
{
	struct request *request = pool_take(sizeof(*request));

	*request = blank_request;
	request->root.is_root = true;
	request->root.request = request->link.data = request;
	request->parent = request_ref(parent);
	request->top = parent ? parent->top : request;
	request->nesting = parent ? parent->nesting + 1 : 0;
	call_init(&request->root, timeline, kind, now);
	return request;
}

static size_t attribute_bytes(const struct call *call)
{
	return call->probe->n_attribute_fields * sizeof(struct value);
}

void call_add_attributes(struct call *call, const struct call_event *event)
{
	const struct known_probe *known = call->probe;
	const struct probe *probe = &known->probe;

	for (int i = 0; i < event->n_values && call->n_attributes < known->n_attribute_fields;
	     i++) {
		struct value value = event->values[i];

		if (value.field >= probe->n_fields || probe->fields[value.field].kind != FIELD_ATTR)
			continue;
		if (value.type == VALUE_TEXT)
			value.text = pool_copy_text(value.text);
		if (!call->attributes)
			call->attributes = pool_take(attribute_bytes(call));
		call->attributes[call->n_attributes++] = value;
	}
}

void call_free(struct call *call)
{
	for (int i = 0; i < call->n_attributes; i++)
		if (call->attributes[i].type == VALUE_TEXT)
			pool_give_text(call->attributes[i].text);
	if (call->attributes)
		pool_give(call->attributes, attribute_bytes(call));
	call_unref(call->handoff.from);
	call_unref(call->caller);
	if (call->is_root) {
		struct request *request = call->request;

		if (request->ended_on)
			timeline_unref(request->ended_on);
		object_unref(request->peer);
		request_unref(request->parent);
	} else {
		request_unref(call->request);
	}
	timeline_unref(call->timeline);
	pool_give(call, call->is_root ? sizeof(struct request) : sizeof(*call));
}

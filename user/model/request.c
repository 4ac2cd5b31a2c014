#include "model/request.h"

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
	struct call *call = g_new(struct call, 1);

	/* Unlike calloc, malloc has a per-thread cache. */
	*call = (struct call){ 0 };
	call_init(call, timeline, kind, now);
	return call;
}

struct request *request_new(struct timeline *timeline, enum call_kind kind, nanos_t now,
			    struct request *parent)
{
	struct request *request = g_new(struct request, 1);

	*request = (struct request){
		.root = { .is_root = true, .request = request },
		.parent = request_ref(parent),
		.top = parent ? parent->top : request,
		.nesting = parent ? parent->nesting + 1 : 0,
		.end = NEVER,
		.link.data = request,
	};
	call_init(&request->root, timeline, kind, now);
	return request;
}

void call_add_attributes(struct call *call, const struct call_event *event)
{
	const struct probe *probe = &call->probe->probe;

	for (int i = 0; i < event->n_values && call->n_attributes < MAX_PROBE_FIELDS; i++) {
		struct value value = event->values[i];

		if (value.field >= probe->n_fields || probe->fields[value.field].kind != FIELD_ATTR)
			continue;
		if (value.type == VALUE_TEXT)
			value.text = g_strdup(value.text);
		call->attributes = g_renew(struct value, call->attributes,
					   call->n_attributes + event->n_values - i);
		call->attributes[call->n_attributes++] = value;
	}
}

void call_free(struct call *call)
{
	for (int i = 0; i < call->n_attributes; i++)
		if (call->attributes[i].type == VALUE_TEXT)
			g_free((char *)call->attributes[i].text);
	g_free(call->attributes);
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
	g_free(call);
}

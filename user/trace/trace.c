#include "trace/trace.h"

#include <stdio.h>
#include <string.h>

/* Most lists of attributes then never have to grow. */
#define FIRST_ROOM 8

static GArray *owned_array(struct trace *trace, size_t element_size)
{
	GArray *array = g_array_sized_new(FALSE, FALSE, element_size, FIRST_ROOM);

	g_ptr_array_add(trace->arrays, array);
	return array;
}

struct trace *trace_new(void)
{
	struct trace *trace = g_new0(struct trace, 1);

	trace->references = 1;
	trace->text = g_string_chunk_new(1024);
	trace->arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	trace->resources = owned_array(trace, sizeof(struct resource));
	trace->spans = owned_array(trace, sizeof(struct span));
	trace->steps = owned_array(trace, sizeof(struct step));
	trace->lanes = owned_array(trace, sizeof(struct lane));
	trace->edges = owned_array(trace, sizeof(struct edge));
	return trace;
}

struct trace *trace_ref(struct trace *trace)
{
	g_atomic_int_inc(&trace->references);
	return trace;
}

void trace_unref(struct trace *trace)
{
	/* Inline, unlike g_atomic_ref_count_dec(), so that ThreadSanitizer sees it. */
	if (!g_atomic_int_dec_and_test(&trace->references))
		return;
	g_ptr_array_unref(trace->arrays);
	g_string_chunk_free(trace->text);
	g_free(trace);
}

nanos_t trace_duration(const struct trace *trace)
{
	return trace_span(trace, 0)->end - trace_span(trace, 0)->start;
}

size_t trace_bytes(const struct trace *trace)
{
	size_t bytes = sizeof(*trace) + 2048 + trace->text_bytes;

	for (guint i = 0; i < trace->arrays->len; i++) {
		GArray *array = trace->arrays->pdata[i];

		/* An array's capacity is a power of two: half as much again, on average. */
		bytes += 64 + MAX((size_t)array->len * 3 / 2, FIRST_ROOM) *
				      g_array_get_element_size(array);
	}
	return bytes;
}

const char *trace_id_text(const struct trace *trace, char buffer[33])
{
	for (size_t i = 0; i < sizeof(trace->id); i++)
		snprintf(buffer + 2 * i, 3, "%02x", trace->id[i]);
	return buffer;
}

const char *trace_text(struct trace *trace, const char *text)
{
	if (!text)
		return NULL;
	/* Keys and names come again and again, from the same address. */
	const char **recent = &trace->recent_texts[hash_mix(0, (uintptr_t)text) %
						   G_N_ELEMENTS(trace->recent_texts)];

	if (*recent && !strcmp(*recent, text))
		return *recent;

	g_autofree char *repaired =
		g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);

	trace->text_bytes += strlen(text) + 1;
	return *recent = g_string_chunk_insert_const(trace->text, repaired ?: text);
}

GArray *trace_attrs(struct trace *trace)
{
	return owned_array(trace, sizeof(struct attr));
}

uint32_t trace_add_resource(struct trace *trace, const char *label)
{
	struct resource resource = { trace_text(trace, label), trace_attrs(trace) };

	return g_array_append_val(trace->resources, resource)->len - 1;
}

uint32_t trace_add_lane(struct trace *trace, uint32_t resource, uint32_t tid, const char *name)
{
	struct lane lane = {
		.resource = resource,
		.tid = tid,
		.name = trace_text(trace, name),
		.states = owned_array(trace, sizeof(struct lane_state)),
		.calls = owned_array(trace, sizeof(struct lane_call)),
	};

	return g_array_append_val(trace->lanes, lane)->len - 1;
}

uint32_t trace_add_span(struct trace *trace, uint32_t parent, uint32_t resource, uint64_t id,
			const char *name)
{
	struct span span = {
		.id = id,
		.parent_id = parent == NO_INDEX ? 0 : trace_span(trace, parent)->id,
		.parent = parent,
		.resource = resource,
		.lane = NO_INDEX,
		.name = trace_text(trace, name),
		.kind = SPAN_INTERNAL,
		.attrs = trace_attrs(trace),
	};

	return g_array_append_val(trace->spans, span)->len - 1;
}

GArray *trace_add_event(struct trace *trace, uint32_t span, nanos_t time, const char *name)
{
	struct span *owner = trace_span(trace, span);
	struct span_event event = { time, trace_text(trace, name), trace_attrs(trace) };

	if (!owner->events)
		owner->events = owned_array(trace, sizeof(event));
	g_array_append_val(owner->events, event);
	return event.attrs;
}

GArray *trace_add_link(struct trace *trace, uint32_t span, const uint8_t trace_id[16],
		       uint64_t span_id)
{
	struct span *owner = trace_span(trace, span);
	struct span_link link = { .span_id = span_id, .attrs = trace_attrs(trace) };

	memcpy(link.trace_id, trace_id, sizeof(link.trace_id));
	if (!owner->links)
		owner->links = owned_array(trace, sizeof(link));
	g_array_append_val(owner->links, link);
	return link.attrs;
}

void attr_set(struct trace *trace, GArray *attrs, struct attr attr)
{
	attr.key = trace_text(trace, attr.key);
	if (attr.type == ATTR_TEXT || attr.type == ATTR_BYTES)
		attr.text = trace_text(trace, attr.text);
	array_each(struct attr, old, attrs) {
		/* Equal text is stored once, so equal keys are one pointer. */
		if (old->key == attr.key) {
			*old = attr;
			return;
		}
	}
	g_array_append_val(attrs, attr);
}

void attr_set_text(struct trace *trace, GArray *attrs, const char *key, const char *text)
{
	if (text)
		attr_set(trace, attrs, (struct attr){ key, ATTR_TEXT, .text = text });
}

void attr_set_int(struct trace *trace, GArray *attrs, const char *key, int64_t integer)
{
	attr_set(trace, attrs, (struct attr){ key, ATTR_INT, .integer = integer });
}

void attr_set_bool(struct trace *trace, GArray *attrs, const char *key, bool flag)
{
	attr_set(trace, attrs, (struct attr){ key, ATTR_BOOL, .flag = flag });
}

const struct attr *attr_find(const GArray *attrs, const char *key)
{
	array_each(const struct attr, attr, attrs)
		if (!strcmp(attr->key, key))
			return attr;
	return NULL;
}

const char *attr_text(const GArray *attrs, const char *key)
{
	const struct attr *attr = attr_find(attrs, key);

	return attr && attr->type == ATTR_TEXT ? attr->text : NULL;
}

int64_t attr_int(const GArray *attrs, const char *key)
{
	const struct attr *attr = attr_find(attrs, key);

	return attr && attr->type == ATTR_INT ? attr->integer : 0;
}

const struct span *trace_step_call(const struct trace *trace, const struct step *step)
{
	const struct span *span = trace_span(trace, step->span);

	if (span->role == SPAN_ROLE_WAIT && span->parent != NO_INDEX)
		span = trace_span(trace, span->parent);
	if (span->role != SPAN_ROLE_CALL || (step->lane != NO_INDEX && span->lane != step->lane))
		return NULL;
	return span;
}

uint32_t trace_mark_lane(const struct trace *trace, const struct span *span,
			 const struct span_event *mark)
{
	int64_t tid = attr_int(mark->attrs, "thread.id");

	/* First, since another host may have a thread with the same id. */
	if (tid && span->lane != NO_INDEX && trace_lane(trace, span->lane)->tid == tid)
		return span->lane;
	for (guint i = 0; tid && i < trace->lanes->len; i++)
		if (trace_lane(trace, i)->tid == tid)
			return i;
	return NO_INDEX;
}

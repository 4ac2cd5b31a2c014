/* Jaeger's own JSON. Tags that stand for OTLP's fields become those again. */
#include <string.h>

#include "import/span_set.h"

#define MAX_MICROSECONDS (MAX_SPAN_TIME / MICROSECOND / 2)

static struct attr read_tag(const json_t *tag)
{
	const json_t *value = json_object_get(tag, "value");
	const char *type = json_member_text(tag, "type") ?: "";
	struct attr attr = { json_member_text(tag, "key") ?: "", ATTR_EMPTY, .text = NULL };
	bool whole = !g_ascii_strcasecmp(type, "int64") ||
		     (json_is_integer(value) && g_ascii_strcasecmp(type, "float64"));

	if (whole && json_to_int(value, &attr.integer)) {
		attr.type = ATTR_INT;
	} else if (json_is_number(value)) {
		attr.type = ATTR_DOUBLE;
		attr.real = json_number_value(value);
	} else if (json_is_boolean(value) || !g_ascii_strcasecmp(type, "bool")) {
		attr.type = ATTR_BOOL;
		attr.flag = json_is_true(value) || !g_strcmp0(json_string_value(value), "true");
	} else if (json_is_string(value)) {
		attr.type = g_ascii_strcasecmp(type, "binary") ? ATTR_TEXT : ATTR_BYTES;
		attr.text = json_string_value(value);
	}
	return attr;
}

static bool read_tags(struct trace *pool, GArray *attrs, const json_t *tags, GError **error)
{
	if (!span_set_check_attrs(tags, error))
		return false;
	for (size_t i = 0; i < json_array_size(tags); i++)
		attr_set(pool, attrs, read_tag(json_array_get(tags, i)));
	return true;
}

/* Removes a text attribute, and returns its text or NULL. */
static const char *take_text(GArray *attrs, const char *key)
{
	const char *text = attr_text(attrs, key);

	if (text)
		g_array_remove_index(attrs,
				     attr_find(attrs, key) - (struct attr *)(void *)attrs->data);
	return text;
}

static void take_fields(struct span *span)
{
	static const char *const kinds[] = { "unspecified", "internal", "server",
					     "client",      "producer", "consumer" };
	const char *kind = take_text(span->attrs, "span.kind") ?: "";
	const char *code = take_text(span->attrs, "otel.status_code") ?: "";

	span->kind = SPAN_UNSPECIFIED;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (!g_ascii_strcasecmp(kind, kinds[i]))
			span->kind = i;
	span->status_message = take_text(span->attrs, "otel.status_description");
	span->trace_state = take_text(span->attrs, "w3c.tracestate");
	span->scope_name = take_text(span->attrs, "otel.scope.name");
	span->scope_version = take_text(span->attrs, "otel.scope.version");

	const struct attr *failed = attr_find(span->attrs, "error");

	if (!strcmp(code, "ERROR") || (failed && failed->type == ATTR_BOOL && failed->flag))
		span->status = STATUS_ERROR;
	else if (!strcmp(code, "OK"))
		span->status = STATUS_OK;
}

/* The parent is the first CHILD_OF here, or else the first FOLLOWS_FROM, which stays a link. */
static void read_references(struct trace *pool, struct span *span, const json_t *json,
			    const char *trace_id)
{
	uint64_t followed = 0;
	uint8_t own[16], other[16];
	const json_t *reference;
	size_t i;

	trace_id_parse(trace_id, own);
	json_array_foreach(json_object_get(json, "references"), i, reference) {
		uint64_t id = span_id_parse(json_member_text(reference, "spanID"));
		bool follows = !g_strcmp0(json_member_text(reference, "refType"), "FOLLOWS_FROM");

		trace_id_parse(json_member_text(reference, "traceID") ?: trace_id, other);
		bool here = !memcmp(own, other, sizeof(own));

		if (here && !follows && !span->parent_id) {
			span->parent_id = id;
			continue;
		}
		GArray *attrs = trace_add_link(pool, pool->spans->len - 1, other, id);

		attr_set_text(pool, attrs, "opentracing.ref_type",
			      follows ? "follows_from" : "child_of");
		if (here && !followed)
			followed = id;
	}
	if (!span->parent_id)
		span->parent_id = followed ?: span_id_parse(json_member_text(json, "parentSpanID"));
}

static bool read_logs(struct trace *pool, const json_t *logs, GError **error)
{
	uint32_t index = pool->spans->len - 1;
	const json_t *log;
	size_t i;

	json_array_foreach(logs, i, log) {
		int64_t time;

		if (!json_member_measure(log, "timestamp", MAX_MICROSECONDS, &time, error))
			return false;
		GArray *attrs = trace_add_event(pool, index, time * MICROSECOND, "log");
		struct span_event *event =
			&g_array_index(trace_span(pool, index)->events, struct span_event, i);

		if (!read_tags(pool, attrs, json_object_get(log, "fields"), error))
			return false;
		event->name = take_text(attrs, "event") ?: event->name;
	}
	return true;
}

static bool read_process(struct span_set *set, const json_t *process, uint32_t *index,
			 GError **error)
{
	if (!span_set_resource(set, process, index))
		return true;
	struct resource *resource = trace_resource(set->pool, *index);

	resource->label =
		trace_text(set->pool, json_member_text(process, "serviceName")) ?: resource->label;
	attr_set_text(set->pool, resource->attrs, "service.name", resource->label);
	return read_tags(set->pool, resource->attrs, json_object_get(process, "tags"), error);
}

static bool read_span(struct span_set *set, const json_t *json, const char *trace_id,
		      uint32_t resource, GError **error)
{
	struct span *span = span_set_add(set, trace_id, json_member_text(json, "spanID"), resource,
					 json_member_text(json, "operationName"), error);
	int64_t start, duration;

	if (!span || !json_member_measure(json, "startTime", MAX_MICROSECONDS, &start, error) ||
	    !json_member_measure(json, "duration", MAX_MICROSECONDS, &duration, error) ||
	    !read_tags(set->pool, span->attrs, json_object_get(json, "tags"), error))
		return false;
	span->start = start == ODD_NUMBER ? ODD_NUMBER : start * MICROSECOND;
	span->end =
		MIN(start, duration) == ODD_NUMBER ? ODD_NUMBER : (start + duration) * MICROSECOND;
	take_fields(span);
	read_references(set->pool, span, json, trace_id);
	return read_logs(set->pool, json_object_get(json, "logs"), error);
}

static bool read_trace(struct span_set *set, const json_t *trace, GError **error)
{
	g_autoptr(GHashTable) resources = g_hash_table_new(NULL, NULL);
	const json_t *processes = json_object_get(trace, "processes");
	json_t *span;
	size_t i;

	json_array_foreach(json_object_get(trace, "spans"), i, span) {
		const char *id =
			json_member_text(span, "traceID") ?: json_member_text(trace, "traceID");
		json_t *process = json_object_get(processes, json_member_text(span, "processID"))
					  ?: json_object_get(span, "process");
		uint32_t resource = GPOINTER_TO_UINT(g_hash_table_lookup(resources, process)) - 1;

		if (resource == NO_INDEX && !read_process(set, process, &resource, error))
			return false;
		g_hash_table_insert(resources, process, GUINT_TO_POINTER(resource + 1));
		if (!read_span(set, span, id, resource, error))
			return false;
	}
	return true;
}

bool jaeger_json_detect(const json_t *object)
{
	const json_t *data = json_object_get(object, "data");

	if (json_is_array(data) && !json_array_size(data))
		return true;
	return json_is_array(json_object_get(json_array_get(data, 0) ?: object, "spans"));
}

bool jaeger_json_add(json_t *object, void *set, GError **error)
{
	const json_t *trace;
	size_t i;

	json_array_foreach(json_object_get(object, "data"), i, trace)
		if (!read_trace(set, trace, error))
			return false;
	return read_trace(set, object, error);
}

/* OTLP/JSON, as the Collector's file exporter and Jaeger's /api/v3 write it. */
#include <string.h>

#include "import/span_set.h"

/* Protobuf's JSON allows a field's name in lowerCamelCase or as it is in the schema. */
static const char *key_in(const json_t *object, const char *camel, const char *snake)
{
	return json_object_get(object, snake) ? snake : camel;
}

static json_t *member(const json_t *object, const char *camel, const char *snake)
{
	return json_object_get(object, camel) ?: json_object_get(object, snake);
}

static const char *member_text(const json_t *object, const char *camel, const char *snake)
{
	return json_string_value(member(object, camel, snake));
}

/* An enum is its number, or its name. Anything else is 0, which means unspecified. */
static int read_enum(const json_t *value, const char *const *names)
{
	int64_t number;
	bool numeric = json_to_int(value, &number);

	for (int i = 0; names[i]; i++)
		if (numeric ? i == number : !g_strcmp0(json_string_value(value), names[i]))
			return i;
	return 0;
}

static bool read_attrs(struct trace *pool, GArray *attrs, const json_t *list, GError **error);

static bool read_value(struct trace *pool, const json_t *any, struct attr *attr, GError **error)
{
	const json_t *value;

	attr->type = ATTR_EMPTY;
	if ((attr->text = trace_text(pool, member_text(any, "stringValue", "string_value")))) {
		attr->type = ATTR_TEXT;
	} else if ((attr->text = trace_text(pool, member_text(any, "bytesValue", "bytes_value")))) {
		attr->type = ATTR_BYTES;
	} else if ((value = member(any, "boolValue", "bool_value"))) {
		*attr = (struct attr){ attr->key, ATTR_BOOL, .flag = json_is_true(value) };
	} else if ((value = member(any, "intValue", "int_value"))) {
		attr->type = ATTR_INT;
		/* Such as an unsigned one past 63 bits. */
		if (!json_to_int(value, &attr->integer)) {
			attr->text = trace_text(pool, json_string_value(value));
			attr->type = attr->text ? ATTR_TEXT : ATTR_EMPTY;
		}
	} else if ((value = member(any, "doubleValue", "double_value"))) {
		attr->type = ATTR_DOUBLE;
		attr->real = json_is_string(value) ? g_ascii_strtod(json_string_value(value), NULL)
						   : json_number_value(value);
	} else if ((value = member(any, "kvlistValue", "kvlist_value"))) {
		*attr = (struct attr){ attr->key, ATTR_MAP, .items = trace_attrs(pool) };
		return read_attrs(pool, attr->items, json_object_get(value, "values"), error);
	} else if ((value = member(any, "arrayValue", "array_value"))) {
		const json_t *values = json_object_get(value, "values");

		*attr = (struct attr){ attr->key, ATTR_ARRAY, .items = trace_attrs(pool) };
		for (size_t i = 0; i < json_array_size(values); i++) {
			struct attr item = { .key = "" };

			if (!read_value(pool, json_array_get(values, i), &item, error))
				return false;
			g_array_append_val(attr->items, item);
		}
	}
	return true;
}

static bool read_attrs(struct trace *pool, GArray *attrs, const json_t *list, GError **error)
{
	if (!span_set_check_attrs(list, error))
		return false;
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *pair = json_array_get(list, i);
		struct attr attr = { .key = json_member_text(pair, "key") ?: "" };

		if (!read_value(pool, json_object_get(pair, "value"), &attr, error))
			return false;
		attr_set(pool, attrs, attr);
	}
	return true;
}

static bool read_attrs_of(struct trace *pool, GArray *attrs, const json_t *holder, GError **error)
{
	return read_attrs(pool, attrs, json_object_get(holder, "attributes"), error);
}

static bool read_events_and_links(struct trace *pool, const json_t *span, GError **error)
{
	uint32_t index = pool->spans->len - 1;
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(span, "events"), i, item) {
		const char *name = json_member_text(item, "name") ?: "";
		nanos_t time;

		if (!json_member_measure(item, key_in(item, "timeUnixNano", "time_unix_nano"),
					 MAX_SPAN_TIME, &time, error) ||
		    !read_attrs_of(pool, trace_add_event(pool, index, time, name), item, error))
			return false;
	}
	json_array_foreach(json_object_get(span, "links"), i, item) {
		uint64_t span_id = span_id_parse(member_text(item, "spanId", "span_id"));
		uint8_t trace_id[16];

		trace_id_parse(member_text(item, "traceId", "trace_id"), trace_id);
		if (!read_attrs_of(pool, trace_add_link(pool, index, trace_id, span_id), item,
				   error))
			return false;
	}
	return true;
}

static bool read_span(struct span_set *set, const json_t *json, uint32_t resource,
		      const json_t *scope, GError **error)
{
	static const char *const kinds[] = {
		"SPAN_KIND_UNSPECIFIED",
		"SPAN_KIND_INTERNAL",
		"SPAN_KIND_SERVER",
		"SPAN_KIND_CLIENT",
		"SPAN_KIND_PRODUCER",
		"SPAN_KIND_CONSUMER",
		NULL,
	};
	static const char *const codes[] = { "STATUS_CODE_UNSET", "STATUS_CODE_OK",
					     "STATUS_CODE_ERROR", NULL };
	struct trace *pool = set->pool;
	const json_t *status = json_object_get(json, "status");
	struct span *span = span_set_add(set, member_text(json, "traceId", "trace_id"),
					 member_text(json, "spanId", "span_id"), resource,
					 json_member_text(json, "name"), error);

	if (!span)
		return false;
	span->parent_id = span_id_parse(member_text(json, "parentSpanId", "parent_span_id"));
	span->kind = read_enum(json_object_get(json, "kind"), kinds);
	span->status = read_enum(json_object_get(status, "code"), codes);
	span->status_message = trace_text(pool, json_member_text(status, "message"));
	span->trace_state = trace_text(pool, member_text(json, "traceState", "trace_state"));
	span->scope_name = trace_text(pool, json_member_text(scope, "name"));
	span->scope_version = trace_text(pool, json_member_text(scope, "version"));
	if (!json_member_measure(json, key_in(json, "startTimeUnixNano", "start_time_unix_nano"),
				 MAX_SPAN_TIME, &span->start, error) ||
	    !json_member_measure(json, key_in(json, "endTimeUnixNano", "end_time_unix_nano"),
				 MAX_SPAN_TIME, &span->end, error))
		return false;
	return read_attrs_of(pool, span->attrs, json, error) &&
	       read_events_and_links(pool, json, error);
}

static bool read_resource_spans(struct span_set *set, const json_t *group, GError **error)
{
	const json_t *json = json_object_get(group, "resource"), *scoped, *span;
	const json_t *scopes = member(group, "scopeSpans", "scope_spans")
				       ?: member(group, "instrumentationLibrarySpans",
						 "instrumentation_library_spans");
	uint32_t index;
	size_t i, j;

	if (span_set_resource(set, json, &index)) {
		struct resource *resource = trace_resource(set->pool, index);

		if (!read_attrs_of(set->pool, resource->attrs, json, error))
			return false;
		resource->label = attr_text(resource->attrs, "service.name") ?: resource->label;
	}
	json_array_foreach(scopes, i, scoped) {
		const json_t *scope = json_object_get(scoped, "scope")
					      ?: member(scoped, "instrumentationLibrary",
							"instrumentation_library");

		json_array_foreach(json_object_get(scoped, "spans"), j, span)
			if (!read_span(set, span, index, scope, error))
				return false;
	}
	return true;
}

/* Jaeger wraps them in "result". Tempo wraps them in "trace", or calls them "batches". */
static const json_t *resource_spans(const json_t *object)
{
	const json_t *inner = json_object_get(object, "result") ?: json_object_get(object, "trace") ?: object;

	return member(inner, "resourceSpans", "resource_spans")
		       ?: json_object_get(inner, "batches");
}

bool otlp_json_detect(const json_t *object)
{
	return json_is_array(resource_spans(object));
}

bool otlp_json_add(json_t *object, void *set, GError **error)
{
	/* Tempo cuts a trace that is over its size limit. */
	static const char *const states[] = { "COMPLETE", "PARTIAL", NULL };
	bool is_partial = read_enum(json_object_get(object, "status"), states);
	GArray *origins = ((struct span_set *)set)->origins;
	guint first = origins->len;
	const json_t *group;
	size_t i;

	json_array_foreach(resource_spans(object), i, group)
		if (!read_resource_spans(set, group, error))
			return false;
	for (i = first; i < origins->len; i++)
		g_array_index(origins, struct span_origin, i).is_partial = is_partial;
	return true;
}

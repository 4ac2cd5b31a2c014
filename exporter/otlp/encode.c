#include "exporter/otlp/encode.h"

#include <string.h>

#include "exporter/otlp/attributes.h"
#include "exporter/otlp/json.h"

#define FLAG_SAMPLED 0x001
#define FLAG_REMOTENESS_KNOWN 0x100
#define FLAG_PARENT_REMOTE 0x200

struct encoder {
	const struct otlp_settings *settings;
	struct arena *arena;
};

GArray *otlp_span_refs(struct trace *const *traces, size_t n_traces)
{
	GArray *refs = g_array_new(FALSE, FALSE, sizeof(struct span_ref));

	for (size_t i = 0; i < n_traces; i++)
		for (struct span_ref ref = { traces[i], 0 }; ref.index < traces[i]->spans->len;
		     ref.index++)
			g_array_append_val(refs, ref);
	return refs;
}

static ProtobufCBinaryData encode_span_id(const struct encoder *encoder, uint64_t id)
{
	uint64_t *bytes = arena_array(encoder->arena, uint64_t, 1);

	*bytes = GUINT64_TO_BE(id);
	return (ProtobufCBinaryData){ sizeof(*bytes), (uint8_t *)bytes };
}

/* Spans, events and links all name these three fields alike. */
#define fill_attributes(encoder, message, attrs, limits)                                         \
	do {                                                                                     \
		(message)->attributes =                                                          \
			attributes_encode((encoder)->arena, attrs, &(encoder)->settings->limits, \
					  &(message)->n_attributes);                             \
		(message)->dropped_attributes_count = (attrs)->len - (message)->n_attributes;    \
	} while (0)

static void fill_events(const struct encoder *encoder, Otlp__Span *span, const GArray *events)
{
	span->n_events = MIN(events->len, encoder->settings->max_events);
	span->dropped_events_count = events->len - span->n_events;
	span->events = arena_array(encoder->arena, Otlp__Event *, span->n_events);
	for (size_t i = 0; i < span->n_events; i++) {
		const struct span_event *event = &g_array_index(events, struct span_event, i);
		Otlp__Event *message =
			arena_message(encoder->arena, Otlp__Event, OTLP__EVENT__INIT);

		message->time_unix_nano = event->time;
		message->name = (char *)event->name;
		fill_attributes(encoder, message, event->attrs, event_attrs);
		span->events[i] = message;
	}
}

static void fill_links(const struct encoder *encoder, Otlp__Span *span, const GArray *links)
{
	span->n_links = MIN(links->len, encoder->settings->max_links);
	span->dropped_links_count = links->len - span->n_links;
	span->links = arena_array(encoder->arena, Otlp__Link *, span->n_links);
	for (size_t i = 0; i < span->n_links; i++) {
		struct span_link *link = &g_array_index(links, struct span_link, i);
		Otlp__Link *message = arena_message(encoder->arena, Otlp__Link, OTLP__LINK__INIT);

		message->trace_id = (ProtobufCBinaryData){ sizeof(link->trace_id), link->trace_id };
		message->span_id = encode_span_id(encoder, link->span_id);
		fill_attributes(encoder, message, link->attrs, link_attrs);
		span->links[i] = message;
	}
}

static uint32_t span_flags(const struct trace *trace, const struct span *span)
{
	bool remote = span->parent == NO_INDEX
			      ? span->parent_id != 0
			      : trace_span(trace, span->parent)->resource != span->resource;

	return FLAG_SAMPLED | FLAG_REMOTENESS_KNOWN | (remote ? FLAG_PARENT_REMOTE : 0);
}

static Otlp__Span *encode_span(const struct encoder *encoder, const struct trace *trace,
			       const struct span *span)
{
	Otlp__Span *message = arena_message(encoder->arena, Otlp__Span, OTLP__SPAN__INIT);

	message->trace_id = (ProtobufCBinaryData){ sizeof(trace->id), (uint8_t *)trace->id };
	message->span_id = encode_span_id(encoder, span->id);
	if (span->parent_id)
		message->parent_span_id = encode_span_id(encoder, span->parent_id);
	message->trace_state = (char *)span->trace_state;
	message->name = (char *)span->name;
	message->kind = span->kind;
	message->start_time_unix_nano = span->start;
	message->end_time_unix_nano = span->end;
	message->flags = span_flags(trace, span);
	fill_attributes(encoder, message, span->attrs, span_attrs);
	if (span->events)
		fill_events(encoder, message, span->events);
	if (span->links)
		fill_links(encoder, message, span->links);
	if (span->status || span->status_message) {
		message->status = arena_message(encoder->arena, Otlp__Status, OTLP__STATUS__INIT);
		message->status->code = span->status;
		message->status->message = (char *)span->status_message;
	}
	return message;
}

static const struct span *span_of(const struct span_ref *ref)
{
	return trace_span(ref->trace, ref->index);
}

/* Spans of one trace that compare equal share a resource and a scope. */
static int compare_origins(const void *a, const void *b)
{
	const struct span *left = span_of(a), *right = span_of(b);

	if (left->resource != right->resource)
		return left->resource < right->resource ? -1 : 1;
	return g_strcmp0(left->scope_name, right->scope_name)
		       ?: g_strcmp0(left->scope_version, right->scope_version);
}

static Otlp__ResourceSpans *encode_group(const struct encoder *encoder, const struct span_ref *refs,
					 size_t count)
{
	struct arena *arena = encoder->arena;
	const struct span *first = span_of(refs);
	Otlp__ResourceSpans *group =
		arena_message(arena, Otlp__ResourceSpans, OTLP__RESOURCE_SPANS__INIT);
	Otlp__ScopeSpans *scoped = arena_message(arena, Otlp__ScopeSpans, OTLP__SCOPE_SPANS__INIT);

	scoped->scope = arena_message(arena, Otlp__Scope, OTLP__SCOPE__INIT);
	scoped->scope->name = (char *)(first->scope_name ?: "waitspan");
	scoped->scope->version =
		first->scope_name ? (char *)first->scope_version : WAITSPAN_VERSION;
	scoped->spans = arena_array(arena, Otlp__Span *, count);
	for (size_t i = 0; i < count; i++)
		scoped->spans[scoped->n_spans++] =
			encode_span(encoder, refs->trace, span_of(refs + i));
	group->resource = attributes_encode_resource(
		arena, trace_resource(refs->trace, first->resource), encoder->settings);
	group->scope_spans = arena_array(arena, Otlp__ScopeSpans *, 1);
	group->scope_spans[group->n_scope_spans++] = scoped;
	return group;
}

/* Adds the spans, all of one trace, in a group for each resource and scope. */
static void add_groups(const struct encoder *encoder, Otlp__Request *request,
		       const struct span_ref *spans, size_t count)
{
	g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(*spans));

	g_array_sort(g_array_append_vals(sorted, spans, count), compare_origins);
	const struct span_ref *refs = &g_array_index(sorted, struct span_ref, 0);

	for (size_t from = 0, to = 0; from < count; from = to) {
		while (to < count && !compare_origins(refs + from, refs + to))
			to++;
		request->resource_spans[request->n_resource_spans++] =
			encode_group(encoder, refs + from, to - from);
	}
}

GBytes *otlp_encode(const struct otlp_settings *settings, const struct span_ref *spans,
		    size_t n_spans, bool json)
{
	g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
	struct encoder encoder = { settings, &(struct arena){ .blocks = blocks } };
	Otlp__Request request = OTLP__REQUEST__INIT;

	request.resource_spans = arena_array(encoder.arena, Otlp__ResourceSpans *, n_spans);
	for (size_t from = 0, to = 0; from < n_spans; from = to) {
		while (to < n_spans && spans[to].trace == spans[from].trace)
			to++;
		add_groups(&encoder, &request, spans + from, to - from);
	}
	if (json)
		return otlp_json(&request.base);
	uint8_t *bytes = g_malloc(otlp__request__get_packed_size(&request) + 1);

	return g_bytes_new_take(bytes, otlp__request__pack(&request, bytes));
}

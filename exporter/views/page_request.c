#include "exporter/views/page_request.h"

#include "exporter/views/tracks.h"
#include "exporter/views/wording.h"
#include "trace/annotate.h"
#include "trace/lookup.h"

/* Rows are arrays, times count from the request's start, and text is an index into `strings`. */
struct page_encoder {
	const struct tracks *tracks;
	json_t *strings;
	GHashTable *positions;
};

static json_int_t text_index(struct page_encoder *encoder, const char *text)
{
	if (!text || !*text)
		return 0;
	size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(encoder->positions, text));

	if (!position) {
		position = json_array_size(encoder->strings);
		json_array_append_new(encoder->strings, json_string(text) ?: json_string(""));
		g_hash_table_insert(encoder->positions, g_strdup(text), GSIZE_TO_POINTER(position));
	}
	return position;
}

#define add_row(list, ...)                                     \
	add_numbers(list, (const json_int_t[]){ __VA_ARGS__ }, \
		    sizeof((json_int_t[]){ __VA_ARGS__ }) / sizeof(json_int_t))

static void add_numbers(json_t *list, const json_int_t *numbers, size_t count)
{
	json_t *row = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(row, json_integer(numbers[i]));
	json_array_append_new(list, row);
}

char *page_attributes(const struct span *span)
{
	GString *text = g_string_new(NULL);

	array_each(const struct attr, attr, span->attrs) {
		g_autofree char *value = attr_value_text(attr);

		if (value && !attr_is_annotation(attr) && !g_str_has_prefix(attr->key, "thread.") &&
		    (strcmp(value, span->name) != 0 || !g_str_has_prefix(attr->key, "code.")))
			g_string_append_printf(text, "%s=%s\n", attr->key, value);
	}
	return g_strchomp(g_string_free(text, FALSE));
}

static json_t *encode_states(struct page_encoder *encoder, const GArray *states)
{
	const struct tracks *tracks = encoder->tracks;
	json_t *list = json_array();

	if (!states)
		return list;
	array_each(const struct lane_state, state, states)
		if (state->end > tracks->start && state->start < tracks->end)
			add_row(list, state->start - tracks->start, state->end - state->start,
				state->kind, state->activity, text_index(encoder, state->detail));
	return list;
}

static json_t *encode_track(struct page_encoder *encoder, const struct track *track)
{
	const struct tracks *tracks = encoder->tracks;
	json_t *calls = json_array();

	array_each(const struct track_call, call, track->calls) {
		g_autofree char *attributes =
			call->span == NO_INDEX
				? NULL
				: page_attributes(trace_span(tracks->trace, call->span));

		add_row(calls, call->start - tracks->start, call->end - call->start, call->row,
			text_index(encoder, call->name), call->own,
			text_index(encoder, attributes));
	}
	return json_pack("{ss ss sI so so sI}", "process", track->process, "name", track->name,
			 "tid", (json_int_t)track->tid, "states",
			 encode_states(encoder, track->states), "calls", calls, "callsLeftOut",
			 (json_int_t)track->calls_left_out);
}

static json_t *encode_steps(struct page_encoder *encoder)
{
	const struct tracks *tracks = encoder->tracks;
	json_t *list = json_array();

	array_each(const struct step, step, tracks->trace->steps) {
		const struct span *call = trace_step_call(tracks->trace, step);
		g_autofree char *object = step_object_text(step);

		add_row(list, step->start - tracks->start, step->end - step->start,
			track_of_step(tracks, step), step->activity,
			text_index(encoder, call ? call->name : NULL),
			text_index(encoder, step->function), text_index(encoder, object),
			text_index(encoder, step->stack), step->behind);
	}
	return list;
}

static json_t *encode_edges(struct page_encoder *encoder)
{
	const struct tracks *tracks = encoder->tracks;
	json_t *list = json_array();

	array_each(const struct edge, edge, tracks->trace->edges)
		add_row(list, edge->kind, edge->from_lane, edge->from_time - tracks->start,
			edge->to_lane, edge->to_time - tracks->start,
			text_index(encoder, edge->label), edge->on_path);
	return list;
}

static json_t *encode_marks(struct page_encoder *encoder)
{
	const struct tracks *tracks = encoder->tracks;
	json_t *list = json_array();

	for (guint i = 0; i < tracks->trace->spans->len; i++) {
		const struct span *span = trace_span(tracks->trace, i);

		if (!span->events)
			continue;
		array_each(const struct span_event, event, span->events) {
			uint32_t lane = trace_mark_lane(tracks->trace, span, event);

			add_row(list, event->time - tracks->start,
				lane != NO_INDEX ? lane : tracks->of_span[i],
				text_index(encoder, event->name));
		}
	}
	return list;
}

json_t *page_request(const struct trace *trace)
{
	g_autoptr(Tracks) tracks = tracks_new(trace);
	g_autoptr(GHashTable) positions =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct page_encoder encoder = { tracks, json_pack("[s]", ""), positions };
	json_t *list = json_array();

	array_each(const struct track, track, tracks->all)
		json_array_append_new(list, encode_track(&encoder, track));
	json_t *steps = encode_steps(&encoder);
	json_t *edges = encode_edges(&encoder);

	return json_pack("{sI so so so so so}", "extent", (json_int_t)(tracks->end - tracks->start),
			 "tracks", list, "steps", steps, "edges", edges, "marks",
			 encode_marks(&encoder), "strings", encoder.strings);
}

#include "exporter/views/tracks.h"

#include "base/compare.h"

static uint32_t add_track(struct tracks *tracks, uint32_t resource, const struct lane *lane)
{
	struct track track = {
		.process = trace_resource(tracks->trace, resource)->label ?: "",
		.name = lane ? lane->name ?: "" : "",
		.tid = lane ? lane->tid : 0,
		.states = lane ? lane->states : NULL,
		.calls = g_array_new(FALSE, FALSE, sizeof(struct track_call)),
		.nested = lane && lane->calls->len,
	};

	return g_array_append_val(tracks->all, track)->len - 1;
}

static void place_spans(struct tracks *tracks)
{
	const struct trace *trace = tracks->trace;
	g_autofree uint32_t *of_resource = g_new0(uint32_t, trace->resources->len); /* plus one */

	for (guint i = 0; i < trace->spans->len; i++) {
		const struct span *span = trace_span(trace, i);

		if (span->lane == NO_INDEX && !of_resource[span->resource])
			of_resource[span->resource] = add_track(tracks, span->resource, NULL) + 1;
		tracks->of_span[i] =
			span->lane != NO_INDEX ? span->lane : of_resource[span->resource] - 1;
		tracks->end = MAX(tracks->end, span->end);
	}
}

static int earliest_first(const void *a, const void *b)
{
	const struct track_call *x = a, *y = b;

	return ORDER(x->start, y->start) ?: ORDER(x->span, y->span);
}

/* Gives each span the first free row below its parent's. */
static void pack_rows(const struct tracks *tracks, struct track *track, uint32_t *row_of_span)
{
	nanos_t busy_until[TRACK_MAX_ROWS] = { 0 };

	g_array_sort(track->calls, earliest_first);
	array_each(struct track_call, call, track->calls) {
		uint32_t parent = trace_span(tracks->trace, call->span)->parent;

		if (parent != NO_INDEX && tracks->of_span[parent] == tracks->of_span[call->span])
			call->row = row_of_span[parent] + 1;
		while (call->row < TRACK_MAX_ROWS && busy_until[call->row] > call->start)
			call->row++;
		if (call->row < TRACK_MAX_ROWS)
			busy_until[call->row] = call->end;
		row_of_span[call->span] = call->row;
	}
}

/* A track whose lane recorded no calls shows its spans in their place. */
static void add_span_calls(struct tracks *tracks)
{
	const struct trace *trace = tracks->trace;
	g_autofree uint32_t *row_of_span = g_new0(uint32_t, trace->spans->len);

	for (guint i = 0; i < trace->spans->len; i++) {
		const struct span *span = trace_span(trace, i);
		struct track *track = tracks_at(tracks, tracks->of_span[i]);
		struct track_call call = { span->start, span->end, 0, i, span->name, true };

		if (!track->nested && span->role == SPAN_ROLE_CALL)
			g_array_append_val(track->calls, call);
	}
	array_each(struct track, track, tracks->all)
		if (!track->nested)
			pack_rows(tracks, track, row_of_span);
}

/* Finds the spans of lane calls, whose times were rounded to microseconds. */
static uint32_t span_of_call(const struct trace *trace, const GArray *spans, guint *next,
			     const struct lane_call *call)
{
	while (*next < spans->len &&
	       g_array_index(spans, struct track_call, *next).start < call->start - 5 * MICROSECOND)
		++*next;
	for (guint i = *next; i < MIN(spans->len, *next + TRACK_MAX_ROWS); i++) {
		const struct track_call *span = &g_array_index(spans, struct track_call, i);

		if (span->start > call->start + 5 * MICROSECOND)
			break;
		if (ABS(span->end - call->end) <= 5 * MICROSECOND &&
		    !g_strcmp0(trace_span(trace, span->span)->name, call->name))
			return span->span;
	}
	return NO_INDEX;
}

/* For each lane, its spans as struct track_call, earliest first. */
static GPtrArray *spans_by_lane(const struct trace *trace)
{
	GPtrArray *lanes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	while (lanes->len < trace->lanes->len)
		g_ptr_array_add(lanes, g_array_new(FALSE, FALSE, sizeof(struct track_call)));
	for (guint i = 0; i < trace->spans->len; i++) {
		const struct span *span = trace_span(trace, i);
		struct track_call call = { .start = span->start, .end = span->end, .span = i };

		if (span->lane != NO_INDEX)
			g_array_append_val(lanes->pdata[span->lane], call);
	}
	for (guint i = 0; i < lanes->len; i++)
		g_array_sort(lanes->pdata[i], earliest_first);
	return lanes;
}

static void add_lane_calls(struct tracks *tracks, uint32_t lane, const GArray *spans)
{
	const struct trace *trace = tracks->trace;
	guint next = 0;

	array_each(const struct lane_call, call, trace_lane(trace, lane)->calls) {
		struct track_call copy = { call->start, call->end,
					   call->depth, span_of_call(trace, spans, &next, call),
					   call->name,  call->own };

		g_array_append_val(tracks_at(tracks, lane)->calls, copy);
	}
}

static void drop_hidden_calls(const struct tracks *tracks, struct track *track)
{
	guint kept = 0;

	array_each(struct track_call, call, track->calls) {
		if (call->row >= TRACK_MAX_ROWS)
			track->calls_left_out++;
		else if (call->end >= tracks->start && call->start <= tracks->end)
			g_array_index(track->calls, struct track_call, kept++) = *call;
	}
	g_array_set_size(track->calls, kept);
}

struct tracks *tracks_new(const struct trace *trace)
{
	struct tracks *tracks = g_new0(struct tracks, 1);
	g_autoptr(GPtrArray) spans = spans_by_lane(trace);

	tracks->trace = trace;
	tracks->all = g_array_new(FALSE, FALSE, sizeof(struct track));
	tracks->of_span = g_new(uint32_t, trace->spans->len);
	tracks->start = tracks->end = trace_span(trace, 0)->start;
	array_each(const struct lane, lane, trace->lanes) {
		uint32_t index = add_track(tracks, lane->resource, lane);

		add_lane_calls(tracks, index, spans->pdata[index]);
	}
	place_spans(tracks);
	add_span_calls(tracks);
	array_each(struct track, track, tracks->all)
		drop_hidden_calls(tracks, track);
	return tracks;
}

void tracks_free(struct tracks *tracks)
{
	array_each(struct track, track, tracks->all)
		g_array_unref(track->calls);
	g_array_unref(tracks->all);
	g_free(tracks->of_span);
	g_free(tracks);
}

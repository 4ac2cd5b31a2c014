/*
 * The Trace Event format, for Perfetto. Each request is a "process" of its own, since requests
 * share threads and a viewer's rows cannot hold slices that overlap.
 */
#include <jansson.h>

#include "base/text.h"
#include "exporter/views/sinks.h"
#include "exporter/views/tracks.h"
#include "exporter/views/wording.h"
#include "summary/selection.h"

struct trace_event_sink {
	struct sink sink;
	struct selection *selection;
};

struct writer {
	FILE *file;
	nanos_t origin;
	uint64_t events, flows;
	/* Of the request being written. */
	const struct tracks *tracks;
	int pid, last_tid;
};

static void emit(struct writer *writer, int tid, json_t *event)
{
	json_object_set_new(event, "pid", json_integer(writer->pid));
	json_object_set_new(event, "tid", json_integer(tid));
	g_autofree char *text =
		json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));

	fprintf(writer->file, "%s\n%s", writer->events++ ? "," : "", text);
	json_decref(event);
}

static void emit_name(struct writer *writer, int tid, const char *what, const char *name)
{
	emit(writer, tid,
	     json_pack("{ss ss s{ss}}", "ph", "M", "name", what, "args", "name", name));
}

static int add_row(struct writer *writer, const struct track *track, const char *what)
{
	int tid = ++writer->last_tid;
	g_autofree char *name = !track       ? g_strdup(what)
				: track->tid ? g_strdup_printf("%s %s (%u) %s", track->process,
							       track->name, track->tid, what)
					     : g_strdup_printf("%s %s", track->process, what);

	emit_name(writer, tid, "thread_name", name);
	return tid;
}

static nanos_t clip(const struct writer *writer, nanos_t time)
{
	return CLAMP(time, writer->tracks->start, writer->tracks->end);
}

static double timestamp(const struct writer *writer, nanos_t time)
{
	return (double)(clip(writer, time) - writer->origin) / MICROSECOND;
}

/* Takes `args`, which may be NULL. */
static void emit_slice(struct writer *writer, int tid, const char *category, const char *name,
		       nanos_t start, nanos_t end, json_t *args)
{
	double length = (double)(clip(writer, end) - clip(writer, start)) / MICROSECOND;

	emit(writer, tid,
	     json_pack("{ss ss ss sf sf so*}", "ph", "X", "cat", category, "name", name ?: "", "ts",
		       timestamp(writer, start), "dur", MAX(length, 0), "args", args));
}

static void write_path(struct writer *writer)
{
	const struct trace *trace = writer->tracks->trace;
	int tid = add_row(writer, NULL, "critical path");

	array_each(const struct step, step, trace->steps) {
		const struct track *track =
			tracks_at(writer->tracks, track_of_step(writer->tracks, step));

		emit_slice(writer, tid, "path", activity_name(step->activity), step->start,
			   step->end,
			   json_pack("{ss ss ss ss* ss* sb}", "process", track->process, "thread",
				     track->name, "span", trace_span(trace, step->span)->name,
				     "function", step->function, "object", step->object, "behind",
				     step->behind));
	}
}

/* Returns the row's id, or 0 if there are no states. */
static int write_states(struct writer *writer, const struct track *track)
{
	if (!track->states || !track->states->len)
		return 0;
	int tid = add_row(writer, track, "state");

	array_each(const struct lane_state, state, track->states)
		if (clip(writer, state->start) < clip(writer, state->end))
			emit_slice(writer, tid, "state", lane_state_name(state->kind), state->start,
				   state->end,
				   json_pack("{ss ss*}", "activity", activity_name(state->activity),
					     "on", state->detail));
	return tid;
}

/* Returns the first row's id, or 0 if there are no calls. */
static int write_calls(struct writer *writer, const struct track *track)
{
	int tids[TRACK_MAX_ROWS] = { 0 };

	array_each(const struct track_call, call, track->calls) {
		int *tid = &tids[track->nested ? 0 : call->row];

		if (!*tid)
			*tid = add_row(writer, track, "calls");
		emit_slice(writer, *tid, call->own ? "call" : "other request", call->name,
			   call->start, call->end, NULL);
	}
	return tids[0];
}

static void write_flow(struct writer *writer, const struct edge *edge, const int *tids)
{
	const char *kind = edge_kind_name(edge->kind);
	json_int_t id = ++writer->flows;

	if (!tids[edge->from_lane] || !tids[edge->to_lane] || edge->to_time < edge->from_time ||
	    clip(writer, edge->to_time) != edge->to_time)
		return;
	/* A nanosecond early, to leave from the slice that ends there and not from the next. */
	emit(writer, tids[edge->from_lane],
	     json_pack("{ss ss ss sI sf}", "ph", "s", "cat", kind, "name", edge->label ?: kind,
		       "id", id, "ts", timestamp(writer, edge->from_time - 1)));
	emit(writer, tids[edge->to_lane],
	     json_pack("{ss ss ss ss sI sf}", "ph", "f", "bp", "e", "cat", kind, "name",
		       edge->label ?: kind, "id", id, "ts", timestamp(writer, edge->to_time)));
}

static void write_request(struct writer *writer, const struct trace *trace)
{
	g_autoptr(Tracks) tracks = tracks_new(trace);
	g_autofree int *tids = g_new0(int, tracks->all->len);
	char id[33];
	g_autofree char *name =
		g_strdup_printf("%s %s %s", function_short_name(trace_span(trace, 0)->name),
				duration_text(trace_duration(trace)), trace_id_text(trace, id));

	writer->tracks = tracks;
	writer->pid = ++writer->last_tid;
	emit_name(writer, writer->pid, "process_name", name);
	write_path(writer);
	for (guint i = 0; i < tracks->all->len; i++) {
		int states = write_states(writer, tracks_at(tracks, i));
		int calls = write_calls(writer, tracks_at(tracks, i));

		tids[i] = states ?: calls;
	}
	array_each(const struct edge, edge, trace->edges)
		write_flow(writer, edge, tids);
	writer->tracks = NULL;
}

static void trace_event_add(struct sink *sink, struct trace *trace)
{
	selection_offer(((struct trace_event_sink *)sink)->selection, trace);
}

static void trace_event_write(struct sink *sink, const struct overview *overview G_GNUC_UNUSED,
			      FILE *file)
{
	struct trace_event_sink *self = (struct trace_event_sink *)sink;
	g_autoptr(GPtrArray) traces = selection_traces(self->selection);
	struct writer writer = { .file = file, .origin = traces->len ? NEVER : 0 };

	for (guint i = 0; i < traces->len; i++)
		writer.origin =
			MIN(writer.origin, trace_span((struct trace *)traces->pdata[i], 0)->start);
	fputs("{\"traceEvents\":[", file);
	for (guint i = 0; i < traces->len; i++)
		write_request(&writer, traces->pdata[i]);
	fprintf(file,
		"\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"%" G_GINT64_FORMAT
		"\",\"requests\":%u,\"traces_kept\":%" G_GUINT64_FORMAT "}}\n",
		writer.origin, traces->len, selection_offered(self->selection));
}

static void trace_event_free(struct sink *sink)
{
	selection_free(((struct trace_event_sink *)sink)->selection);
	g_free(sink);
}

struct sink *trace_event_sink_new(FILE *file)
{
	struct trace_event_sink *self = g_new(struct trace_event_sink, 1);

	self->sink = (struct sink){ .add = trace_event_add,
				    .finish = sink_write_last,
				    .write = trace_event_write,
				    .file = file,
				    .free = trace_event_free,
				    .wants_lanes = true };
	self->selection = selection_new();
	return &self->sink;
}

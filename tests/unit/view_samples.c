#include "view_samples.h"

#define MS(n) ((n) * MILLISECOND)

static uint32_t add_span(struct trace *trace, uint32_t parent, uint32_t lane, enum span_role role,
			 const char *name, nanos_t start, nanos_t end)
{
	uint32_t index = trace_add_span(trace, parent, trace_lane(trace, lane)->resource,
					trace->spans->len + 1, name);
	struct span *span = trace_span(trace, index);

	span->lane = lane;
	span->start = SAMPLE_EPOCH + start;
	span->end = SAMPLE_EPOCH + end;
	span->role = role;
	if (role == SPAN_ROLE_CALL) {
		GArray *calls = trace_lane(trace, lane)->calls;
		struct lane_call call = { span->start, span->end, 0, span->name, true };

		array_each(struct lane_call, outer, calls)
			call.depth += outer->end > call.start;
		g_array_append_val(calls, call);
	}
	return index;
}

/* Continues the path, and the state of the span's thread, until `end`. */
static void add_step(struct trace *trace, uint32_t span, enum activity activity, nanos_t end,
		     const char *object)
{
	GArray *steps = trace->steps;
	struct step step = {
		.start = steps->len ? g_array_index(steps, struct step, steps->len - 1).end
				    : SAMPLE_EPOCH,
		.end = SAMPLE_EPOCH + end,
		.activity = activity,
		.span = span,
		.lane = trace_span(trace, span)->lane,
		.object = object,
	};
	struct lane_state state = { step.start, step.end,
				    activity == ACTIVITY_CPU ? LANE_RUNNING : LANE_BLOCKED,
				    activity, object };

	trace->cause.totals[activity] += step.end - step.start;
	g_array_append_val(steps, step);
	g_array_append_val(trace_lane(trace, step.lane)->states, state);
}

static void add_edge(struct trace *trace, enum edge_kind kind, uint32_t from, uint32_t to,
		     nanos_t time)
{
	struct edge edge = { kind, from, to, SAMPLE_EPOCH + time, SAMPLE_EPOCH + time, NULL, true };

	g_array_append_val(trace->edges, edge);
}

struct trace *sample_stall(const char *flusher)
{
	struct trace *trace = trace_new();
	uint32_t process = trace_add_resource(trace, "db_bench");
	uint32_t writer = trace_add_lane(trace, process, 11, "writer");
	uint32_t other = trace_add_lane(trace, process, 12, flusher);
	uint32_t root = add_span(trace, NO_INDEX, writer, SPAN_ROLE_CALL,
				 "rocksdb::DBImpl::WriteImpl", 0, MS(98));
	uint32_t delay = add_span(trace, root, writer, SPAN_ROLE_CALL, "DelayWrite", MS(1), MS(97));
	uint32_t wait = add_span(trace, delay, writer, SPAN_ROLE_WAIT, "wait sleep", MS(1), MS(97));
	g_autofree char *work_name = g_strconcat("work ", flusher, NULL);
	uint32_t work = add_span(trace, wait, other, SPAN_ROLE_WORK, work_name, MS(1), MS(97));
	uint32_t flush =
		add_span(trace, work, other, SPAN_ROLE_CALL, "FlushJob::Run", MS(1), MS(97));

	trace->id[0] = 0x4b;
	trace->cause.activity = ACTIVITY_SLEEP;
	add_step(trace, root, ACTIVITY_CPU, MS(1), NULL);
	add_step(trace, add_span(trace, flush, other, SPAN_ROLE_WAIT, "wait sleep", MS(1), MS(85)),
		 ACTIVITY_SLEEP, MS(85), NULL);
	add_step(trace, add_span(trace, flush, other, SPAN_ROLE_WAIT, "wait disk", MS(85), MS(93)),
		 ACTIVITY_DISK, MS(93), "/db/000042.sst");
	add_step(trace, flush, ACTIVITY_CPU, MS(97), NULL);
	add_step(trace, root, ACTIVITY_CPU, MS(98), NULL);
	add_edge(trace, EDGE_WAKE, other, writer, MS(97));
	return trace;
}

struct trace *sample_round_trip(nanos_t handling, nanos_t detour)
{
	struct trace *trace = trace_new();
	uint32_t client = trace_add_lane(trace, trace_add_resource(trace, "client"), 1, "main");
	uint32_t server = trace_add_lane(trace, trace_add_resource(trace, "server"), 2, "worker");
	nanos_t handled = MS(1) + detour + handling;
	uint32_t root =
		add_span(trace, NO_INDEX, client, SPAN_ROLE_CALL, "write", 0, handled + MS(1));

	add_step(trace, root, ACTIVITY_CPU, MS(1), NULL);
	add_edge(trace, EDGE_MESSAGE, client, server, MS(1));
	if (detour)
		add_step(trace,
			 add_span(trace, root, server, SPAN_ROLE_CALL, "journal", MS(1),
				  MS(1) + detour),
			 ACTIVITY_DISK, MS(1) + detour, NULL);
	add_step(trace,
		 add_span(trace, root, server, SPAN_ROLE_CALL, "handle", MS(1) + detour, handled),
		 ACTIVITY_CPU, handled, NULL);
	add_edge(trace, EDGE_MESSAGE, server, client, handled);
	add_step(trace, root, ACTIVITY_CPU, handled + MS(1), NULL);
	return trace;
}

struct overview *sample_overview(const char *flusher)
{
	struct overview *overview = overview_new();
	g_autofree char *place = g_strconcat(flusher, " in FlushJob::Run", NULL);
	struct place_share causes[] = {
		{ ACTIVITY_SLEEP, .place = overview_text(overview, place), .slowest = 0.85 },
		{ ACTIVITY_DISK, .place = "fdatasync /db/000042.sst", .slowest = 0.08 },
		{ ACTIVITY_RUNQUEUE, .place = "writer", .slowest = 0.04 },
		{ ACTIVITY_CPU, .place = "DBImpl::WriteImpl", .typical = 0.97, .slowest = 0.03 },
	};

	overview->description = "db_bench (4711)";
	overview->elapsed = 5 * SECOND;
	overview->probe_cost = MS(20);
	overview->counters.requests = 1000;
	overview->counters.traces_kept = 100;
	overview->p50 = 60 * MICROSECOND;
	overview->p99 = MS(97);
	overview->max = MS(98);
	g_array_append_vals(overview->causes, causes, G_N_ELEMENTS(causes));
	for (int i = 0; i < 3; i++)
		g_ptr_array_add(overview->worst, sample_stall(flusher));
	return overview;
}

void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no \"%s\" in:\n%s", part, text);
}

#include "pipeline/pipeline.h"

#include <string.h>

#include "cause/from_path.h"
#include "summary/status.h"

static void deliver(struct pipeline *pipeline, struct trace *trace)
{
	summary_offer_worst(pipeline->summary, trace);
	if (!pipeline->options.on_trace)
		return;
	findings_note_kept(pipeline->findings, trace);
	pipeline->options.on_trace(trace, pipeline->options.context);
}

/* Whatever is kept, what is called typical comes from a sample of all requests. */
static bool is_sampled(struct pipeline *pipeline, const char *name)
{
	return pipeline->routes && routes_offer(pipeline->routes, name);
}

static void build_trace(struct pipeline *pipeline, struct request *request, bool wanted,
			bool sampled)
{
	struct span_options spans = pipeline->options.spans;

	spans.lanes &= wanted;
	spans.edges = sampled;
	path_find(pipeline->path, pipeline->model, request);

	g_autoptr(Trace) trace = trace_from_path(pipeline->path, pipeline->model, &spans);

	if (sampled)
		routes_add(pipeline->routes, trace);
	if (wanted)
		deliver(pipeline, trace);
}

static void request_decided(void *candidate, bool kept, void *context)
{
	struct pipeline *pipeline = context;
	struct request *request = candidate;
	bool sampled = is_sampled(pipeline, request->root.name);
	bool wanted = kept && (pipeline->options.on_trace ||
			       summary_wants_worst(pipeline->summary, request_duration(request)));

	pipeline->traces_kept += kept;
	/* A trace is dear, and the summary alone needs only the slowest few of each second. */
	if (wanted && !sampled && !pipeline->options.on_trace) {
		keeper_offer(pipeline->worst_keeper, request, request_duration(request), 0);
		return;
	}
	if (wanted || sampled)
		build_trace(pipeline, request, wanted, sampled);
	model_release(pipeline->model, request);
}

static void worst_decided(void *request, bool is_among_slowest, void *context)
{
	struct pipeline *pipeline = context;

	if (is_among_slowest && summary_wants_worst(pipeline->summary, request_duration(request)))
		build_trace(pipeline, request, true, false);
	model_release(pipeline->model, request);
}

static void trace_decided(void *candidate, bool kept, void *context)
{
	struct pipeline *pipeline = context;
	g_autoptr(Trace) trace = candidate;

	pipeline->traces_kept += kept;
	if (is_sampled(pipeline, trace_span(trace, 0)->name))
		routes_add(pipeline->routes, trace);
	if (kept)
		deliver(pipeline, trace);
}

static bool is_count_reached(const struct pipeline *pipeline, uint64_t requests)
{
	return pipeline->options.count && requests >= pipeline->options.count;
}

static void on_request(struct request *outermost, void *context)
{
	struct pipeline *pipeline = context;
	struct cause cause;

	if (is_count_reached(pipeline, pipeline->requests_in_scope))
		return;
	path_sketch(pipeline->path, pipeline->model, outermost);
	cause_from_path(&cause, pipeline->path);
	if (!findings_add_path(pipeline->findings, outermost, pipeline->path, &cause))
		return;
	pipeline->requests_in_scope++;
	summary_add_path(pipeline->summary, &cause, pipeline->path);
	graphs_add_request(pipeline->graphs, pipeline->model, outermost);
	model_hold(outermost);
	keeper_offer(pipeline->request_keeper, outermost, findings_least_duration(outermost),
		     outermost->trace_id[1]);
}

static void on_tick(nanos_t now, bool last, void *context)
{
	struct pipeline *pipeline = context;

	owner_check(&pipeline->owner);
	summary_settle(pipeline->summary);
	findings_settle(pipeline->findings);
	keeper_advance(pipeline->request_keeper, last ? NEVER : now - pipeline->model->started);
	keeper_advance(pipeline->worst_keeper, last ? NEVER : now - pipeline->model->started);
	model_pin(pipeline->model, graphs_tick(pipeline->graphs, pipeline->model, last));
}

struct pipeline *pipeline_new(const struct pipeline_options *options)
{
	struct pipeline *pipeline = g_new0(struct pipeline, 1);

	pipeline->options = *options;
	pipeline->model = model_new(&(struct model_options){
		.unfinished_after = options->unfinished_after,
		.on_request = on_request,
		.on_tick = on_tick,
		.context = pipeline,
	});
	pipeline->summary = summary_new();
	pipeline->findings = findings_new(&pipeline->options, pipeline->model);
	pipeline->request_keeper = keeper_new(&options->keep, request_decided, pipeline);
	pipeline->trace_keeper = keeper_new(&options->keep, trace_decided, pipeline);
	pipeline->graphs = graphs_new(&pipeline->options);
	pipeline->routes = options->wants_routes ? routes_new() : NULL;
	pipeline->worst_keeper = keeper_new(&(struct keep_options){ .max_rate = MAX_WORST },
					    worst_decided, pipeline);
	pipeline->path = path_new();
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	g_clear_pointer(&pipeline->routes, routes_free);
	keeper_free(pipeline->request_keeper);
	keeper_free(pipeline->worst_keeper);
	keeper_free(pipeline->trace_keeper);
	graphs_free(pipeline->graphs);
	path_free(pipeline->path);
	summary_free(pipeline->summary);
	findings_free(pipeline->findings);
	model_free(pipeline->model);
	g_free(pipeline);
}

/* Whether a request is in scope is known only a little after it has closed. */
bool pipeline_has_enough(const struct pipeline *pipeline)
{
	return is_count_reached(pipeline, pipeline->requests_in_scope) ||
	       (!scope_is_narrow(&pipeline->options.scope) &&
		is_count_reached(pipeline, pipeline->model->requests_closed));
}

static void pass_on(struct pipeline *pipeline, const struct event *event)
{
	if (pipeline->options.on_event)
		pipeline->options.on_event(event, pipeline->options.context);
	model_add(pipeline->model, event);
}

void pipeline_add_event(const struct event *event, void *context)
{
	struct pipeline *pipeline = context;

	if (!pipeline_has_enough(pipeline)) {
		pass_on(pipeline, event);
		return;
	}
	/* The stream is cut here, also in the recording, but for the last stacks and counters. */
	if (pipeline->saw_last_tick || (event->type != EVENT_STACK && event->type != EVENT_SAMPLE &&
					event->type != EVENT_TICK))
		return;
	struct event last = *event;

	last.time = pipeline->model->now;
	if (last.type == EVENT_TICK) {
		last.tick.wall_time -= event->time - last.time;
		pipeline->saw_last_tick = true;
	}
	pass_on(pipeline, &last);
}

void pipeline_add_trace(struct pipeline *pipeline, struct trace *trace)
{
	uint64_t id_low;

	if (pipeline_has_enough(pipeline) || !findings_add_trace(pipeline->findings, trace))
		return;
	memcpy(&id_low, trace->id + sizeof(id_low), sizeof(id_low));
	pipeline->requests_in_scope++;
	summary_add_trace(pipeline->summary, trace);
	keeper_advance(pipeline->trace_keeper, trace_span(trace, 0)->start);
	keeper_offer(pipeline->trace_keeper, trace_ref(trace), trace_duration(trace),
		     GUINT64_FROM_BE(id_low));
}

static void add_totals(const struct pipeline *pipeline, struct overview *overview)
{
	summary_report(pipeline->summary, overview);
	overview->counters.traces_kept = pipeline->traces_kept;
	if (pipeline->description)
		overview->description = overview_text(overview, pipeline->description);
}

static void lend_routes(const struct pipeline *pipeline, struct overview *overview)
{
	if (!pipeline->routes)
		return;
	routes_free(overview->routes);
	overview->routes = routes_ref(pipeline->routes);
}

struct overview *pipeline_overview(struct pipeline *pipeline, bool for_files)
{
	struct overview *overview = overview_new();

	owner_check(&pipeline->owner);
	status_report(pipeline->model, overview);
	add_totals(pipeline, overview);
	graphs_report(pipeline->graphs, overview, !for_files);
	findings_report(pipeline->findings, overview, true);
	if (for_files)
		lend_routes(pipeline, overview);
	return overview;
}

struct overview *pipeline_finish(struct pipeline *pipeline)
{
	struct overview *overview = overview_new();

	/* First, while the stuck requests are still open. */
	model_settle(pipeline->model);
	status_report(pipeline->model, overview);
	model_finish(pipeline->model);
	keeper_advance(pipeline->trace_keeper, NEVER);
	add_totals(pipeline, overview);
	graphs_report(pipeline->graphs, overview, false);
	findings_report(pipeline->findings, overview, false);
	findings_tell_of_absent_names(pipeline->findings);
	lend_routes(pipeline, overview);
	return overview;
}

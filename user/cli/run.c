#include "cli/run.h"

#include "cli/formats.h"
#include "cli/messages.h"
#include "exporter/graph_file.h"

static void on_event(const struct event *event, void *run)
{
	outputs_add_event(((struct run *)run)->outputs, event);
}

static void on_trace(struct trace *trace, void *run)
{
	outputs_add_trace(((struct run *)run)->outputs, trace);
}

static void on_graph(const struct activity_graph *graph, void *run)
{
	array_each(struct graph_file, file, ((struct run *)run)->graph_files)
		graph_file_write(file, graph);
}

struct run *run_new(const struct options *options, struct outputs *outputs)
{
	struct run *run = g_new(struct run, 1);
	g_autoptr(GPtrArray) streams = outputs_graph_streams(outputs);

	*run = (struct run){ options, outputs, NULL,
			     .graph_files = g_array_new(FALSE, FALSE, sizeof(struct graph_file)) };
	for (guint i = 0; i < streams->len; i++)
		g_array_append_vals(run->graph_files,
				    &(struct graph_file){ .file = streams->pdata[i] }, 1);
	run->pipeline = pipeline_new(&(struct pipeline_options){
		.live = options->live,
		.keep = options->keep,
		.scope = options->scope,
		.by = options->by,
		.spans = { options->spans.min_wait, options->spans.remote_parents,
			   .lanes = outputs_want_lanes(outputs) },
		.unfinished_after = options->unfinished_after,
		.count = options->count,
		.window = options->window,
		.gap_threshold = options->gap_threshold,
		.wants_routes = options->comparing || format_is_asked_for(options, "svg") ||
				format_is_asked_for(options, "html"),
		.on_event = outputs_want_events(outputs) ? on_event : NULL,
		.on_trace = outputs_want_traces(outputs) ? on_trace : NULL,
		.on_graph = streams->len ? on_graph : NULL,
		.context = run,
		.notice = notice,
	});
	return run;
}

void run_free(struct run *run)
{
	pipeline_free(run->pipeline);
	g_array_unref(run->graph_files);
	g_free(run);
}

struct overview *run_overview(const struct run *run, enum overview_kind kind)
{
	struct overview *overview =
		kind == OVERVIEW_FINAL
			? pipeline_finish(run->pipeline)
			: pipeline_overview(run->pipeline, kind == OVERVIEW_FOR_FILES);

	outputs_count(run->outputs, &overview->counters);
	return overview;
}

/* waitspan report: the same analysis as `trace`, from files. */
#include "cli/commands.h"
#include "cli/compare.h"
#include "cli/messages.h"
#include "cli/report_imports.h"
#include "cli/results.h"
#include "import/spark.h"
#include "record/merge.h"
#include "record/recording.h"

static bool is_done(const struct run *run)
{
	const struct model *model = run->pipeline->model;

	return run->pipeline->saw_last_tick ||
	       model->now - model->started >= (run->options->duration ?: NEVER);
}

static bool replay(struct recording *recording, const char *path, struct run *run, GError **error)
{
	const struct event *event;

	while ((event = recording_next(recording, error))) {
		pipeline_add_event(event, run->pipeline);
		if (is_done(run))
			return true;
	}
	if (!*error && recording_was_cut(recording))
		noticef("%s is cut short; this is all that it holds", path);
	return !*error;
}

static bool read_one(const char *path, struct run *run, GError **error)
{
	if (is_import(path))
		return read_imported_traces(path, run, error);

	g_autoptr(Recording) recording = recording_open(path, error);

	return recording && replay(recording, path, run, error);
}

static void add_merged_event(const struct event *event, void *context)
{
	struct run *run = context;

	if (!is_done(run))
		pipeline_add_event(event, run->pipeline);
}

static bool report_merged(const struct options *options, char **files, GError **error)
{
	size_t count = g_strv_length(files);

	if (!recordings_can_merge(files, count, error))
		return false;

	g_autoptr(Outputs) outputs = outputs_open(options, files, error);

	if (outputs && outputs_want_events(outputs))
		return fail_usage(error,
				  "a recording holds one tracer's events, not a merge of several\n"
				  "  keep the files, and give them to report together");
	if (!outputs || !outputs_begin(outputs, error))
		return false;

	g_autoptr(Run) run = run_new(options, outputs);

	recordings_merge(files, count, add_merged_event, run, notice, error);
	return results_deliver(run, error);
}

bool report_command(int argc, char **argv, GError **error)
{
	g_auto(Options) options = { .live = false };
	g_auto(GStrv) files = NULL;
	g_autofree char *cores = NULL;
	gboolean compare = FALSE;
	const GOptionEntry own[] = {
		FLAG_OPTION("compare", 0, &compare,
			    "Compare two runs' typical paths, step by step"),
		TEXT_OPTION("request", 0, &options.scope.request, "ID",
			    "One request in full, by its trace id or the daemon's own"),
		TEXT_OPTION("executor-cores", 0, &cores, "N",
			    "The cores of executors that a Spark log doesn't announce"),
		LIST_OPTION(G_OPTION_REMAINING, 0, &files, "FILE...", NULL),
		{ 0 },
	};

	if (!options_parse(&options, NULL, own, &argc, &argv, error) ||
	    !parse_count("--executor-cores", cores, 1, MAX_EXECUTOR_CORES, &options.executor_cores,
			 error))
		return false;
	if (!files)
		return fail_usage(
			error,
			"report needs a file\n  make one with: waitspan trace -p PID -o run.wspan");
	if (compare)
		return compare_runs(&options, files, read_one, error);
	if (is_import(files[0]))
		return report_imports(&options, files, error);
	if (files[1])
		return report_merged(&options, files, error);

	g_autoptr(Recording) recording = recording_open(files[0], error);
	g_autoptr(Outputs) outputs = recording ? outputs_open(&options, files, error) : NULL;

	if (!outputs || !outputs_begin(outputs, error))
		return false;

	g_autoptr(Run) run = run_new(&options, outputs);

	/* What came before any damage is still reported. */
	replay(recording, files[0], run, error);
	return results_deliver(run, error);
}

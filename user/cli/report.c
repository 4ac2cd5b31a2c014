/* waitspan report: the same analysis as `trace`, from files. */
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/results.h"
#include "record/recording.h"

static bool replay(struct recording *recording, const char *path, struct pipeline *pipeline,
		   GError **error)
{
	const struct model *model = pipeline->model;
	nanos_t duration = pipeline->options->duration ?: NEVER;
	const struct event *event;

	while ((event = recording_next(recording, error))) {
		pipeline_add_event(event, pipeline);
		if (pipeline->saw_last_tick || model->now - model->started >= duration)
			return true;
	}
	if (!*error && recording_was_cut(recording))
		noticef("%s is cut short; this is all that it holds", path);
	return !*error;
}

bool report_command(int argc, char **argv, GError **error)
{
	g_auto(Options) options = { .live = false };
	g_auto(GStrv) files = NULL;
	const GOptionEntry own[] = {
		LIST_OPTION(G_OPTION_REMAINING, 0, &files, "FILE...", NULL),
		{ 0 },
	};

	if (!options_parse(&options, NULL, own, &argc, &argv, error))
		return false;
	if (!files || files[1])
		return fail_usage(
			error,
			"report needs a file\n  make one with: waitspan trace -p PID -o run.wspan");

	g_autoptr(Recording) recording = recording_open(files[0], error);
	g_autoptr(Outputs) outputs = recording ? outputs_open(&options, files, error) : NULL;

	if (!outputs || !outputs_begin(outputs, error))
		return false;

	g_autoptr(Pipeline) pipeline = pipeline_new(&options, outputs);

	/* What came before any damage is still reported. */
	replay(recording, files[0], pipeline, error);
	return results_deliver(pipeline, error);
}

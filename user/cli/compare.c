#include "cli/compare.h"

#include "cli/formats.h"
#include "cli/live.h"
#include "cli/messages.h"
#include "exporter/views/comparison_text.h"
#include "exporter/views/diagram.h"
#include "exporter/views/sinks.h"

static bool check_usage(const struct options *options, char **files, GError **error)
{
	if (g_strv_length(files) != 2)
		return fail_usage(error,
				  "--compare needs two files\n"
				  "  as in: waitspan report --compare before.wspan after.wspan");
	if (options->stats)
		return fail_usage(error, "--compare keeps no counters\n"
					 "  report each file by itself for --stats");
	if (otlp_endpoint(options->otlp))
		notice("warning: --compare sends no traces to the OTLP endpoint");
	for (char **output = options->outputs; output && *output; output++) {
		const char *path;
		const struct format *format = format_of(*output, &path, error);

		if (!format)
			return false;
		if (format->sink != diagram_sink_new)
			return fail_usage(error,
					  "--compare cannot write \"%s\"\n"
					  "  it draws a diagram: -o change.svg",
					  *output);
	}
	return true;
}

static struct overview *read_run(const struct options *options, const char *path,
				 read_input_fn *read_input, GError **error)
{
	struct options quiet = *options;

	quiet.outputs = NULL;
	quiet.comparing = true;
	g_autoptr(Outputs) outputs = outputs_open(&quiet, NULL, error);
	g_autoptr(Run) run = run_new(&quiet, outputs);
	bool read = read_input(path, run, error);
	g_autoptr(Overview) overview = run_overview(run, OVERVIEW_FINAL);

	if (read && !overview->counters.requests)
		read = fail(error, "%s has no requests to compare\n  see: waitspan report %s", path,
			    path);
	if (read && overview->counters.incomplete)
		noticef("warning: %" G_GUINT64_FORMAT " requests in %s lost events",
			overview->counters.incomplete, path);
	return read ? g_steal_pointer(&overview) : NULL;
}

static bool deliver(const struct options *options, struct outputs *outputs,
		    const struct comparison *comparison, GError **error)
{
	FILE *to = outputs_use_stdout(outputs) ? stderr : stdout;
	struct screen_options screen = screen_options_for(to, options);
	g_autofree char *svg = diagram_comparison_svg(comparison);
	g_autofree char *text =
		options->json ? comparison_json(comparison) : comparison_text(comparison, &screen);

	fputs(text, to);
	return outputs_write_instead(outputs, svg, error);
}

bool compare_runs(const struct options *options, char **files, read_input_fn *read_input,
		  GError **error)
{
	if (!check_usage(options, files, error))
		return false;
	g_autoptr(Outputs) outputs = outputs_open(options, files, error);
	g_autoptr(Overview) first = outputs ? read_run(options, files[0], read_input, error) : NULL;
	g_autoptr(Overview) second = first ? read_run(options, files[1], read_input, error) : NULL;

	if (!second)
		return false;
	g_autoptr(Route) a = routes_typical(first->routes, NULL);
	g_autoptr(Route) b = routes_typical(second->routes, a->name);
	g_autoptr(Comparison) comparison = comparison_new(files[0], a, files[1], b);

	return deliver(options, outputs, comparison, error);
}

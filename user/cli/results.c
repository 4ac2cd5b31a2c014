#include "cli/results.h"

#include <inttypes.h>

#include "capture/capture.h"
#include "cli/live.h"
#include "cli/messages.h"
#include "exporter/views/summary_json.h"

#define MAX_SILENT_NAMED 5

/* A function's clones, and its copies in several processes, count together. */
static json_t *count_hits(const struct model *model)
{
	json_t *hits = json_object();

	for (uint32_t i = 0; i < model->sources->len; i++) {
		const struct source *source = model->sources->pdata[i];

		for (uint32_t id = 0; id < source->probes->len; id++) {
			const struct known_probe *known = source->probes->pdata[id];

			if (!known)
				continue;
			g_autofree char *name = g_utf8_make_valid(known->probe.name, -1);
			json_int_t before = json_integer_value(json_object_get(hits, name));

			json_object_set_new(hits, name, json_integer(before + known->hits));
		}
	}
	return hits;
}

static void warn_of_silent_probes(json_t *hits, const struct capture *capture)
{
	g_autoptr(GString) names = g_string_new(NULL);
	unsigned silent = 0;
	const char *name;
	json_t *count;

	json_object_foreach(hits, name, count)
		if (!json_integer_value(count) &&
		    !(capture && capture_cannot_reach(capture, name)) &&
		    ++silent <= MAX_SILENT_NAMED)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
	if (silent > MAX_SILENT_NAMED)
		g_string_append_printf(names, " and %u more", silent - MAX_SILENT_NAMED);
	if (silent)
		noticef("warning: never fired: %s\n"
			"  not called meanwhile, or only where inlined; if it was, probe its "
			"caller",
			names->str);
}

static bool write_stats(struct outputs *outputs, const struct counters *counters, json_t *hits,
			GError **error)
{
	json_t *stats = counters_object(counters);

	json_object_set(stats, "probes", hits);

	g_autofree char *text = json_document(stats);

	return outputs_write_stats(outputs, text, error);
}

static void print_summary(const struct run *run, const struct overview *overview)
{
	FILE *to = outputs_use_stdout(run->outputs) ? stderr : stdout;
	struct screen_options screen = screen_options_for(to, run->options);
	g_autofree char *text =
		run->options->json ? summary_json(overview) : screen_render(overview, &screen);

	fputs(text, to);
	fflush(to);
}

struct overview *results_write(struct run *run, GError **error)
{
	struct overview *overview = run_overview(run, OVERVIEW_FINAL);

	outputs_finish(run->outputs, overview, error);
	return overview;
}

void results_so_far(struct run *run)
{
	g_autoptr(Overview) overview = run_overview(run, OVERVIEW_FOR_FILES);

	outputs_write_so_far(run->outputs, overview);
	print_summary(run, overview);
}

bool results_deliver(struct run *run, GError **error)
{
	g_autoptr(Overview) overview = results_write(run, error);

	return results_print(run, overview, error);
}

bool results_print(struct run *run, const struct overview *overview, GError **error)
{
	json_auto_t *hits = count_hits(run->pipeline->model);
	GError *failure = NULL;

	/* A built-in profile probes rare stalls, whose silence is good news. */
	if (run->options->live && (run->options->own_probes || !overview->counters.requests))
		warn_of_silent_probes(hits, run->capture);
	if (overview->counters.bad_reads)
		noticef("warning: values missing because of a bad pointer: %" PRIu64,
			overview->counters.bad_reads);
	if (overview->counters.outages_dropped)
		noticef("warning: too many stops and exits to list; the shortest are left out: "
			"%" PRIu64,
			overview->counters.outages_dropped);
	if (run->options->scope.request && !overview->counters.requests && !*error)
		return fail(error,
			    "no request has the id \"%s\"\n  give a trace id, or the daemon's own, "
			    "as the summary or the page shows it",
			    run->options->scope.request);
	print_summary(run, overview);
	write_stats(run->outputs, &overview->counters, hits, &failure);
	gather_error(error, failure);
	return !*error;
}

#include "exporter/views/screen.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "exporter/views/outline.h"
#include "exporter/views/screen_parts.h"
#include "exporter/views/wording.h"

/* How many rows each part may have. A screen takes the first of these that fits. */
static const struct allowance {
	unsigned causes, outline, worst, stuck, blocked, groups;
	bool spaced;
} allowances[] = {
	{ 6, 8, 4, 4, 10, 4, true }, { 5, 6, 2, 3, 6, 3, true },  { 4, 5, 2, 2, 4, 2, false },
	{ 3, 4, 0, 1, 3, 2, false }, { 2, 2, 0, 1, 1, 1, false }, { 1, 1, 0, 1, 0, 0, false },
};

static void render_headline(const struct overview *overview, bool live, struct lines *lines)
{
	uint64_t requests = overview->counters.requests;

	if (live) {
		lines_add(lines, STYLE_DIM, "waitspan, %s: %s", duration_text(overview->elapsed),
			  overview->description);
		lines_end(lines);
	}
	if (!requests) {
		lines_add(lines, STYLE_BOLD, live ? "no requests yet" : "no requests");
		lines_end(lines);
		return;
	}
	/* What was counted is stalls and guesses, whose rate and percentiles mean nothing. */
	if (overview->counters.multiplexed_connections) {
		lines_add(lines, STYLE_BOLD, "no latencies");
		lines_end(lines);
		return;
	}
	lines_add(lines, STYLE_BOLD, "%s request%s", count_text(requests), plural(requests));
	if (overview->elapsed > 0) {
		double rate = (double)requests * SECOND / overview->elapsed;

		if (rate < 10)
			lines_add_item(lines, STYLE_PLAIN, "   ", "%.2g/s", rate);
		else
			lines_add_item(lines, STYLE_PLAIN, "   ", "%s/s",
				       count_text(llround(rate)));
	}
	lines_add_item(lines, STYLE_PLAIN, "   ", "p50 %s", duration_text(overview->p50));
	lines_add_item(lines, STYLE_PLAIN, "   ", "p99 %s", duration_text(overview->p99));
	lines_add_item(lines, STYLE_PLAIN, "   ", "max %s", duration_text(overview->max));
	lines_end(lines);
}

static void render_multiplexing(const struct overview *overview, struct lines *lines)
{
	uint64_t connections = overview->counters.multiplexed_connections;

	if (!connections)
		return;
	lines_add(lines, STYLE_ALERT, "%s multiplexed connection%s: reads and writes don't pair",
		  count_text(connections), plural(connections));
	lines_add_item(lines, STYLE_PLAIN, ", ", "so requests are guesses");
	lines_add_item(lines, STYLE_PLAIN, ", ", "and stalls are shown in their place");
	lines_end(lines);
}

/* The link goes on this line, else on the next; a live screen with no room gives the id alone. */
static void end_with_link(const struct trace *trace, const struct screen_options *options,
			  struct lines *lines)
{
	char id[33];
	g_autofree char *link =
		g_strconcat(options->link_base ?: "", trace_id_text(trace, id), NULL);

	if (!options->link_base) {
		lines_end(lines);
	} else if (text_columns(link) <= lines->width || options->live) {
		lines_add_item(lines, STYLE_DIM, "   ", "%s",
			       text_columns(link) <= lines->width ? link : id);
		lines_end(lines);
	} else {
		lines_end(lines);
		g_ptr_array_add(lines->done, text_printable(link));
	}
}

static void render_request(const struct trace *trace, struct lines *lines)
{
	g_autofree char *name = text_fit(function_short_name(trace_span(trace, 0)->name),
					 MAX(lines_room(lines) / 2, 12));

	lines_add(lines, STYLE_BOLD, "%s", name);
	lines_add(lines, STYLE_PLAIN, " %s", duration_text(trace_duration(trace)));
	if (trace->cause.unfinished)
		lines_add(lines, STYLE_ALERT, " (unfinished)");
	if (trace->cause.incomplete)
		lines_add(lines, STYLE_ALERT, " (incomplete)");
}

static void render_worst(const struct overview *overview, const struct screen_options *options,
			 const struct allowance *allowance, struct lines *lines)
{
	for (guint i = 0; i < MIN(overview->worst->len, allowance->worst + 1); i++) {
		const struct trace *trace = overview->worst->pdata[i];

		lines_add(lines, STYLE_PLAIN, "%s",
			  !i       ? "slowest: "
			  : i == 1 ? "then: "
				   : "      ");
		render_request(trace, lines);
		if (i)
			lines_add(lines, STYLE_PLAIN, ", %s", activity_name(trace->cause.activity));
		end_with_link(trace, options, lines);
		if (!i) {
			g_autoptr(Outline) outline = outline_new(trace);

			outline_render(outline, lines, allowance->outline);
		}
	}
}

/* How far to trust the rest. Two losses are always stated, so that their absence is too. */
static void render_trust(const struct overview *overview, struct lines *lines)
{
	const struct counters *counters = &overview->counters;
	g_autofree char *name = text_fit(function_short_name(overview->lost_request ?: ""), 24);
	g_autofree char *lost = g_strdup_printf("lost (no end seen for %s)", name);
	const struct {
		uint64_t count;
		const char *noun, *fate;
		bool always;
	} losses[] = {
		{ counters->events_lost, "event", "lost", true },
		{ counters->spans_dropped, "span", "dropped", true },
		{ counters->incomplete, "request", "incomplete", false },
		{ counters->unfinished, "request", "unfinished", false },
		{ counters->requests_dropped, "request", "dropped", false },
		{ counters->requests_lost, "request", lost, false },
		{ counters->stacks_lost, "stack", "lost", false },
		{ counters->bad_reads, "value", "unreadable", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
		if (losses[i].count || losses[i].always)
			lines_add_item(lines, losses[i].count ? STYLE_ALERT : STYLE_DIM, ", ",
				       "%s %s%s %s", count_text(losses[i].count), losses[i].noun,
				       plural(losses[i].count), losses[i].fate);
	if (counters->long_polls)
		lines_add_item(lines, STYLE_DIM, ", ", "%s long poll%s apart",
			       count_text(counters->long_polls), plural(counters->long_polls));
	if (counters->background_requests)
		lines_add_item(lines, STYLE_DIM, ", ", "%s background request%s apart",
			       count_text(counters->background_requests),
			       plural(counters->background_requests));
	if (counters->requests)
		lines_add_item(lines, STYLE_DIM, ", ", "kept %s of %s trace%s",
			       count_text(counters->traces_kept), count_text(counters->requests),
			       plural(counters->requests));
	if (overview->coverage < 0.995)
		lines_add_item(lines, STYLE_ALERT, ", ", "calls probed %.0f%% of the time",
			       100 * overview->coverage);
	if (overview->probe_cost > 0 && overview->elapsed > 0) {
		double percent = 100.0 * overview->probe_cost / overview->elapsed;

		lines_add_item(lines, STYLE_DIM, ", ", "probes cost %s %.1f%% of one CPU",
			       percent < 0.1 ? "under" : "about", MAX(percent, 0.1));
	}
	lines_end(lines);
}

static void part_ends(const struct allowance *allowance, struct lines *lines)
{
	if (allowance->spaced && *(char *)lines->done->pdata[lines->done->len - 1])
		lines_end(lines);
}

static void render_body(const struct overview *overview, const struct screen_options *options,
			const struct allowance *allowance, struct lines *lines)
{
	/* Every daemon has idle threads: they matter only when work is not getting done. */
	bool stalled = !overview->counters.requests || overview->stuck->len;

	render_headline(overview, options->live, lines);
	render_multiplexing(overview, lines);
	part_ends(allowance, lines);
	render_troubles(overview, allowance->stuck, lines);
	render_stuck(overview, allowance->stuck, lines);
	if (stalled)
		render_blocked(overview, allowance->blocked, lines);
	part_ends(allowance, lines);
	/* Its shares include the requests that were guessed before the multiplexing showed. */
	if (!overview->counters.multiplexed_connections)
		render_causes(overview, allowance->causes, lines);
	part_ends(allowance, lines);
	render_worst(overview, options, allowance, lines);
	part_ends(allowance, lines);
	render_participation(overview, options->live, allowance->groups, lines);
	part_ends(allowance, lines);
}

char *screen_render(const struct overview *overview, const struct screen_options *options)
{
	g_autoptr(Lines) trust = lines_new(options->width, options->colour);
	g_autoptr(Lines) body = NULL;
	unsigned height = options->height ?: G_MAXUINT;
	GString *out = g_string_new(NULL);

	render_trust(overview, trust);
	unsigned trust_rows = MIN(trust->done->len, height / 2);

	for (size_t i = 0; i < G_N_ELEMENTS(allowances); i++) {
		g_clear_pointer(&body, lines_free);
		body = lines_new(options->width, options->colour);
		render_body(overview, options, &allowances[i], body);
		if (body->done->len <= height - trust_rows)
			break;
	}
	for (guint i = 0; i < MIN(body->done->len, height - trust_rows); i++)
		g_string_append_printf(out, "%s\n", (char *)body->done->pdata[i]);
	for (guint i = 0; i < trust_rows; i++)
		g_string_append_printf(out, "%s\n", (char *)trust->done->pdata[i]);
	return g_string_free(out, FALSE);
}

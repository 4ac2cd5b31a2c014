#include "exporter/views/screen.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "exporter/views/outline.h"
#include "exporter/views/screen_incidents.h"
#include "exporter/views/screen_parts.h"
#include "exporter/views/wording.h"

/* How many rows each part may have. A screen takes the first of these that fits. */
static const struct allowance {
	unsigned incidents, detailed, causes, outline, values, troubles, blocked, groups;
	bool spaced;
} allowances[] = {
	{ 10, 5, 5, 8, 20, 4, 10, 4, true }, { 6, 3, 4, 4, 8, 3, 5, 3, true },
	{ 5, 2, 4, 3, 5, 2, 3, 2, false },   { 4, 1, 3, 2, 4, 1, 2, 2, false },
	{ 3, 0, 2, 2, 2, 1, 1, 1, false },   { 1, 0, 1, 1, 1, 1, 0, 0, false },
};

#define FULL_OUTLINE 60

static void render_headline(const struct overview *overview, bool live, struct lines *lines)
{
	uint64_t requests = overview->counters.requests;

	if (live) {
		lines_add(lines, STYLE_DIM, "waitspan, %s: %s", duration_text(overview->elapsed),
			  overview->description);
		lines_end(lines);
	}
	if (!live && overview->start) {
		g_autoptr(GDateTime) date = local_time(overview->start);
		g_autofree char *when = g_date_time_format(date, "%F %T %Z");

		lines_add(lines, STYLE_DIM, "%s%s%s", overview->host ?: "",
			  overview->host ? ", " : "", when);
		if (overview->elapsed)
			lines_add(lines, STYLE_DIM, ", for %s", duration_text(overview->elapsed));
		if (overview->head_start)
			lines_add_item(lines, STYLE_DIM, "; ", "the first %s or more not traced",
				       duration_text(overview->head_start));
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
	render_sparkline(overview, lines);
	lines_end(lines);
}

static void render_multiplexing(const struct overview *overview, struct lines *lines)
{
	uint64_t connections = overview->counters.multiplexed_connections;

	if (!connections)
		return;
	lines_add(lines, STYLE_ALERT, "%s multiplexed connection%s: requests overlap",
		  count_text(connections), plural(connections));
	lines_add_item(lines, STYLE_PLAIN, ", ", "so they are guesses");
	lines_add_item(lines, STYLE_PLAIN, ", ", "and stalls are shown in their place");
	lines_end(lines);
}

static void render_slowest(const struct trace *trace, const struct screen_options *options,
			   unsigned outline_rows, struct lines *lines)
{
	g_autoptr(Outline) outline = outline_new(trace);
	g_autofree char *text = g_strdup_printf(
		"%s%s %s%s%s", options->in_full ? "" : "slowest: ", request_title(trace),
		duration_text(trace_duration(trace)),
		trace->cause.unfinished ? " (unfinished)" : "",
		trace->cause.incomplete ? " (incomplete)" : "");

	lines_add_words(lines, STYLE_BOLD, text, 2, options->in_full ? FULL_OUTLINE : 2);
	if (options->link_base || options->in_full)
		end_with_link(trace, options, 2, lines);
	else
		lines_end(lines);
	if (trace->summary && outline_rows > 3) {
		lines_add(lines, STYLE_PLAIN, "  ");
		lines_add_wrapped(lines, STYLE_PLAIN, trace->summary, 2, outline_rows / 2);
	}
	outline_render(outline, lines, outline_rows);
}

static void render_typical(const struct overview *overview, struct lines *lines)
{
	double shares[N_ACTIVITIES] = { 0 };

	array_each(const struct place_share, cause, overview->causes)
		shares[cause->activity] += cause->typical;

	g_autofree char *text = shares_text(shares, 3);

	if (*text) {
		lines_add(lines, STYLE_PLAIN, "a typical request, %s: %s",
			  duration_text(overview->p50), text);
		lines_end(lines);
	}
	if (overview->p99_without) {
		lines_add(lines, STYLE_PLAIN, "without these incidents, p99 would at best be %s",
			  duration_text(overview->p99_without));
		lines_end(lines);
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
	if (overview->cost > 0 && overview->elapsed > 0) {
		lines_add_item(lines, STYLE_DIM, ", ",
			       "cost about %.1f%% of one CPU, the tracer included",
			       MAX(100.0 * overview->cost / overview->elapsed, 0.1));
	} else if (overview->probe_cost > 0 && overview->elapsed > 0) {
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
	const struct incident *first = (void *)overview->incidents->data;
	bool has_incidents = overview->incidents->len,
	     is_guess = overview->counters.multiplexed_connections;

	render_headline(overview, options->live, lines);
	render_multiplexing(overview, lines);
	part_ends(allowance, lines);
	render_incidents(overview, options, allowance->incidents, allowance->detailed,
			 allowance->outline > 3 ? 3 : 0, lines);
	render_troubles(overview, allowance->troubles, lines);
	if (!has_incidents && !overview->troubles->len && overview->counters.requests) {
		lines_add(lines, STYLE_BOLD, "no incidents");
		if (allowance->causes > 1)
			lines_add_item(lines, STYLE_PLAIN, ": ",
				       "nothing was stuck, and no slowdown was large or lasting");
		lines_end(lines);
	}
	/* Every daemon has idle threads: they matter only when work is not getting done, for no
	 * known cause. */
	if (has_incidents ? first->lasts && (first->activity == ACTIVITY_UNKNOWN ||
					     (first->worst && first->worst->cause.is_deadlock))
			  : !overview->counters.requests)
		render_blocked(overview, allowance->blocked, lines);
	part_ends(allowance, lines);
	render_values(overview, allowance->values, lines);
	part_ends(allowance, lines);
	/* The shares include the requests that were guessed before the multiplexing showed. */
	if (!is_guess && has_incidents)
		render_typical(overview, lines);
	else if (!is_guess && !overview->by)
		render_causes(overview, allowance->causes, lines);
	part_ends(allowance, lines);
	if (!has_incidents && overview->worst->len)
		render_slowest(overview->worst->pdata[0], options, allowance->outline, lines);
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
		if (options->in_full && overview->worst->len) {
			render_slowest(overview->worst->pdata[0], options, FULL_OUTLINE, body);
			render_details(overview->worst->pdata[0], body);
			trust_rows = 0;
		} else {
			render_body(overview, options, &allowances[i], body);
		}
		if (body->done->len <= height - trust_rows)
			break;
	}
	for (guint i = 0; i < MIN(body->done->len, height - trust_rows); i++)
		g_string_append_printf(out, "%s\n", (char *)body->done->pdata[i]);
	for (guint i = 0; i < trust_rows; i++)
		g_string_append_printf(out, "%s\n", (char *)trust->done->pdata[i]);
	return g_string_free(out, FALSE);
}

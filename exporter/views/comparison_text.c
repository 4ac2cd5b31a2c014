/* A comparison for the terminal, and as JSON. */
#include "exporter/views/comparison_text.h"
#include "base/text.h"
#include "exporter/views/lines.h"
#include "exporter/views/summary_json.h"
#include "exporter/views/wording.h"

#define TIME_COLUMNS 10
/* A step gets its own line if it changed by this part of the slower median. */
#define LEAST_CHANGE 0.01

static void render_pairing(const struct pairing *pairing, bool large, struct lines *lines)
{
	const struct route_step *step = pairing_step(pairing);
	enum style style = large ? STYLE_BOLD : STYLE_PLAIN;

	lines_add(lines, STYLE_CAUSE, "%s",
		  !pairing->steps[0]   ? "+"
		  : !pairing->steps[1] ? "-"
				       : " ");
	for (int side = 0; side < 2; side++)
		lines_add(lines, STYLE_PLAIN, "%*s", TIME_COLUMNS,
			  pairing->steps[side] ? duration_text(pairing->steps[side]->time.median)
					       : "");
	lines_add(lines, style, "%*s  ", TIME_COLUMNS, change_text(pairing_cost(pairing)));
	lines_add(lines, style, "%s%s%s", function_short_name(step->call), *step->call ? ", " : "",
		  activity_name(step->activity));
	lines_add(lines, STYLE_DIM, "  %s %s", step->process, step->thread);
	lines_end(lines);
}

/* Unshared steps in a row, each too small for a line. */
struct minor_steps {
	bool added;
	unsigned count;
	nanos_t cost;
};

static void flush_minor(struct minor_steps *minor, struct lines *lines)
{
	if (!minor->count)
		return;
	lines_add(lines, STYLE_CAUSE, minor->added ? "+" : "-");
	lines_add(lines, STYLE_DIM, "%*s  %u small step%s", 3 * TIME_COLUMNS,
		  change_text(minor->cost), minor->count, plural(minor->count));
	lines_end(lines);
	*minor = (struct minor_steps){ 0 };
}

static void render_pairings(const GArray *pairings, nanos_t least, struct lines *lines)
{
	struct minor_steps minor = { 0 };

	array_each(const struct pairing, pairing, pairings) {
		bool added = !pairing->steps[0], shared = !added && pairing->steps[1];
		nanos_t cost = pairing_cost(pairing);

		if (ABS(cost) >= least || (!shared && added != minor.added))
			flush_minor(&minor, lines);
		if (ABS(cost) >= least)
			render_pairing(pairing, ABS(cost) >= 5 * least, lines);
		else if (!shared)
			minor = (struct minor_steps){ added, minor.count + 1, minor.cost + cost };
	}
	flush_minor(&minor, lines);
}

static void render_totals(const struct comparison *comparison, nanos_t least, struct lines *lines)
{
	static const char *const titles[] = { "only in b", "only in a", "in both" };
	nanos_t costs[3] = { 0 };
	unsigned counts[3] = { 0 };

	array_each(const struct pairing, pairing, comparison->pairings) {
		int kind = !pairing->steps[0] ? 0 : !pairing->steps[1] ? 1 : 2;

		costs[kind] += pairing_cost(pairing);
		counts[kind]++;
	}
	for (int kind = 0; kind < 3; kind++)
		if (counts[kind])
			lines_add_item(lines, STYLE_BOLD, "   ", "%u step%s %s: %s", counts[kind],
				       plural(counts[kind]), titles[kind],
				       change_text(costs[kind]));
	/* Medians don't add up, and the typical path lacks the rarer steps. */
	nanos_t rest = comparison->routes[1]->time.median - comparison->routes[0]->time.median -
		       costs[0] - costs[1] - costs[2];

	if (ABS(rest) >= least)
		lines_add_item(lines, STYLE_PLAIN, "   ", "in no one step: %s", change_text(rest));
	lines_end(lines);
}

char *comparison_text(const struct comparison *comparison, const struct screen_options *options)
{
	g_autoptr(Lines) lines = lines_new(options->width, options->colour);
	nanos_t least = 0;

	for (int side = 0; side < 2; side++) {
		const struct route *route = comparison->routes[side];

		least = MAX(least, route->time.median * LEAST_CHANGE);
		lines_add(lines, STYLE_BOLD, "%c: %s", 'a' + side, comparison->names[side]);
		lines_add_item(lines, STYLE_PLAIN, "   ", "%s × %s", count_text(route->requests),
			       function_short_name(route->name));
		lines_add_item(lines, STYLE_PLAIN, "   ", "p50 %s   p99 %s",
			       duration_text(route->time.median), duration_text(route->time.p99));
		lines_end(lines);
	}
	lines_end(lines);
	lines_add(lines, STYLE_DIM, " %*s%*s%*s  step of the typical path", TIME_COLUMNS, "a p50",
		  TIME_COLUMNS, "b p50", TIME_COLUMNS, "change");
	lines_end(lines);
	render_pairings(comparison->pairings, least, lines);
	lines_end(lines);
	render_totals(comparison, least, lines);
	g_ptr_array_add(lines->done, g_strdup(""));
	g_ptr_array_add(lines->done, NULL);
	return g_strjoinv("\n", (char **)lines->done->pdata);
}

static json_t *spread_object(struct spread spread)
{
	return json_pack("{sI sI}", "p50_ns", (json_int_t)spread.median, "p99_ns",
			 (json_int_t)spread.p99);
}

static json_t *run_object(const struct comparison *comparison, int side)
{
	const struct route *route = comparison->routes[side];
	g_autofree char *file = g_utf8_make_valid(comparison->names[side], -1);

	return json_pack("{ss ss sI so}", "file", file, "name", route->name, "requests",
			 (json_int_t)route->requests, "latency", spread_object(route->time));
}

static json_t *pairing_object(const struct pairing *pairing)
{
	const struct route_step *step = pairing_step(pairing);
	const struct route_step *a = pairing->steps[0], *b = pairing->steps[1];

	return json_pack("{ss si ss ss? ss so? so? sI}", "process", step->process, "hop", step->hop,
			 "thread", step->thread, "function", *step->call ? step->call : NULL,
			 "activity", activity_name(step->activity), "a",
			 a ? spread_object(a->time) : NULL, "b", b ? spread_object(b->time) : NULL,
			 "change_ns", (json_int_t)pairing_cost(pairing));
}

char *comparison_json(const struct comparison *comparison)
{
	json_t *steps = json_array();

	array_each(const struct pairing, pairing, comparison->pairings)
		json_array_append_new(steps, pairing_object(pairing));
	return json_document(json_pack("{si so so so}", "version", SUMMARY_VERSION, "a",
				       run_object(comparison, 0), "b", run_object(comparison, 1),
				       "steps", steps));
}

#include "exporter/views/comparison.h"

#include <string.h>

#include "exporter/views/lines.h"
#include "exporter/views/summary_json.h"
#include "exporter/views/wording.h"
#include "model/text.h"

#define TIME_COLUMNS 10
/* The text leaves out shared steps that changed by less than this part of the slower median. */
#define LEAST_CHANGE 0.02

static const struct route_step *step_at(const struct route *route, guint index)
{
	return &g_array_index(route->steps, struct route_step, index);
}

static bool same_step(const struct route_step *a, const struct route_step *b)
{
	/* The request's own process is the same part, whatever program plays it. */
	return a->hop == b->hop && (!a->hop || !strcmp(a->process_kind, b->process_kind)) &&
	       !strcmp(a->thread_kind, b->thread_kind) && !strcmp(a->call, b->call);
}

/* The longest common subsequence. Walks back from the end, so that shared steps stay together. */
static void align(const struct route *a, const struct route *b, GArray *pairings)
{
	guint rows = a->steps->len, columns = b->steps->len;
	g_autofree int *table = g_new0(int, (size_t)(rows + 1) * (columns + 1));

#define BEST(i, j) table[(i) * (columns + 1) + (j)]
	for (guint i = 1; i <= rows; i++)
		for (guint j = 1; j <= columns; j++)
			BEST(i, j) = MAX(MAX(BEST(i - 1, j), BEST(i, j - 1)),
					 BEST(i - 1, j - 1) +
						 same_step(step_at(a, i - 1), step_at(b, j - 1)));
	for (guint i = rows, j = columns; i || j;) {
		bool both = i && j && same_step(step_at(a, i - 1), step_at(b, j - 1));
		bool second = j && (both || !i || BEST(i, j - 1) >= BEST(i - 1, j));
		struct pairing pairing = { { both || !second ? step_at(a, --i) : NULL,
					     second ? step_at(b, --j) : NULL } };

		g_array_prepend_val(pairings, pairing);
	}
#undef BEST
}

struct comparison *comparison_new(const char *first_name, const struct route *first,
				  const char *second_name, const struct route *second)
{
	struct comparison *comparison = g_new(struct comparison, 1);

	*comparison = (struct comparison){ { first_name, second_name },
					   { first, second },
					   g_array_new(FALSE, FALSE, sizeof(struct pairing)) };
	align(first, second, comparison->pairings);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	g_array_unref(comparison->pairings);
	g_free(comparison);
}

nanos_t pairing_cost(const struct pairing *pairing)
{
	return (pairing->steps[1] ? pairing->steps[1]->time.median : 0) -
	       (pairing->steps[0] ? pairing->steps[0]->time.median : 0);
}

const char *change_format(nanos_t change, char buffer[CHANGE_TEXT_SIZE])
{
	g_snprintf(buffer, CHANGE_TEXT_SIZE, "%s%s", change < 0 ? "" : "+", duration_text(change));
	return buffer;
}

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

static void render_totals(const struct comparison *comparison, struct lines *lines)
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
	array_each(const struct pairing, pairing, comparison->pairings) {
		bool large = ABS(pairing_cost(pairing)) >= least;

		if (large || !pairing->steps[0] || !pairing->steps[1])
			render_pairing(pairing, large, lines);
	}
	lines_end(lines);
	render_totals(comparison, lines);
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

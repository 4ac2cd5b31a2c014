#include "exporter/views/screen_parts.h"

#include <string.h>

#include "base/compare.h"
#include "base/text.h"
#include "exporter/views/wording.h"
#include "summary/incidents.h"
#include "trace/annotate.h"
#include "trace/lookup.h"

#define KIND_COLUMNS 10
#define NARROW 60
#define NEGLIGIBLE 0.005
#define LEAST_REMAINDER 0.1

/* A row of a table with two columns of shares. */
struct share_row {
	const char *kind, *name;
	double shares[2];
	bool stressed;
};

static unsigned name_columns(const GArray *rows, unsigned least, unsigned room)
{
	array_each(const struct share_row, row, rows)
		least = MAX(least, text_columns(row->name));
	return MIN(least, room);
}

static void render_shares(const char *title, const char *const headings[2], const GArray *rows,
			  struct lines *lines)
{
	int widths[] = { strlen(headings[0]) + 2, strlen(headings[1]) + 2 };
	unsigned indent = lines->width < NARROW ? 0 : 2;
	unsigned fixed = indent + KIND_COLUMNS + widths[0] + widths[1];
	unsigned columns =
		name_columns(rows, MAX(text_columns(title), 2 * KIND_COLUMNS) - KIND_COLUMNS,
			     MAX(lines->width, fixed) - fixed);

	lines_add_cell(lines, STYLE_DIM, title, indent + KIND_COLUMNS + columns);
	lines_add(lines, STYLE_DIM, "  %s  %s", headings[0], headings[1]);
	lines_end(lines);
	array_each(const struct share_row, row, rows) {
		lines_add(lines, row->stressed ? STYLE_CAUSE : STYLE_PLAIN, "%*s%-*s", (int)indent,
			  "", KIND_COLUMNS, row->kind);
		lines_add_cell(lines, row->stressed ? STYLE_BOLD : STYLE_PLAIN, row->name, columns);
		for (int i = 0; i < 2; i++)
			lines_add(lines, row->stressed ? STYLE_BOLD : STYLE_PLAIN, "%*.0f%%",
				  widths[i] - 1, 100 * row->shares[i]);
		lines_end(lines);
	}
}

/* Time that is spread thinly over many places would otherwise not be seen at all. */
static void add_remainders(GArray *table, unsigned rows, double left[N_ACTIVITIES][2])
{
	while (rows--) {
		enum activity best = 0;

		for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
			if (MAX(left[activity][0], left[activity][1]) >
			    MAX(left[best][0], left[best][1]))
				best = activity;
		struct share_row row = { activity_name(best),
					 "(all other places)",
					 { left[best][0], left[best][1] },
					 false };

		if (MAX(row.shares[0], row.shares[1]) < LEAST_REMAINDER)
			return;
		g_array_append_val(table, row);
		left[best][0] = left[best][1] = 0;
	}
}

/* The slowest requests' causes come first, but the typical request's largest has a place too. */
void render_causes(const struct overview *overview, unsigned rows, struct lines *lines)
{
	g_autoptr(GArray) table = g_array_new(FALSE, FALSE, sizeof(struct share_row));
	const struct place_share *usual = NULL;
	double left[N_ACTIVITIES][2] = { 0 };

	array_each(const struct place_share, cause, overview->causes)
		if (rows > 1 && cause->typical > (usual ? usual->typical : NEGLIGIBLE))
			usual = cause;
	array_each(const struct place_share, cause, overview->causes) {
		struct share_row row = { activity_name(cause->activity),
					 cause->place ?: "",
					 { cause->typical, cause->slowest },
					 !table->len };
		bool notable = cause == usual || cause->slowest >= NEGLIGIBLE ||
			       cause->typical >= 10 * NEGLIGIBLE;

		if (cause == usual)
			usual = NULL;
		if (notable && table->len + !!usual < rows) {
			g_array_append_val(table, row);
		} else {
			left[cause->activity][0] += cause->typical;
			left[cause->activity][1] += cause->slowest;
		}
	}
	add_remainders(table, rows > 2 ? rows / 2 : 0, left);
	if (table->len)
		render_shares("critical path",
			      (const char *[]){ "typical",
						lines->width < NARROW ? "slow" : "slowest 1%" },
			      table, lines);
}

static void render_heading(const char *title, unsigned shown, unsigned all, struct lines *lines)
{
	lines_add(lines, STYLE_ALERT, "%s", title);
	if (shown < all)
		lines_add(lines, STYLE_DIM, " (%u of %s)", shown, count_text(all));
	lines_end(lines);
}

/* The long stops are among the incidents. */
void render_troubles(const struct overview *overview, unsigned rows, struct lines *lines)
{
	unsigned count = 0;

	array_each(const struct trouble, trouble, overview->troubles) {
		if ((trouble->kind == TROUBLE_STOPPED && trouble->duration >= LEAST_STOP) ||
		    count++ >= rows)
			continue;

		g_autofree char *when = clock_text(trouble->start, false);

		lines_add(lines, STYLE_ALERT, "%-10s", trouble->lasts ? "now" : when);
		lines_add_wrapped(lines, STYLE_PLAIN, trouble->summary, 10, 2);
	}
	if (count > rows) {
		lines_add(lines, STYLE_DIM, "and %u more like that", count - rows);
		lines_end(lines);
	}
}

void render_values(const struct overview *overview, unsigned rows, struct lines *lines)
{
	unsigned fixed = 60, longest = text_columns(overview->by ?: "");

	if (!overview->values->len)
		return;
	rows = MIN(rows, overview->values->len);
	for (unsigned i = 0; i < rows; i++)
		longest = MAX(
			longest,
			text_columns(g_array_index(overview->values, struct value_row, i).value));

	/* A statement gets a line to itself. */
	bool stands_alone = longest + fixed > lines->width;

	lines_add_cell(lines, STYLE_DIM, overview->by,
		       stands_alone ? MIN(text_columns(overview->by), 16) : longest);
	lines_add(lines, STYLE_DIM, " %9s %6s %8s %8s %8s  %s", "requests", "slow", "p50", "p99",
		  "max", "mostly");
	lines_end(lines);
	for (unsigned i = 0; i < rows; i++) {
		const struct value_row *row = &g_array_index(overview->values, struct value_row, i);
		double totals[N_ACTIVITIES];

		for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
			totals[activity] = row->totals[activity];

		g_autofree char *shares = shares_text(totals, 1);

		if (stands_alone)
			lines_add_wrapped(lines, STYLE_BOLD, row->value, 2, 2);
		lines_add_cell(lines, STYLE_BOLD, stands_alone ? "" : row->value,
			       stands_alone ? MIN(text_columns(overview->by), 16) : longest);
		lines_add(lines, row->slow ? STYLE_ALERT : STYLE_PLAIN, " %9s %6s %8s %8s %8s  %s",
			  count_text(row->requests), count_text(row->slow), duration_text(row->p50),
			  duration_text(row->p99), duration_text(row->max), shares);
		lines_end(lines);
	}
	if (rows < overview->values->len) {
		lines_add(lines, STYLE_DIM, "and %u quicker; --json lists all",
			  overview->values->len - rows);
		lines_end(lines);
	}
}

void render_details(const struct trace *trace, struct lines *lines)
{
	const struct span *root = trace_span(trace, 0);
	g_autofree char *when = clock_text(root->start, true);

	lines_end(lines);
	lines_add(lines, STYLE_PLAIN, "began %s.%03d in %s", when,
		  (int)(root->start % SECOND / MILLISECOND), span_process(trace, root));
	lines_end(lines);
	array_each(const struct attr, attr, root->attrs) {
		g_autofree char *value = attr_value_text(attr);

		if (!value || attr_is_annotation(attr))
			continue;
		lines_add(lines, STYLE_DIM, "%s = ", attr->key);
		lines_add_wrapped(lines, STYLE_PLAIN, value, 2, 20);
	}
	lines_end(lines);
	lines_add(lines, STYLE_DIM, "%9s %9s  %-9s where", "at", "took", "cause");
	lines_end(lines);
	array_each(const struct step, step, trace->steps) {
		if ((step->end - step->start) * 50 < trace_duration(trace))
			continue;

		const struct lane *lane =
			step->lane == NO_INDEX ? NULL : trace_lane(trace, step->lane);
		g_autofree char *object = step_object_text(step);
		g_autofree char *where = g_strdup_printf(
			"%s %s%s%s%s%s", lane ? trace_resource(trace, lane->resource)->label : "",
			lane ? lane->name : "", step->function ? " in " : "",
			function_short_name(step->function ?: ""), object ? ", " : "",
			object ?: "");

		lines_add(lines, STYLE_PLAIN, "%9s %9s  %-9s ",
			  duration_text(step->start - root->start),
			  duration_text(step->end - step->start), activity_name(step->activity));
		lines_add_wrapped(lines, STYLE_PLAIN, where, 31, 3);
	}
}

static int carriers_first(const void *a, const void *b)
{
	const struct blocked_thread *x = a, *y = b;

	return !x->request - !y->request;
}

void render_blocked(const struct overview *overview, unsigned rows, struct lines *lines)
{
	g_autoptr(GArray) threads = g_array_copy(overview->blocked);

	/* Idle workers are left out, unless there is nothing else to show. */
	for (guint i = threads->len; i-- && (overview->stuck->len || overview->troubles->len);)
		if (g_array_index(threads, struct blocked_thread, i).may_be_idle)
			g_array_remove_index(threads, i);

	unsigned n_notable = threads->len;

	g_array_sort(threads, carriers_first);
	g_array_set_size(threads, MIN(rows, threads->len));
	if (threads->len)
		render_heading("blocked threads", threads->len, n_notable, lines);
	array_each(const struct blocked_thread, thread, threads) {
		lines_add(lines, STYLE_BOLD, "  %s", thread->name ?: "");
		lines_add(lines, STYLE_PLAIN, " (%u) %s on ", thread->tid,
			  duration_text(thread->duration));
		lines_add(lines, STYLE_CAUSE, "%s", thread->on ?: "unknown");
		if (thread->function)
			lines_add(lines, STYLE_PLAIN, " in %s",
				  function_short_name(thread->function));
		if (thread->request && g_strcmp0(thread->request, thread->function))
			lines_add(lines, STYLE_PLAIN, ", for %s",
				  function_short_name(thread->request));
		lines_end(lines);
	}
}

static int most_critical_first(const void *a, const void *b)
{
	const struct share_row *x = a, *y = b;

	return ORDER(y->shares[0], x->shares[0]);
}

/* Each group's mean over the `windows` that start at `since` or later, the most critical first. */
static GArray *mean_shares(const struct overview *overview, enum group_by group_by, nanos_t since,
			   unsigned windows)
{
	g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
	GArray *rows = g_array_new(FALSE, TRUE, sizeof(struct share_row));
	double all_time = 0;

	array_each(const struct participation, entry, overview->participation) {
		if (entry->group_by != group_by || entry->window_start < since)
			continue;
		guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, entry->group));

		if (!position) {
			position = g_array_set_size(rows, rows->len + 1)->len;
			g_hash_table_insert(positions, (char *)entry->group,
					    GUINT_TO_POINTER(position));
		}
		struct share_row *row = &g_array_index(rows, struct share_row, position - 1);

		row->kind = "";
		row->name = entry->group;
		row->shares[0] += entry->participation / windows;
		row->shares[1] += entry->time_share;
		all_time += entry->time_share;
	}
	/* A `time_share` counts workers' worth; beside participation, it must sum to 1 as well. */
	array_each(struct share_row, row, rows)
		row->shares[1] /= all_time > 0 ? all_time : 1;
	g_array_sort(rows, most_critical_first);
	return rows;
}

void render_participation(const struct overview *overview, bool live, unsigned rows,
			  struct lines *lines)
{
	g_autoptr(GArray) table = g_array_new(FALSE, FALSE, sizeof(struct share_row));
	nanos_t latest = INT64_MIN;
	unsigned windows = 0;

	array_each(const struct participation, entry, overview->participation) {
		windows += entry->window_start != latest;
		latest = entry->window_start;
	}
	if (!windows || !rows)
		return;
	if (live)
		windows = 1;
	for (enum group_by group_by = BY_ACTIVITY; group_by <= BY_OPERATOR; group_by++) {
		g_autoptr(GArray) means =
			mean_shares(overview, group_by, live ? latest : INT64_MIN, windows);

		if (!means->len)
			continue;
		g_array_index(means, struct share_row, 0).kind = group_by_name(group_by);
		g_array_index(means, struct share_row, 0).stressed = true;
		g_array_append_vals(table, means->data, MIN(rows, means->len));
	}
	const char *window = duration_text(overview->window);
	g_autofree char *title =
		live ? g_strdup_printf("participation, last %s", window)
		     : g_strdup_printf("participation, %s window%s of %s", count_text(windows),
				       plural(windows), window);

	render_shares(title, (const char *[]){ "critical", "time" }, table, lines);
}

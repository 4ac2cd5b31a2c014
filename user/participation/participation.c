#include "participation/participation.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/compare.h"
#include "base/text.h"
#include "participation/window.h"

/* The first and last moments at which an edge was seen. */
static nanos_t first_seen(const struct graph_edge *edge)
{
	return edge->start == -NEVER ? edge->end : edge->start;
}

static nanos_t last_seen(const struct graph_edge *edge)
{
	return edge->end == NEVER ? edge->start : MAX(edge->start, edge->end);
}

/* A total order, so that the order of the input cannot show in the result. */
static int compare_edges(const void *left, const void *right)
{
	const struct graph_edge *a = left, *b = right;
	int by_time = ORDER(first_seen(a), first_seen(b)) ?: ORDER(a->end, b->end);
	int by_place = ORDER(a->from, b->from) ?: ORDER(a->to, b->to);

	return by_time ?: by_place ?: ORDER(a->kind, b->kind);
}

static int compare_rows(const void *left, const void *right)
{
	const struct participation *a = left, *b = right;
	/* Rounding errors must not decide between equal shares. */
	int by_share = ORDER(llround(b->participation * 1e9), llround(a->participation * 1e9));

	return by_share ?: ORDER(b->time_share, a->time_share) ?: strcmp(a->group, b->group);
}

static uint32_t group_of(const struct window_link *link, enum group_by group_by)
{
	if (group_by == BY_ACTIVITY)
		return link->kind;
	return group_by == BY_WORKER ? link->worker : (uint32_t)link->operator_id;
}

static const char *group_name(struct overview *overview, const struct activity_graph *graph,
			      enum group_by group_by, uint32_t group)
{
	if (group_by == BY_ACTIVITY)
		return graph_kind_name(group);
	if (group_by == BY_OPERATOR && (int32_t)group == NO_OPERATOR)
		return "none";
	GHashTable *names = group_by == BY_WORKER ? graph->worker_names : graph->operator_names;
	char number[16];

	snprintf(number, sizeof(number), "%u", group);
	return overview_text(overview,
			     g_hash_table_lookup(names, GUINT_TO_POINTER(group)) ?: number);
}

static void add_rows(struct overview *overview, const struct activity_graph *graph,
		     const struct window *window, nanos_t start, enum group_by group_by)
{
	g_autoptr(GHashTable) row_numbers = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct participation));

	array_each(const struct window_link, link, window->links) {
		double length =
			window_node_time(window, link->to) - window_node_time(window, link->from);
		void *group = GUINT_TO_POINTER(group_of(link, group_by));
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(row_numbers, group));

		/* With its waits, every worker's time share would be the whole window. */
		if (length == 0 || ((link->kind == GRAPH_WAITING || link->kind == GRAPH_IDLE) &&
				    group_by != BY_ACTIVITY))
			continue;
		if (!number) {
			struct participation row = { .window_start = start, .group_by = group_by };

			row.group = group_name(overview, graph, group_by, GPOINTER_TO_UINT(group));
			number = g_array_append_val(rows, row)->len;
			g_hash_table_insert(row_numbers, group, GUINT_TO_POINTER(number));
		}
		struct participation *row = &g_array_index(rows, struct participation, number - 1);

		row->participation += link->kind == GRAPH_IDLE ? 0 : link->share * length;
		row->time_share += length;
	}
	array_each(struct participation, row, rows) {
		row->participation /= window->high - window->low;
		row->time_share /= window->high - window->low;
	}
	g_array_sort(rows, compare_rows);
	g_array_append_vals(overview->participation, rows->data, rows->len);
}

bool participation_check(const struct activity_graph *graph, nanos_t width, GError **error)
{
	double crossings = 0;

	array_each(const struct graph_edge, edge, graph->edges) {
		int64_t windows = last_seen(edge) / width - first_seen(edge) / width;

		crossings += windows;
	}
	if (crossings <= MAX_WINDOW_CROSSINGS)
		return true;
	return fail_usage(error,
			  "a window of %s is too short for this input: activities would cross "
			  "from one window to the next %.0f times, and the limit is %d\n"
			  "  try a --window of %s or more",
			  duration_text(width), crossings, MAX_WINDOW_CROSSINGS,
			  duration_text(MIN(1e18, 2 * crossings / MAX_WINDOW_CROSSINGS * width)));
}

static void drop_ended(GArray *edges, nanos_t before)
{
	guint kept = 0;

	array_each(const struct graph_edge, edge, edges)
		if (last_seen(edge) >= before)
			g_array_index(edges, struct graph_edge, kept++) = *edge;
	g_array_set_size(edges, kept);
}

static void apply_amendments(struct activity_graph *graph)
{
	const struct graph_edge *amended = (void *)graph->amended->data;
	guint kept = 0;

	if (!graph->amended->len)
		return;
	array_each(const struct graph_edge, edge, graph->edges)
		if (edge->from != amended->from || graph_kind_is_message(edge->kind))
			g_array_index(graph->edges, struct graph_edge, kept++) = *edge;
	g_array_append_vals(g_array_set_size(graph->edges, kept), amended, graph->amended->len);
	g_array_set_size(graph->amended, 0);
}

bool participation_add(struct overview *overview, struct activity_graph *graph,
		       nanos_t gap_threshold, GError **error)
{
	nanos_t width = overview->window;

	apply_amendments(graph);
	if (!participation_check(graph, width, error))
		return false;
	g_array_sort(graph->edges, compare_edges);

	g_autoptr(GArray) present = g_array_new(FALSE, FALSE, sizeof(struct graph_edge));
	g_autoptr(GArray) node_times = g_array_new(FALSE, FALSE, sizeof(nanos_t));
	g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(struct window_link));
	const struct graph_edge *edges = (void *)graph->edges->data;
	guint next = 0;

	for (nanos_t start = 0; next < graph->edges->len || present->len; start += width) {
		if (!present->len)
			start = first_seen(&edges[next]) / width * width;
		for (; next < graph->edges->len && first_seen(&edges[next]) < start + width; next++)
			g_array_append_val(present, edges[next]);

		struct window window = { MAX(start, graph->from) - 1,
					 MIN(start + width, graph->until), node_times, links };

		window_build(&window, present, gap_threshold);
		window_count_paths(&window);
		for (enum group_by by = BY_ACTIVITY; by <= BY_OPERATOR; by++)
			add_rows(overview, graph, &window, start, by);
		drop_ended(present, start + width);
	}
	return true;
}

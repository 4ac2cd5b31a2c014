#include "pipeline/graphs.h"

#include <inttypes.h>

#include "base/queue.h"
#include "participation/participation.h"
#include "participation/thread_graph.h"

#define GRAPH_WEIGHT 64  /* an empty graph takes as much memory as about this many edges */
#define MAX_ROWS 2097152 /* of a run's timelines; past it the older half is dropped */

struct graphs {
	const struct pipeline_options *options;
	struct thread_graphs *threads;
	struct queue *queue;
	uint64_t windows_skipped;

	GMutex lock; /* for the rest */
	struct overview *found;
	bool dropped_rows;
};

static void copy_rows(struct overview *to, const struct overview *from, guint first)
{
	for (guint i = first; i < from->participation->len; i++) {
		struct participation row =
			g_array_index(from->participation, struct participation, i);

		row.group = overview_text(to, row.group);
		g_array_append_val(to->participation, row);
	}
}

/* The first row of the window that row `index` is in. */
static guint window_first_row(const struct overview *overview, guint index)
{
	const struct participation *rows = (void *)overview->participation->data;

	while (index && rows[index - 1].window_start == rows[index].window_start)
		index--;
	return index;
}

static void drop_older_half(struct graphs *graphs)
{
	g_autoptr(Overview) all = graphs->found;

	graphs->found = overview_new();
	copy_rows(graphs->found, all, window_first_row(all, all->participation->len / 2));
	graphs->dropped_rows = true;
}

bool graphs_add(struct graphs *graphs, struct activity_graph *graph, GError **error)
{
	g_autoptr(Overview) found = overview_new();

	if (graphs->options->on_graph)
		graphs->options->on_graph(graph, graphs->options->context);
	found->window = graphs->options->window;
	if (found->window &&
	    !participation_add(found, graph, graphs->options->gap_threshold, error))
		return false;
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graphs->lock);

	if (graphs->found->participation->len > MAX_ROWS)
		drop_older_half(graphs);
	copy_rows(graphs->found, found, 0);
	return true;
}

static void drop_graph(void *graph, void *graphs G_GNUC_UNUSED)
{
	activity_graph_free(graph);
}

static void consume_graph(void *graph, void *graphs)
{
	/* It is one window, so it cannot have too many. */
	graphs_add(graphs, graph, NULL);
	activity_graph_free(graph);
}

static void queue_window(struct activity_graph *graph, void *context)
{
	struct graphs *graphs = context;

	if (!graph || !queue_push(graphs->queue, graph, graph->edges->len + GRAPH_WEIGHT,
				  graphs->options->live ? QUEUE_REFUSE : QUEUE_WAIT))
		graphs->windows_skipped++;
}

void graphs_add_request(struct graphs *graphs, const struct model *model,
			const struct request *outermost)
{
	if (graphs->threads)
		thread_graphs_add_request(graphs->threads, model, outermost);
}

nanos_t graphs_tick(struct graphs *graphs, const struct model *model, bool last)
{
	if (!graphs->threads)
		return NEVER;
	nanos_t needed_from = thread_graphs_tick(graphs->threads, model, last);

	if (!last)
		return needed_from;
	queue_finish(graphs->queue, NEVER);
	g_autofree char *skipped = g_strdup_printf(
		"warning: %" PRIu64
		" windows are missing: they had over %d edges, or came too fast\n"
		"  use a shorter --window, or record with -o FILE.wspan and report on that",
		graphs->windows_skipped, MAX_WINDOW_EDGES);

	if (graphs->windows_skipped)
		graphs->options->notice(skipped);
	if (graphs->dropped_rows)
		graphs->options->notice("warning: participation passed " G_STRINGIFY(
			MAX_ROWS) " rows, so the earliest windows are missing\n  use a longer "
				  "--window");
	return NEVER;
}

void graphs_report(struct graphs *graphs, struct overview *overview, bool latest_only)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graphs->lock);
	guint rows = graphs->found->participation->len;

	overview->window = graphs->options->window;
	copy_rows(overview, graphs->found,
		  latest_only && rows ? window_first_row(graphs->found, rows - 1) : 0);
}

struct graphs *graphs_new(const struct pipeline_options *options)
{
	struct graphs *graphs = g_new0(struct graphs, 1);

	graphs->options = options;
	g_mutex_init(&graphs->lock);
	graphs->found = overview_new();
	if (!options->window && !options->on_graph)
		return graphs;
	graphs->threads =
		thread_graphs_new(options->window ?: DEFAULT_WINDOW, queue_window, graphs);
	graphs->queue = queue_new(&(struct queue_options){
		.limit = options->live ? MAX_WINDOW_EDGES : MAX_WINDOW_EDGES / 8,
		.drop = drop_graph,
		.consume = consume_graph,
		.thread_name = "waitspan-graphs",
		.context = graphs,
	});
	return graphs;
}

void graphs_free(struct graphs *graphs)
{
	if (graphs->threads) {
		queue_finish(graphs->queue, NEVER);
		queue_free(graphs->queue);
		thread_graphs_free(graphs->threads);
	}
	overview_free(graphs->found);
	g_mutex_clear(&graphs->lock);
	g_free(graphs);
}

#include "cli/graphs.h"

#include <inttypes.h>

#include "cli/formats.h"
#include "cli/messages.h"
#include "exporter/graph_file.h"
#include "participation/participation.h"
#include "participation/thread_graph.h"

#define MAX_QUEUED_EDGES MAX_WINDOW_EDGES
#define GRAPH_WEIGHT 64    /* an empty graph takes as much memory as about this many edges */
#define MAX_ROWS (2 << 20) /* of a run's timelines; past it the older half is dropped */

struct graphs {
	const struct options *options;
	GArray *files; /* struct graph_file */
	struct thread_graphs *threads;
	GThreadPool *worker;
	uint64_t windows_skipped;

	GMutex lock; /* for the rest */
	GCond progress;
	size_t queued_edges;
	struct overview *found;
	bool dropped_rows;
};

bool graphs_are_wanted(const struct options *options)
{
	return options->window || format_is_asked_for(options, "msgpack");
}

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

	array_each(struct graph_file, file, graphs->files)
		graph_file_write(file, graph);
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

static void work_on(void *data, void *context)
{
	g_autoptr(ActivityGraph) graph = data;
	struct graphs *graphs = context;

	/* It is one window, so it cannot have too many. */
	graphs_add(graphs, graph, NULL);
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graphs->lock);

	graphs->queued_edges -= graph->edges->len + GRAPH_WEIGHT;
	g_cond_signal(&graphs->progress);
}

static void queue_window(struct activity_graph *graph, void *context)
{
	struct graphs *graphs = context;
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graphs->lock);

	while (!graphs->options->live && graphs->queued_edges > MAX_QUEUED_EDGES / 8)
		g_cond_wait(&graphs->progress, &graphs->lock);
	if (!graph || graphs->queued_edges > MAX_QUEUED_EDGES) {
		g_clear_pointer(&graph, activity_graph_free);
		graphs->windows_skipped++;
		return;
	}
	graphs->queued_edges += graph->edges->len + GRAPH_WEIGHT;
	g_thread_pool_push(graphs->worker, graph, NULL);
}

static void stop_worker(struct graphs *graphs)
{
	if (graphs->worker)
		g_thread_pool_free(g_steal_pointer(&graphs->worker), FALSE, TRUE);
}

void graphs_tick(struct graphs *graphs, struct model *model, bool last)
{
	if (!graphs->threads)
		return;
	thread_graphs_tick(graphs->threads, model, last);
	if (!last)
		return;
	stop_worker(graphs);
	if (graphs->windows_skipped)
		noticef("warning: %" PRIu64
			" windows are missing: they had over %d edges, or came too fast\n"
			"  use a shorter --window, or record with -o FILE.wspan and report on that",
			graphs->windows_skipped, MAX_WINDOW_EDGES);
	if (graphs->dropped_rows)
		noticef("warning: participation passed %d rows, so the earliest windows are "
			"missing\n"
			"  use a longer --window",
			MAX_ROWS);
}

void graphs_report(struct graphs *graphs, struct overview *overview, bool latest_only)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graphs->lock);
	guint rows = graphs->found->participation->len;

	overview->window = graphs->options->window;
	copy_rows(overview, graphs->found,
		  latest_only && rows ? window_first_row(graphs->found, rows - 1) : 0);
}

struct graphs *graphs_new(const struct options *options, const struct outputs *outputs)
{
	struct graphs *graphs = g_new0(struct graphs, 1);
	g_autoptr(GPtrArray) streams = outputs_graph_streams(outputs);

	graphs->options = options;
	graphs->files = g_array_new(FALSE, FALSE, sizeof(struct graph_file));
	for (guint i = 0; i < streams->len; i++)
		g_array_append_vals(graphs->files,
				    &(struct graph_file){ .file = streams->pdata[i] }, 1);
	g_mutex_init(&graphs->lock);
	g_cond_init(&graphs->progress);
	graphs->found = overview_new();
	if (graphs_are_wanted(options)) {
		graphs->threads =
			thread_graphs_new(options->window ?: DEFAULT_WINDOW, queue_window, graphs);
		graphs->worker = g_thread_pool_new(work_on, graphs, 1, TRUE, NULL);
	}
	return graphs;
}

void graphs_free(struct graphs *graphs)
{
	stop_worker(graphs);
	g_clear_pointer(&graphs->threads, thread_graphs_free);
	overview_free(graphs->found);
	g_cond_clear(&graphs->progress);
	g_mutex_clear(&graphs->lock);
	g_array_unref(graphs->files);
	g_free(graphs);
}

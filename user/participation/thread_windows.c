#include "participation/thread_windows.h"

#define MAX_OPERATORS 65536 /* further functions count as none */
/* A poller waits at least this many times as long as it works. */
#define IDLE_RATIO 4

/* What one thread did in one window. */
struct thread_time {
	nanos_t working, runnable, waiting;
	nanos_t polling; /* in waits that end with no help from a thread that we see */
	nanos_t last_end;
	bool in_request, woke_another;
};

struct open_window {
	struct activity_graph *graph;
	GHashTable *tallies; /* by worker */
	bool too_large;
};

static void open_window_free(void *data)
{
	struct open_window *window = data;

	g_clear_pointer(&window->graph, activity_graph_free);
	g_hash_table_unref(window->tallies);
	g_free(window);
}

void thread_windows_init(struct thread_windows *windows)
{
	windows->open = g_ptr_array_new_with_free_func(open_window_free);
	windows->operators = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)name_unref, NULL);
}

void thread_windows_clear(struct thread_windows *windows)
{
	g_ptr_array_unref(windows->open);
	g_hash_table_unref(windows->operators);
}

static struct open_window *window_at(struct thread_windows *windows, nanos_t time)
{
	int64_t first = windows->from / windows->width, index = time / windows->width - first;

	while (index >= windows->open->len) {
		struct open_window *window = g_new0(struct open_window, 1);
		nanos_t start = (first + windows->open->len) * windows->width;

		window->graph = activity_graph_new();
		window->graph->from = MAX(start, windows->from);
		window->graph->until = start + windows->width;
		window->tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		g_ptr_array_add(windows->open, window);
	}
	struct open_window *window = windows->open->pdata[index];

	window->too_large |= window->graph->edges->len >= MAX_WINDOW_EDGES;
	return window;
}

static struct thread_time *tally_of(struct open_window *window, uint32_t worker)
{
	struct thread_time *tally = g_hash_table_lookup(window->tallies, GUINT_TO_POINTER(worker));

	if (!tally) {
		tally = g_new0(struct thread_time, 1);
		g_hash_table_insert(window->tallies, GUINT_TO_POINTER(worker), tally);
	}
	return tally;
}

static int32_t operator_of(struct thread_windows *windows, struct activity_graph *graph,
			   const char *function)
{
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(windows->operators, function));

	if (!number && function && g_hash_table_size(windows->operators) < MAX_OPERATORS) {
		number = g_hash_table_size(windows->operators) + 1;
		g_hash_table_insert(windows->operators, name_ref(function),
				    GUINT_TO_POINTER(number));
	}
	if (number && !g_hash_table_contains(graph->operator_names, GUINT_TO_POINTER(number)))
		graph_set_name(graph->operator_names, number, "%s", function);
	return number ? (int32_t)number : NO_OPERATOR;
}

static void count_time(struct thread_time *tally, enum graph_kind kind, nanos_t time)
{
	if (kind == GRAPH_WAITING || kind == GRAPH_THREAD + ACTIVITY_UNKNOWN)
		tally->waiting += time;
	else if (kind == GRAPH_IDLE || kind == GRAPH_THREAD + ACTIVITY_SLEEP ||
		 kind == GRAPH_THREAD + ACTIVITY_NETWORK || kind == GRAPH_THREAD + ACTIVITY_PEER)
		tally->polling += time;
	else if (kind == GRAPH_THREAD + ACTIVITY_RUNQUEUE)
		tally->runnable += time;
	else
		tally->working += time;
}

void thread_windows_add(struct thread_windows *windows, const struct thread_place *place,
			enum graph_kind kind, nanos_t start, nanos_t end)
{
	for (start = MAX(start, windows->from); start < end;) {
		struct open_window *window = window_at(windows, start);
		struct activity_graph *graph = window->graph;
		struct thread_time *tally = tally_of(window, place->worker);
		nanos_t stop = MIN(end, graph->until);

		if (!tally->last_end || stop == graph->until)
			graph_set_name(graph->worker_names, place->worker, "%s (%u)",
				       timeline_name_at(place->timeline, start),
				       place->timeline->tid);
		if (!window->too_large)
			graph_add_activity(graph, place->worker, kind,
					   operator_of(windows, graph, place->function), start,
					   stop);
		count_time(tally, kind, stop - start);
		tally->in_request |= place->in_request;
		tally->last_end = start = stop;
	}
}

void thread_windows_wake(struct thread_windows *windows, uint32_t waker, nanos_t sent,
			 uint32_t woken, nanos_t received)
{
	if (received < windows->from)
		return;
	struct open_window *window = window_at(windows, received);

	tally_of(window, waker)->woke_another = true;
	tally_of(window, woken);
	if (!window->too_large)
		graph_add_message(window->graph, GRAPH_CONTROL_MESSAGE, waker,
				  MAX(sent, window->graph->from), woken, received);
}

/* Its sleeps would make a path from one end of the window to the other, which limits nothing. */
static bool is_idle(const struct thread_time *tally)
{
	if (tally->in_request || tally->woke_another)
		return false;
	if (!tally->working && !tally->runnable)
		return true;
	return tally->polling && tally->polling + tally->waiting > IDLE_RATIO * tally->working;
}

/* A thread that has exited would otherwise be filled in as Unknown, which paths cross. */
static void end_exited_threads(struct open_window *window)
{
	GHashTableIter iterator;
	void *worker, *value;

	g_hash_table_iter_init(&iterator, window->tallies);
	while (g_hash_table_iter_next(&iterator, &worker, &value))
		graph_add_activity(
			window->graph, GPOINTER_TO_UINT(worker), GRAPH_WAITING, NO_OPERATOR,
			MAX(((struct thread_time *)value)->last_end, window->graph->from),
			window->graph->until);
}

/* Edges stop 1 ns short of the end, since a record at that time would be in the next window. */
static void trim(struct open_window *window)
{
	GArray *edges = window->graph->edges;
	guint kept = 0;

	array_each(struct graph_edge, edge, edges) {
		edge->end = MIN(edge->end, window->graph->until - 1);
		bool is_empty = edge->end < edge->start + !graph_kind_is_message(edge->kind);

		if (!is_empty && !is_idle(tally_of(window, edge->to)))
			g_array_index(edges, struct graph_edge, kept++) = *edge;
	}
	g_array_set_size(edges, kept);
}

/* If every thread is waiting at the end, then the last to stop waits for something unseen. */
static void leave_a_way_out(struct activity_graph *graph)
{
	struct graph_edge *last = NULL;

	array_each(struct graph_edge, edge, graph->edges) {
		if (edge->end < graph->until - 1)
			continue;
		if (edge->kind != GRAPH_WAITING)
			return;
		if (!last || edge->start > last->start)
			last = edge;
	}
	if (last)
		last->kind = GRAPH_THREAD + ACTIVITY_UNKNOWN;
}

void thread_windows_close(struct thread_windows *windows, nanos_t until, bool last)
{
	while (windows->from < until) {
		struct open_window *window = window_at(windows, windows->from);

		if (window->graph->until > until && !last)
			return;
		windows->from = window->graph->until = MIN(window->graph->until, until);
		end_exited_threads(window);
		trim(window);
		leave_a_way_out(window->graph);
		windows->take(window->too_large ? NULL : g_steal_pointer(&window->graph),
			      windows->context);
		g_ptr_array_remove_index(windows->open, 0);
	}
	if (last)
		g_ptr_array_set_size(windows->open, 0);
}

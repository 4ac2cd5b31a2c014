#include "participation/window.h"

#include "base/compare.h"

/* Things that happen to a worker at one moment are taken in this order. */
enum item_type {
	ITEM_RECEIVED,
	ITEM_SENT,
	ITEM_CUT, /* where the window cuts a message off */
	ITEM_ACTIVITY,
};

struct item {
	nanos_t time, end;
	const struct graph_edge *edge;
	uint32_t worker;
	uint32_t link; /* a message's */
	enum item_type type;
	bool arrives; /* this is the message's far end */
};

/* Lays one worker's links, from `low` to `high`. */
struct window_walk {
	struct window *window;
	nanos_t gap_threshold;
	uint32_t worker, node;
	nanos_t now;
	enum item_type last;
	const struct item *open; /* the activity under way */
};

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return ORDER(a->worker, b->worker) ?: ORDER(a->time, b->time) ?: ORDER(a->type, b->type);
}

static void add_items(struct window *window, GArray *items, const struct graph_edge *edge)
{
	nanos_t start = MAX(edge->start, window->low);
	nanos_t end = CLAMP(edge->end, start, window->high);

	if (!graph_kind_is_message(edge->kind)) {
		struct item activity = { start, end, edge, edge->from, .type = ITEM_ACTIVITY };

		g_array_append_val(items, activity);
		return;
	}
	struct window_link link = { .worker = edge->from, edge->operator_id, edge->kind };
	struct item ends[] = {
		{ start, start, edge, edge->from, window->links->len,
		  start == window->low ? ITEM_CUT : ITEM_SENT, false },
		{ end, end, edge, edge->to, window->links->len,
		  end == window->high ? ITEM_CUT : ITEM_RECEIVED, true },
	};

	g_array_append_val(window->links, link);
	g_array_append_vals(items, ends, G_N_ELEMENTS(ends));
}

static void add_node(struct window_walk *walk, nanos_t time)
{
	walk->now = time;
	walk->node = g_array_append_val(walk->window->node_times, time)->len - 1;
}

static void advance(struct window_walk *walk, nanos_t time, enum graph_kind kind,
		    int32_t operator_id)
{
	if (time <= walk->now)
		return;
	struct window_link link = { walk->node, 0, walk->worker, operator_id, kind, 0 };

	add_node(walk, time);
	link.to = walk->node;
	g_array_append_val(walk->window->links, link);
}

/* Follows the open activity up to `next`, or to its end, which moves to close a small gap. */
static void continue_activity(struct window_walk *walk, const struct item *next)
{
	const struct item *open = walk->open;
	nanos_t gap = next->time - open->end;
	nanos_t stop = next->time;

	if (gap >= walk->gap_threshold)
		stop = open->end;
	else if (gap > 0 && next->type == ITEM_ACTIVITY)
		stop = open->end + gap / 2;
	advance(walk, stop, open->edge->kind, open->edge->operator_id);
	if (gap >= 0) {
		walk->open = NULL;
		walk->last = ITEM_ACTIVITY;
	}
}

static void reach(struct window_walk *walk, const struct item *item)
{
	if (walk->open)
		continue_activity(walk, item);
	if (item->type == ITEM_ACTIVITY && item->time - walk->now < walk->gap_threshold)
		return;
	/* A worker that stopped working, and that a message then reached, was waiting for it. */
	bool waited = item->type == ITEM_RECEIVED &&
		      (walk->last == ITEM_ACTIVITY || walk->last == ITEM_SENT);

	advance(walk, item->time, waited ? GRAPH_WAITING : GRAPH_UNKNOWN, NO_OPERATOR);
}

static void take_item(struct window_walk *walk, const struct item *item)
{
	if (item->type == ITEM_ACTIVITY) {
		if (item->end > item->time) {
			reach(walk, item);
			walk->open = item;
		}
		return;
	}
	reach(walk, item);
	struct window_link *link =
		&g_array_index(walk->window->links, struct window_link, item->link);

	*(item->arrives ? &link->to : &link->from) = walk->node;
	walk->last = item->type;
}

void window_build(struct window *window, const GArray *edges, nanos_t gap_threshold)
{
	g_autoptr(GArray) items = g_array_sized_new(FALSE, FALSE, sizeof(struct item), edges->len);

	g_array_set_size(window->node_times, 0);
	g_array_set_size(window->links, 0);
	array_each(const struct graph_edge, edge, edges)
		add_items(window, items, edge);
	g_array_sort(items, compare_items);

	const struct item *all = (struct item *)(void *)items->data;

	for (guint i = 0; i < items->len;) {
		struct window_walk walk = { window, gap_threshold, all[i].worker,
					    .last = ITEM_CUT };

		add_node(&walk, window->low);
		for (; i < items->len && all[i].worker == walk.worker; i++)
			take_item(&walk, &all[i]);
		reach(&walk, &(struct item){ .time = window->high, .type = ITEM_CUT });
	}
}

/* One window of an activity graph, as nodes and links, and the share of its paths on each link. */
#pragma once

#include "participation/activity_graph.h"

/* A stretch of one activity, a filled gap, or a message. */
struct window_link {
	uint32_t from, to; /* nodes */
	uint32_t worker;   /* a message's is its sender */
	int32_t operator_id;
	enum graph_kind kind;
	double share; /* of all paths through the window, those that use this link */
};

struct window {
	/* Paths run from `low`, 1 ns before anything can happen in the window, to `high`. */
	nanos_t low, high;
	GArray *node_times; /* nanos_t */
	GArray *links;      /* struct window_link */
};

static inline nanos_t window_node_time(const struct window *window, uint32_t node)
{
	return g_array_index(window->node_times, nanos_t, node);
}

/*
 * Replaces the nodes and links by those of `edges`, which all reach into the window. Each worker's
 * links then run from `low` to `high`: gaps under `gap_threshold` are closed, and others filled.
 */
void window_build(struct window *window, const GArray *edges, nanos_t gap_threshold);

/* Sets each link's share, in time linear in the links. All stay 0 if no path gets through. */
void window_count_paths(struct window *window);

/*
 * Critical participation: for each window of time, the part of all its critical paths that goes to
 * each activity, worker and operator. docs/participation.md defines it.
 */
#pragma once

#include "participation/activity_graph.h"
#include "summary/overview.h"

#define DEFAULT_WINDOW SECOND
#define MIN_WINDOW MILLISECOND
#define DEFAULT_GAP_THRESHOLD MICROSECOND
/* Each time that an edge passes from one window into the next makes more work and more rows. */
#define MAX_WINDOW_CROSSINGS (4 << 20)

/* Fails if the window is too short for the graph. */
bool participation_check(const struct activity_graph *graph, nanos_t window, GError **error);

/*
 * Appends rows to the overview for each window of `overview->window` in which anything happened:
 * by window, then by what they group, then the largest first. It amends and sorts the edges.
 * Fails only as participation_check() does.
 */
bool participation_add(struct overview *overview, struct activity_graph *graph,
		       nanos_t gap_threshold, GError **error);

/*
 * Takes activity graphs to critical participation and to `on_graph`. Graphs of the timelines
 * are handled on a thread of their own, so that draining waits for neither.
 */
#pragma once

#include "pipeline/options.h"
#include "summary/overview.h"

struct graphs;

/* It borrows the options, and does nothing unless they have a `window` or an `on_graph`. */
struct graphs *graphs_new(const struct pipeline_options *options);
void graphs_free(struct graphs *graphs);

/*
 * On each of the model's ticks. The last waits until every window is done. Returns the time from
 * which the model must keep its history.
 */
nanos_t graphs_tick(struct graphs *graphs, const struct model *model, bool last);
/* As each request closes. */
void graphs_add_request(struct graphs *graphs, const struct model *model,
			const struct request *outermost);
/* A whole graph from another system. */
bool graphs_add(struct graphs *graphs, struct activity_graph *graph, GError **error);

/* Adds the participation so far: the last window's alone, or all of it. */
void graphs_report(struct graphs *graphs, struct overview *overview, bool latest_only);

/*
 * Turns the timelines into an activity graph for each window, as they grow. A worker is a thread,
 * an operator is a function, and a wake-up is a message.
 */
#pragma once

#include "model/model.h"
#include "participation/activity_graph.h"

#define MAX_WINDOW_EDGES (8 << 20)

/* Takes over the graph, which is NULL for a window with too many edges. */
typedef void graph_fn(struct activity_graph *graph, void *context);

struct thread_graphs;

struct thread_graphs *thread_graphs_new(nanos_t window, graph_fn *take, void *context);
void thread_graphs_free(struct thread_graphs *graphs);

/* Call it as each request closes: its hand-offs tell which idle waits were for something. */
void thread_graphs_add_request(struct thread_graphs *graphs, const struct model *model,
			       const struct request *outermost);

/*
 * Call it on each of the model's ticks. A window is given about a second after it ends. Returns the
 * time from which the model must keep its history.
 */
nanos_t thread_graphs_tick(struct thread_graphs *graphs, const struct model *model, bool last);

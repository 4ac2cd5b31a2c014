/*
 * Takes activity graphs to critical participation and to .msgpack files. Graphs of the timelines
 * are handled on a thread of their own, so that draining waits for neither.
 */
#pragma once

#include "cli/outputs.h"
#include "model/model.h"
#include "participation/activity_graph.h"

struct graphs;

/* The outputs have begun. It does nothing unless they or the options ask for graphs. */
struct graphs *graphs_new(const struct options *options, const struct outputs *outputs);
/* Before the model is freed. */
void graphs_free(struct graphs *graphs);

bool graphs_are_wanted(const struct options *options);

/* On each of the model's ticks. The last returns when every window is done. */
void graphs_tick(struct graphs *graphs, struct model *model, bool last);
/* A whole graph from another system. */
bool graphs_add(struct graphs *graphs, struct activity_graph *graph, GError **error);

/* Adds the participation so far: the last window's alone, or all of it. */
void graphs_report(struct graphs *graphs, struct overview *overview, bool latest_only);

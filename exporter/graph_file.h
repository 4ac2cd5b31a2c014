/* Writes activity graphs as SnailTrail's records: seven MessagePack integers each. */
#pragma once

#include <stdio.h>

#include "participation/activity_graph.h"

/* The caller opens, checks and closes the file. */
struct graph_file {
	FILE *file;
	int64_t messages; /* written so far, which numbers the next */
};

/* Appends two records for each edge, in the graph's order. The format has no place for names. */
void graph_file_write(struct graph_file *out, const struct activity_graph *graph);

/* Completes traces that other systems made, so that summaries and views can treat them as ours. */
#pragma once

#include "trace/trace.h"

/* For a trace of spans alone: adds steps by tree_path()'s rule, lanes, edges and attributes. */
void span_path_mark(struct trace *trace);

/* Sets the waitspan.* attributes from the steps. */
void span_path_annotate(struct trace *trace);

/* Puts each span on a lane where it nests, and draws edges where a child is on another lane. */
void span_lanes_add(struct trace *trace, const GArray *tree_nodes);
/* Puts every lane's states and calls in start order. */
void span_lanes_sort(struct trace *trace);

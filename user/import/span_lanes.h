/* Spans seldom say which thread ran them, so a lane of theirs is a row in which they nest. */
#pragma once

#include "trace/trace.h"

/* Puts each span on a lane where it nests, and draws edges where a child is on another lane. */
void span_lanes_add(struct trace *trace, const GArray *tree_nodes);
/* Puts every lane's states and calls in start order. */
void span_lanes_sort(struct trace *trace);

/* Completes traces that other systems made, so that summaries and views can treat them as ours. */
#pragma once

#include "trace/trace.h"

/* Whether its parent does not wait for it. */
bool span_is_detached(const struct trace *trace, const struct span *span);

/* For a trace of spans alone: adds steps by tree_path()'s rule, lanes, edges and attributes. */
void span_path_mark(struct trace *trace);

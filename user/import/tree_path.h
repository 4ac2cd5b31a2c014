/*
 * The critical path of a span tree from its shape alone, by Jaeger's rule: going back from a span's
 * end, enter the child that ends last; from that child's start, the sibling that ends last before
 * it. Unlike in Jaeger, a sibling that ends exactly then counts. Children are clipped to parents.
 */
#pragma once

#include "trace/trace.h"

struct tree_node {
	nanos_t start, end;
	uint32_t parent; /* a lower index; NO_INDEX for the root, which is first */
	bool detached;   /* its parent does not wait for it */
	bool on_path;    /* set by tree_path() */
};

struct tree_section {
	nanos_t start, end;
	uint32_t node;
};

/* The sections in time order. They tile the root, and none is empty. */
GArray *tree_path(GArray *nodes);

/* One request's critical path as the boxes of a diagram, named so that other requests' match. */
#pragma once

#include "trace/trace.h"

/* A longer path keeps its longest stages. */
#define MAX_STAGES 96

/* The time that one visit to a thread spent in one function. Text points into the trace. */
struct stage {
	const char *host, *process, *thread;
	unsigned hop;           /* how many processes away from the request's own */
	unsigned trip;          /* how often the path has left that one */
	const char *call;       /* or a mark, for a visit with no probed call; or NULL */
	bool alone;             /* it is the whole of its visit */
	enum activity activity; /* the largest */
	nanos_t time;
	enum edge_kind arrival; /* how the path came to this thread */
	const char *key;        /* of that hand-off or message; or NULL */
};

/* struct stage, in the order of the path. */
GArray *stages_of(const struct trace *trace);

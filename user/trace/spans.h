/* Makes the trace of a kept request. */
#pragma once

#include "path/path.h"
#include "trace/trace.h"

#define DEFAULT_MIN_WAIT (100 * MICROSECOND)

struct span_options {
	nanos_t min_wait;
	bool remote_parents; /* a root names the parent that another tracer saw */
	bool lanes;          /* with the threads' states and calls, and the edges between them */
	bool edges;          /* with those alone */
};

/*
 * A trace with a root alone, which has its request's attributes and cause. It is cheap enough for
 * any request. The attributes of roots that nest in it are added, where it has none of that name.
 */
struct trace *trace_head(const struct request *outermost, const struct cause *cause);

/* The path is spent: its times are changed. */
struct trace *trace_from_path(struct path *path, const struct model *model,
			      const struct span_options *options);

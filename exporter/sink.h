/* Where kept traces go: a backend, or a file in some format. One thread at a time calls a sink. */
#pragma once

#include <stdio.h>

#include "summary/overview.h"
#include "trace/trace.h"

struct sink_counts {
	uint64_t spans_exported, spans_dropped;
};

struct sink {
	/* Takes a reference if it keeps the trace. A failure is remembered for `finish`. */
	void (*add)(struct sink *sink, struct trace *trace);
	/* Called once, after the last trace. False if anything was not delivered or written. */
	bool (*finish)(struct sink *sink, const struct overview *overview, GError **error);
	/* For sinks that deliver spans; else NULL. Any thread may call it, at any time. */
	struct sink_counts (*counts)(struct sink *sink);
	/* Makes `finish` give up at once; or NULL. Any thread may call it. */
	void (*cancel)(struct sink *sink);
	void (*free)(struct sink *sink);
	bool wants_lanes; /* the traces' lane states, lane calls and edges */
};

/* Makes a sink that writes one format to `file`, which the caller opens, checks and closes. */
typedef struct sink *file_sink_fn(FILE *file);

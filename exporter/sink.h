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
	/* For a file that is written whole: writes what there is so far. Else NULL. */
	void (*write)(struct sink *sink, const struct overview *overview, FILE *file);
	FILE *file; /* where sink_write_last() does that */
	/* For sinks that deliver spans; else NULL. Any thread may call it, at any time. */
	struct sink_counts (*counts)(struct sink *sink);
	/* Makes `finish` give up at once; or NULL. Any thread may call it. */
	void (*cancel)(struct sink *sink);
	void (*free)(struct sink *sink);
	bool wants_lanes; /* the traces' lane states, lane calls and edges */
};

/* The `finish` of a sink that has a `write`. */
static inline bool sink_write_last(struct sink *sink, const struct overview *overview,
				   GError **error G_GNUC_UNUSED)
{
	sink->write(sink, overview, sink->file);
	return true;
}

/* Makes a sink that writes one format to `file`, which the caller opens, checks and closes. */
typedef struct sink *file_sink_fn(FILE *file);

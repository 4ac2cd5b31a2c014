/* The options of `waitspan trace`: whom to trace, and what to probe. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"

struct trace_options {
	struct options shared;
	struct capture_options capture;
	GArray *pids;
	char *cgroup, *name;
};

/*
 * The caller has zeroed them. `capture.command` points into `argv`. Another command gives `more`
 * options, sets `shared.only`, and gets no COMMAND; for `trace`, that is NULL.
 */
bool trace_options_parse(struct trace_options *options, const GOptionEntry *more, int argc,
			 char **argv, GError **error);
void trace_options_clear(struct trace_options *options);
typedef struct trace_options TraceOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TraceOptions, trace_options_clear)

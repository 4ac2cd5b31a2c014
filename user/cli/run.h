/* One run of `trace` or `report`: a pipeline, set up by the options and joined to the outputs. */
#pragma once

#include "cli/outputs.h"
#include "pipeline/pipeline.h"

struct run {
	const struct options *options;
	struct outputs *outputs;
	struct pipeline *pipeline;
	GArray *graph_files;           /* struct graph_file */
	const struct capture *capture; /* of a live run; or NULL */
};

/* The outputs have begun. It borrows both. */
struct run *run_new(const struct options *options, struct outputs *outputs);
void run_free(struct run *run);
typedef struct run Run;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

enum overview_kind {
	OVERVIEW_SO_FAR,
	OVERVIEW_FOR_FILES, /* the same, with all that the outputs draw */
	OVERVIEW_FINAL,     /* ends the stream first */
};

/* The pipeline's overview with the outputs' counters. */
struct overview *run_overview(const struct run *run, enum overview_kind kind);

/* waitspan report --compare: two runs' typical paths, step against step. */
#pragma once

#include "cli/run.h"

/* Puts one file through the pipeline. */
typedef bool read_input_fn(const char *path, struct run *run, GError **error);

bool compare_runs(const struct options *options, char **files, read_input_fn *read_input,
		  GError **error);

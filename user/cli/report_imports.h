/* `report` on other systems' files: Spark logs, activity graphs and span files. */
#pragma once

#include "cli/run.h"

/* Whether it is plainly not a recording. False for a file that cannot be read. */
bool is_import(const char *path);

bool report_imports(struct options *options, char *const *files, GError **error);

/* Adds the traces of one file. */
bool read_imported_traces(const char *path, struct run *run, GError **error);

/* How `trace` and `report` end. */
#pragma once

#include "cli/run.h"

/* Finishes the pipeline and the outputs. The overview is returned even if one of them failed. */
struct overview *results_write(struct run *run, GError **error);
/* Prints the summary and any warnings, and writes --stats. False if `error` is set by then. */
bool results_print(struct run *run, const struct overview *overview, GError **error);
/* Both. */
bool results_deliver(struct run *run, GError **error);
/* Writes the files and prints the summary, of a run that goes on. */
void results_so_far(struct run *run);

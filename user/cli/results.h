/* How `trace` and `report` end. */
#pragma once

#include "cli/run.h"

/* Finishes the pipeline and the outputs, prints the summary and any warnings, and writes --stats.
 */
bool results_deliver(struct run *run, GError **error);

/* How `trace` and `report` end. */
#pragma once

#include "cli/pipeline.h"

/* Finishes the pipeline and the outputs, prints the summary and any warnings, and writes --stats.
 */
bool results_deliver(struct pipeline *pipeline, GError **error);

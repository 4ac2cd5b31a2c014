/* Corrects a trace for hosts whose clocks disagree, where the order of a call shows that they do.
 */
#pragma once

#include "trace/trace.h"

/* Parents must come before their children. Returns the largest shift, or 0 if nothing moved. */
nanos_t span_skew_correct(struct trace *trace);

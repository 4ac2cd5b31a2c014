/* Times for the spans that a file gives no usable ones: missing, negative, or years off. */
#pragma once

#include "import/span_set.h"

/* Gives every span and event a time, and counts the spans that needed it in `set`. */
void span_times_mend(struct trace *trace, struct span_set *set);

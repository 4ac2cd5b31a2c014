/* Latencies and causes over every request, in memory that doesn't grow with their number. */
#pragma once

#include "path/path.h"
#include "summary/overview.h"

#define MAX_WORST 5

struct summary;

struct summary *summary_new(void);
void summary_free(struct summary *summary);

/* After sketches, call summary_settle() before the model's history changes. */
void summary_add_path(struct summary *summary, const struct cause *cause, const struct path *path);
void summary_settle(struct summary *summary);
/* For a trace that came from another system. */
void summary_add_trace(struct summary *summary, const struct trace *trace);
/* Whether a trace this long would be among the slowest few. */
bool summary_wants_worst(const struct summary *summary, nanos_t duration);
/* Remembers the trace if it is among the slowest few. */
void summary_offer_worst(struct summary *summary, struct trace *trace);

/* Fills in the request counts, latencies, causes and worst traces. */
void summary_report(const struct summary *summary, struct overview *overview);

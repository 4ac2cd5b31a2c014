/* A bounded choice among any number of traces: the slowest, and a fair sample of the rest. */
#pragma once

#include "trace/trace.h"

/* The limits of each half. A half always holds one trace, however large. */
#define SELECTION_HALF_TRACES 500
#define SELECTION_HALF_BYTES ((size_t)48 << 20)

struct selection;

struct selection *selection_new(void);
void selection_free(struct selection *selection);
void selection_offer(struct selection *selection, struct trace *trace);
uint64_t selection_offered(const struct selection *selection);
/* Slowest first. The traces last as long as the selection. */
GPtrArray *selection_traces(const struct selection *selection);

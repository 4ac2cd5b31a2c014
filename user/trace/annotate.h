/*
 * Writes what we found about a trace as its waitspan.* attributes, for backends and files. Our own
 * code reads the typed fields instead: only an importer looks such an attribute up.
 */
#pragma once

#include "trace/trace.h"

/* Gives the trace its own copy of the cause, the sentence for it, and the root's attributes. */
void trace_set_cause(struct trace *trace, const struct cause *cause);
/* Its part in the critical path. */
void trace_annotate_span(struct trace *trace, struct span *span, bool on_path, nanos_t share);
void trace_annotate_activity(struct trace *trace, struct span *span, enum activity activity);
/* How far it was moved, to correct its host's clock. */
void trace_annotate_clock_shift(struct trace *trace, struct span *span, nanos_t shift);

/* For spans and steps that an importer made: finds the cause, and annotates every span. */
void trace_annotate_from_steps(struct trace *trace);

const char *span_role_name(enum span_role role);
/* Whether it is one of ours, rather than what a probe or the program recorded. */
bool attr_is_annotation(const struct attr *attr);
/* The reason and its holder, on a root or a wait. */
void trace_annotate_underlying(struct trace *trace, GArray *attrs,
			       const struct underlying *beneath);

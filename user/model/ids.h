/* Trace and span ids that tracers on different hosts arrive at without talking to each other. */
#pragma once

#include "model/request.h"

/* Takes what a root's trace=, id=, parent= and traceparent= fields give. */
void ids_take(struct request *request, const struct probe *probe, const struct call_event *event);

/* The span id that the hash of an id= or parent= list stands for in this trace. */
uint64_t ids_span_id(const struct request *outermost, uint64_t list_hash);

/* Reads a W3C traceparent header. False, with nothing changed, if it is malformed. */
bool ids_parse_traceparent(const char *text, uint64_t trace_id[2], uint64_t *parent);

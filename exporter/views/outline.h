/* One request's critical path in a few lines: the calls that took the time, and who they awaited.
 */
#pragma once

#include "exporter/views/lines.h"
#include "trace/trace.h"

struct outline;

/* The trace must outlive it. */
struct outline *outline_new(const struct trace *trace);
void outline_free(struct outline *outline);
typedef struct outline Outline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* Adds at most `rows` lines, which go under one that names the request. */
void outline_render(const struct outline *outline, struct lines *lines, unsigned rows);

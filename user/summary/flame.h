/* Critical-path time by stack: the calls and threads down to a step, and then its activity. */
#pragma once

#include "trace/trace.h"

/* Past this much text, the time of a new stack goes to "(other stacks)". */
#define FLAME_MAX_BYTES ((size_t)8 << 20)
/* A deeper stack keeps its innermost spans. */
#define FLAME_MAX_SPANS 100

struct flame;

struct flame *flame_new(void);
void flame_free(struct flame *flame);
void flame_add(struct flame *flame, const struct trace *trace);
/* Sorted lines of "outer;inner;[activity] NANOSECONDS". */
char *flame_folded(const struct flame *flame);

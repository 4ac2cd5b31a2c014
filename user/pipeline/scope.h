/* Which requests a run is about: --where, --since, --until and --request. */
#pragma once

#include "trace/trace.h"

enum moment_kind {
	MOMENT_NONE,
	MOMENT_AFTER_START,
	MOMENT_TIME_OF_DAY, /* local, on the day that puts it nearest to the run */
	MOMENT_DATE,        /* from 1970 */
};

struct moment {
	enum moment_kind kind;
	nanos_t time;
};

/* All zero is every request. */
struct scope {
	char **conditions; /* "NAME=GLOB" or "NAME!=GLOB"; or NULL */
	char *request;     /* an id, or NULL */
	struct moment since, until;
	nanos_t from, to; /* from 1970, once scope_start() has been called */
};

/* "90s", "14:02", "14:02:41.5" or "2026-03-01 14:02". `text` may be NULL. */
bool moment_parse(const char *option, const char *text, struct moment *moment, GError **error);
bool scope_check(const struct scope *scope, GError **error);

/* The run began then, from 1970. */
void scope_start(struct scope *scope, nanos_t start);

static inline bool scope_overlaps(const struct scope *scope, nanos_t start, nanos_t end)
{
	return end >= scope->from && start <= scope->to;
}

static inline bool scope_reads_attributes(const struct scope *scope)
{
	return scope->conditions || scope->request;
}

static inline bool scope_is_narrow(const struct scope *scope)
{
	return scope_reads_attributes(scope) || scope->since.kind || scope->until.kind;
}

bool scope_matches(const struct scope *scope, const struct trace *trace);

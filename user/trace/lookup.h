/* A request's attributes, by the names that people type. */
#pragma once

#include "trace/trace.h"

/*
 * The value as text, to be freed; or NULL. `name` is an attribute of the root or of its process, in
 * any letter case; or the end of one, as "pool" is of "ceph.pool"; or one of the few in lookup.c.
 */
char *trace_lookup(const struct trace *trace, const char *name);
/* Whether `id` is the start of its trace id, or an id that its daemon gave it. */
bool trace_has_id(const struct trace *trace, const char *id);
/* Adds the names that it has to a set, which owns them. */
void trace_list_names(const struct trace *trace, GHashTable *names);
/* NULL for a value that is no number, flag or text. Free it. */
char *attr_value_text(const struct attr *attr);

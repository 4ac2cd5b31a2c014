/* Latency and causes for each value of one attribute: which OSD, pool, client or statement? */
#pragma once

#include "summary/overview.h"

#define MAX_VALUES 4096 /* further values are counted under "(others)" */

/* A table from a value to its sums, to be freed with g_hash_table_unref(). */
GHashTable *breakdown_new(void);
/* `value` is NULL for a request that has none. */
void breakdown_add(GHashTable *breakdown, const char *value, const struct cause *cause,
		   bool is_slow);
void breakdown_report(GHashTable *breakdown, struct overview *overview);

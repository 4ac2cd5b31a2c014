/* Loops over GLib's containers of pointers, as array_each() is for a GArray. */
#pragma once

#include "base/base.h"

/* Visits each pointer in a GPtrArray, which holds no NULL. */
#define pointer_each(type, item, array)                                         \
	for (type **item##_at = (type **)(array)->pdata, *item;                 \
	     item##_at && item##_at < (type **)(array)->pdata + (array)->len && \
	     (item = *item##_at);                                               \
	     item##_at++)

static inline GHashTableIter hash_begin(GHashTable *table)
{
	GHashTableIter iter;

	g_hash_table_iter_init(&iter, table);
	return iter;
}

/* Visits each value in a GHashTable. `break` leaves it, and ITEM_iter is its iterator. */
#define hash_each(type, item, table)                                                      \
	for (GHashTableIter item##_iter = hash_begin(table), *item##_once = &item##_iter; \
	     item##_once; item##_once = NULL)                                             \
		for (type * item; g_hash_table_iter_next(&item##_iter, NULL, (void **)&item);)

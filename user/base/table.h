/*
 * A hash table from numbers to pointers, for what is looked up on every event: GHashTable divides
 * and calls through pointers, at five times the cost. All zero is an empty one.
 */
#pragma once

#include "base/base.h"

struct table_slot {
	uint64_t key;
	void *value; /* NULL where the slot is free */
};

struct table {
	struct table_slot *slots;
	uint32_t size, mask;
};

static inline uint32_t table_home(const struct table *table, uint64_t key)
{
	return (key * 0x9e3779b97f4a7c15ULL >> 32) & table->mask;
}

/* The key's slot, or the free one where it would go. The table has slots. */
static inline struct table_slot *table_seek(const struct table *table, uint64_t key)
{
	uint32_t i = table_home(table, key);

	while (table->slots[i].value && table->slots[i].key != key)
		i = (i + 1) & table->mask;
	return &table->slots[i];
}

static inline void *table_get(const struct table *table, uint64_t key)
{
	return table->size ? table_seek(table, key)->value : NULL;
}

/* Adds or replaces. `value` is not NULL. */
void table_set(struct table *table, uint64_t key, void *value);
/* Returns the value that the key had, or NULL. */
void *table_remove(struct table *table, uint64_t key);

/* Removes the entries for which `is_done` returns true; it may free them. */
void table_sweep(struct table *table, bool (*is_done)(void *value, void *context), void *context);
/* Empties it. `release` may be NULL. */
void table_clear(struct table *table, GDestroyNotify release);

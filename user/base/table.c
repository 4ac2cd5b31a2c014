/* Linear probing, at most a quarter full. */
#include "base/table.h"

#define FIRST_SLOTS 8

static uint32_t n_slots(const struct table *table)
{
	return table->slots ? table->mask + 1 : 0;
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->mask = MAX(FIRST_SLOTS, 2 * n_slots(&old)) - 1;
	table->slots = g_new0(struct table_slot, table->mask + 1);
	for (uint32_t i = 0; i < n_slots(&old); i++)
		if (old.slots[i].value)
			*table_seek(table, old.slots[i].key) = old.slots[i];
	g_free(old.slots);
}

void table_set(struct table *table, uint64_t key, void *value)
{
	if (4 * table->size >= table->mask)
		grow(table);

	struct table_slot *slot = table_seek(table, key);

	table->size += !slot->value;
	*slot = (struct table_slot){ key, value };
}

/* Later entries move up, where the gap would cut them off from their home. */
static void vacate(struct table *table, uint32_t gap)
{
	uint32_t mask = table->mask;

	for (uint32_t i = (gap + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
		if (((i - table_home(table, table->slots[i].key)) & mask) >= ((i - gap) & mask)) {
			table->slots[gap] = table->slots[i];
			gap = i;
		}
	}
	table->slots[gap].value = NULL;
	table->size--;
}

void *table_remove(struct table *table, uint64_t key)
{
	struct table_slot *slot = table->size ? table_seek(table, key) : NULL;
	void *value = slot ? slot->value : NULL;

	if (value)
		vacate(table, slot - table->slots);
	return value;
}

void table_sweep(struct table *table, bool (*is_done)(void *value, void *context), void *context)
{
	uint32_t start = 0;

	if (!table->size)
		return;
	/* Nothing moves across a free slot, so from there each entry is met once. */
	while (table->slots[start].value)
		start++;
	for (uint32_t step = 1; step <= table->mask; step++) {
		uint32_t i = (start + step) & table->mask;

		while (table->slots[i].value && is_done(table->slots[i].value, context))
			vacate(table, i);
	}
}

void table_clear(struct table *table, GDestroyNotify release)
{
	for (uint32_t i = 0; release && i < n_slots(table); i++)
		if (table->slots[i].value)
			release(table->slots[i].value);
	g_free(table->slots);
	*table = (struct table){ 0 };
}

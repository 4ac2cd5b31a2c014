#include "drain/reading.h"

#include <unistd.h>

#include "binary/lookup.h"
#include "binary/x86/accessor.h"

#define PAGE 4096
#define MAX_LIST_NODES 4096

/* What `it` and `base` stand for. */
struct slot_search {
	uint64_t slot, base;
};

void reading_clear(struct reading *reading)
{
	g_clear_pointer(&reading->pages, g_hash_table_unref);
	table_clear(&reading->found, NULL);
}

static const uint8_t *page_at(struct reading *reading, uint64_t address)
{
	void *key = GSIZE_TO_POINTER(address / PAGE), *page = NULL;

	reading->pages = reading->pages ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (g_hash_table_lookup_extended(reading->pages, key, NULL, &page) || address < PAGE ||
	    address >> 56 || g_hash_table_size(reading->pages) == MAX_READING_PAGES)
		return page;
	page = g_malloc(PAGE);
	if (pread(reading->memory, page, PAGE, address / PAGE * PAGE) != PAGE)
		g_clear_pointer(&page, g_free);
	g_hash_table_insert(reading->pages, key, page);
	return page;
}

static bool load(struct reading *reading, uint64_t address, unsigned size, uint64_t *value)
{
	*value = 0;
	for (unsigned i = 0; i < size; i++) {
		const uint8_t *page = page_at(reading, address + i);

		if (!page)
			return false;
		*value |= (uint64_t)page[(address + i) % PAGE] << 8 * i;
	}
	return true;
}

static bool all_hold(struct reading *reading, const struct spec_condition *conditions,
		     unsigned count, const struct slot_search *search);
static bool evaluate(struct reading *reading, const struct expr *expr,
		     const struct slot_search *search, uint64_t *value);

static bool add_learned(struct reading *reading, const struct learned_offset *learned,
			uint64_t *value)
{
	struct slot_search search = { .base = *value };
	/* One that is learned in a given structure is the same wherever it is used. */
	uintptr_t known = (uintptr_t)table_get(&reading->found, (uintptr_t)learned);

	if (known) {
		*value += known - 1;
		return true;
	}
	if (learned->within && !reading_number(reading, learned->within, &search.base))
		return false;
	search.slot = search.base;
	for (unsigned i = 0; i < MAX_LIST_NODES && search.base; i++) {
		if (!learned->is_list)
			search.slot =
				search.base + learned->least + i * (learned->within ? 4UL : 8UL);
		if (learned->is_list
			    ? !load(reading, search.slot + learned->least, 8, &search.slot) ||
				      search.slot == search.base
			    : search.slot - search.base > learned->most)
			break;
		if (all_hold(reading, learned->conditions, learned->n_conditions, &search)) {
			*value += search.slot - search.base;
			if (learned->within)
				table_set(&reading->found, (uintptr_t)learned,
					  GSIZE_TO_POINTER(search.slot - search.base + 1));
			return true;
		}
	}
	return false;
}

static uint64_t narrowed(uint64_t value, const struct expr_step *step)
{
	unsigned spare = (64 - 8 * step->size) & 63;

	return step->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare)
			       : value << spare >> spare;
}

static bool take_step(struct reading *reading, const struct expr_step *step, uint64_t *value)
{
	int64_t offset = step->offset;

	if (step->kind == STEP_LEARNED)
		return add_learned(reading, step->learned, value);
	if (step->kind == STEP_LOAD && !load(reading, *value, step->size, value))
		return false;
	if (step->kind == STEP_LOAD || step->kind == STEP_CAST) {
		*value = narrowed(*value, step);
		return true;
	}
	if (step->kind != STEP_ADD &&
	    (step->kind != STEP_ACCESSOR ||
	     !accessor_offset(g_array_index(reading->modules, struct module, 0).binary,
			      step->member, &offset, NULL)))
		return false;
	*value += offset;
	return true;
}

/* A search asks for the same one at every slot. */
static bool find_variable(struct reading *reading, const char *symbol, uint64_t *address)
{
	*address = (uintptr_t)table_get(&reading->found, (uintptr_t)symbol);
	if (*address)
		return true;
	if (!lookup_variable(reading->modules, symbol, address, NULL))
		return false;
	table_set(&reading->found, (uintptr_t)symbol, GSIZE_TO_POINTER(*address));
	return true;
}

static bool evaluate(struct reading *reading, const struct expr *expr,
		     const struct slot_search *search, uint64_t *value)
{
	*value = expr->base == BASE_ARG        ? reading->argument
		 : expr->base == BASE_SLOT     ? search->slot
		 : expr->base == BASE_SEARCHED ? search->base
					       : expr->number;
	if (++reading->steps > MAX_READING_STEPS ||
	    (expr->base == BASE_SYMBOL && !find_variable(reading, expr->symbol, value)))
		return false;
	for (unsigned i = 0; i < expr->n_steps; i++)
		if (!take_step(reading, &expr->steps[i], value))
			return false;
	return true;
}

static bool is_signed(const struct expr *expr)
{
	for (unsigned i = expr->n_steps; i--;)
		if (expr->steps[i].size)
			return expr->steps[i].is_signed;
	return false;
}

static bool all_hold(struct reading *reading, const struct spec_condition *conditions,
		     unsigned count, const struct slot_search *search)
{
	for (const struct spec_condition *each = conditions; each < conditions + count; each++) {
		uint64_t value, other = each->operand;

		if (!evaluate(reading, &each->expr, search, &value) ||
		    (each->other && !evaluate(reading, each->other, search, &other)))
			return false;

		bool is_less =
			is_signed(&each->expr) ? (int64_t)value < (int64_t)other : value < other;
		enum spec_comparison found = value == other ? COMPARE_EQUAL
					     : is_less      ? COMPARE_LESS
							    : COMPARE_GREATER;

		if (each->comparison == COMPARE_NOT_EQUAL ? found == COMPARE_EQUAL
							  : found != each->comparison)
			return false;
	}
	return true;
}

bool reading_number(struct reading *reading, const struct expr *expr, uint64_t *value)
{
	return evaluate(reading, expr, &(struct slot_search){ 0 }, value);
}

bool reading_holds(struct reading *reading, const struct spec_condition *conditions, unsigned count)
{
	return all_hold(reading, conditions, count, &(struct slot_search){ 0 });
}

char *reading_text(struct reading *reading, uint64_t address, size_t size)
{
	g_autofree char *text = g_malloc0(size);
	uint64_t byte = 1;

	for (size_t i = 0; byte && i + 1 < size; text[i++] = byte)
		if (!load(reading, address + i, 1, &byte))
			return NULL;
	return g_steal_pointer(&text);
}

#include "binary/cfi.h"
#include "binary/names.h"
#include "binary/symbols.h"

/* Of one address. Thousands of empty functions may be folded into one. */
#define MAX_ALIASES 64

struct named_function {
	struct function function;
	char *name; /* demangled on first use */
	char symbol[];
};

struct function *function_new(struct function fields, char *name)
{
	size_t size = strlen(fields.symbol) + 1;
	struct named_function *named = g_malloc(sizeof(*named) + size);

	*named = (struct named_function){ fields, name };
	named->function.symbol = memcpy(named->symbol, fields.symbol, size);
	return &named->function;
}

void function_free(void *function)
{
	g_free(((struct named_function *)function)->name);
	g_free(function);
}

/* Assembly often lacks a size, and then its unwind information may know. */
static uint64_t size_of(struct binary *binary, const struct symbol *symbol)
{
	const struct code_range *range =
		symbol->size ? NULL : cfi_range_at(binary, symbol->address);

	return range ? range->end - symbol->address : symbol->size;
}

const struct function *function_of_symbol(struct binary *binary, const struct symbol *symbol)
{
	if (!binary->functions)
		binary->functions =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, function_free);

	struct function *function = g_hash_table_lookup(binary->functions, &symbol->address);

	if (function)
		return function;

	struct function fields = {
		.binary = binary,
		.address = symbol->address,
		.size = size_of(binary, symbol),
		.symbol = symbol->name,
	};

	function = function_new(fields, NULL);
	g_hash_table_insert(binary->functions, &function->address, function);
	return function;
}

/* In Go, "cache.warm" is a whole name. */
static char *name_in(const struct binary *binary, const char *symbol)
{
	return binary->is_go && *symbol != '_' ? g_strdup(symbol) : name_of_symbol(symbol);
}

const char *function_name(const struct function *function)
{
	struct named_function *named = (struct named_function *)function;

	if (!named->name)
		named->name = name_in(function->binary, function->symbol);
	return named->name;
}

static bool is_reserved(const char *name)
{
	return *name == '_' && !strstr(name, "::");
}

/* "__read" and "read", or "open64" and "open", are one function on purpose. */
static bool is_mere_alias(const char *name, const char *other)
{
	size_t shorter = MIN(strlen(name), strlen(other));

	if (is_reserved(name) || is_reserved(other))
		return true;
	return strncmp(name, other, shorter) == 0 &&
	       (g_str_equal(name + shorter, other + shorter) || g_str_equal(name + shorter, "64") ||
		g_str_equal(other + shorter, "64"));
}

static char *comparable_name(struct binary *binary, const char *symbol, bool with_templates)
{
	g_autofree char *name = name_in(binary, symbol);

	return with_templates ? g_steal_pointer(&name) : name_without_templates(name);
}

char *function_folded_with(const struct function *function, bool with_instances)
{
	size_t count = 0;
	const struct symbol *all =
		function->usdt ? NULL
			       : symbols_starting_at(function->binary, function->address, &count);

	if (count < 2)
		return NULL;

	g_autofree char *own = comparable_name(function->binary, function->symbol, with_instances);
	g_autoptr(GHashTable) others = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *first = NULL;

	for (size_t i = 0; i < MIN(count, MAX_ALIASES); i++) {
		g_autofree char *name =
			comparable_name(function->binary, all[i].name, with_instances);

		/* One with no size is a label, and a thunk is a way into the same method. */
		if (!all[i].size || all[i].is_ifunc || symbol_is_thunk(all[i].name) ||
		    is_mere_alias(own, name))
			continue;
		first = first ?: g_strdup(name);
		g_hash_table_add(others, g_steal_pointer(&name));
	}
	if (g_hash_table_size(others) < 2)
		return g_steal_pointer(&first);
	return g_strdup_printf("%s and %s%u more", first, count > MAX_ALIASES ? "at least " : "",
			       g_hash_table_size(others) - 1);
}

char *binary_name_at(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symbol_at(binary, address);

	if (!symbol)
		return NULL;

	const struct function *function = function_of_symbol(binary, symbol);
	g_autofree char *others = function_folded_with(function, false);

	return g_strconcat(function_name(function), others ? " or " : NULL, others, NULL);
}

bool function_is_clone(const struct function *function)
{
	return symbol_is_clone(function->symbol);
}

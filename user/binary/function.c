#include "binary/cfi.h"
#include "binary/names.h"
#include "binary/symbols.h"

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

const struct function *binary_function_at(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symbol_at(binary, address);

	return symbol ? function_of_symbol(binary, symbol) : NULL;
}

const char *function_name(const struct function *function)
{
	struct named_function *named = (struct named_function *)function;

	if (!named->name)
		named->name = name_of_symbol(function->symbol);
	return named->name;
}

bool function_is_clone(const struct function *function)
{
	return symbol_is_clone(function->symbol);
}

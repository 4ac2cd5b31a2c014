#include <fnmatch.h>

#include "base/text.h"
#include "binary/cfi.h"
#include "binary/lookup.h"
#include "binary/names.h"
#include "binary/pattern.h"
#include "binary/symbols.h"
#include "binary/usdt.h"
#include "binary/x86/ifunc.h"

#define MAX_SCOPES_SHOWN 8

struct candidate {
	const struct module *module;
	const struct symbol *symbol;
	enum match match;
};

static bool is_address(const char *pattern)
{
	return g_ascii_strncasecmp(pattern, "0x", 2) == 0;
}

/* Copies of the modules to search, without references of their own. */
static GArray *select_modules(const GArray *modules, const char *file, const char *pattern)
{
	GArray *selected = g_array_new(false, false, sizeof(struct module));
	bool program_only = strcmp(pattern, "*") == 0 || is_address(pattern);

	array_each(const struct module, module, modules) {
		if (file ? binary_is_called(module->binary, file)
			 : module->is_program || !program_only)
			g_array_append_val(selected, *module);
	}
	return selected;
}

static enum match best_match(const GArray *candidates, bool (*counts)(const struct candidate *))
{
	enum match best = MATCH_NONE;

	array_each(const struct candidate, candidate, candidates)
		if (!counts || counts(candidate))
			best = MAX(best, candidate->match);
	return best;
}

static bool is_the_programs(const struct candidate *candidate)
{
	return candidate->module->is_program;
}

static bool is_exported(const struct candidate *candidate)
{
	return !candidate->symbol->is_local;
}

/*
 * With its debug symbols installed, a library has thousands of private names, such as "compare".
 * They give way to the program's own, and to another library's exported ones. A library that
 * exports the name keeps its private ones too, which are that function's clones.
 */
static void drop_private_namesakes(GArray *candidates)
{
	g_autoptr(GHashTable) exporters = g_hash_table_new(NULL, NULL);
	bool program_has_one = best_match(candidates, is_the_programs) != MATCH_NONE;
	enum match exported = best_match(candidates, is_exported);

	array_each(const struct candidate, candidate, candidates)
		if (is_the_programs(candidate) ||
		    (is_exported(candidate) && candidate->match == exported))
			g_hash_table_add(exporters, (void *)candidate->module);
	array_each(struct candidate, candidate, candidates)
		if (!is_exported(candidate) && (program_has_one || exported >= candidate->match) &&
		    !g_hash_table_contains(exporters, candidate->module))
			candidate->match = MATCH_NONE;
}

/* The symbols that match best: a whole name hides those that only end in it. */
static GArray *find_candidates(const GArray *modules, const char *text, enum symbol_kind kind)
{
	GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
	g_auto(Pattern) pattern = pattern_new(text);

	array_each(const struct module, module, modules) {
		const GArray *symbols = symbols_containing(module->binary, kind, pattern.needle);

		array_each(const struct symbol, symbol, symbols) {
			struct candidate candidate = { module, symbol,
						       pattern_match(&pattern, symbol->name) };

			if (candidate.match != MATCH_NONE)
				g_array_append_val(candidates, candidate);
		}
	}
	if (pattern.is_glob)
		return candidates;
	drop_private_namesakes(candidates);

	enum match best = best_match(candidates, NULL);
	unsigned n_kept = 0;

	array_each(const struct candidate, candidate, candidates)
		if (candidate->match == best)
			g_array_index(candidates, struct candidate, n_kept++) = *candidate;
	return g_array_set_size(candidates, n_kept);
}

static bool check_one_scope(const GArray *candidates, const char *pattern, GError **error)
{
	g_autoptr(GHashTable) scopes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) list = g_string_new(NULL);

	array_each(const struct candidate, candidate, candidates) {
		g_autofree char *name = name_of_symbol(candidate->symbol->name);
		g_autofree char *plain = name_without_templates(name);
		char *shown = text_printable(plain);

		if (g_hash_table_add(scopes, shown) &&
		    g_hash_table_size(scopes) <= MAX_SCOPES_SHOWN)
			g_string_append_printf(list, "\n  %s", shown);
	}

	unsigned count = g_hash_table_size(scopes);

	if (count > MAX_SCOPES_SHOWN)
		g_string_append_printf(list, "\n  and %u more", count - MAX_SCOPES_SHOWN);
	return count <= 1 ||
	       fail_usage(error, "\"%s\" is in %u scopes; name one, or all with '*::%s':%s",
			  pattern, count, pattern, list->str);
}

static void add_functions(GPtrArray *functions, struct binary *binary, const struct symbol *symbol)
{
	const struct symbol *first = symbol_at(binary, symbol->address);

	if (!symbol->is_ifunc) {
		struct symbol sized = *symbol;

		/* An alias may lack the size that another has. */
		sized.size = symbol->size ?: first->size;
		g_ptr_array_add(functions, (void *)function_of_symbol(binary, &sized));
		return;
	}

	g_autoptr(GArray) choices = ifunc_implementations(binary, symbol);

	array_each(const struct symbol, choice, choices)
		g_ptr_array_add(functions, (void *)function_of_symbol(binary, choice));
}

static bool add_by_name(GPtrArray *functions, const GArray *modules, const char *pattern,
			GError **error)
{
	g_autoptr(GArray) candidates = find_candidates(modules, pattern, SYMBOL_CODE);

	if (!lookup_is_glob(pattern) && !check_one_scope(candidates, pattern, error))
		return false;
	array_each(const struct candidate, candidate, candidates)
		add_functions(functions, candidate->module->binary, candidate->symbol);
	return true;
}

static bool download_symbols(const GArray *modules)
{
	bool any = false;

	array_each(const struct module, module, modules)
		any |= symbols_download(module->binary);
	return any;
}

void lookup_download_symbols(const GArray *modules, const char *file)
{
	g_autoptr(GArray) selected =
		select_modules(modules, g_strcmp0(file, "*") ? file : NULL, "*");

	download_symbols(selected);
}

/* A breakpoint inside an instruction would corrupt it, so only a known start will do. */
static const struct function *function_starting_at(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symbol_at(binary, address);

	if (symbol)
		return symbol->address == address && !symbol_is_part(symbol->name)
			       ? function_of_symbol(binary, symbol)
			       : NULL;

	const struct code_range *range = cfi_range_at(binary, address);
	struct frame_rule rule;

	if (!range || range->start != address || !cfi_frame_rule(binary, address, &rule) ||
	    !frame_is_bare(rule))
		return NULL;

	g_autofree char *name =
		g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", binary_name(binary), address);

	return function_of_symbol(binary, &(struct symbol){ .address = address, .name = name });
}

static bool add_by_address(GPtrArray *functions, const GArray *modules, const char *text,
			   GError **error)
{
	guint64 address;

	if (!g_ascii_string_to_unsigned(text + 2, 16, 0, INT64_MAX, &address, NULL))
		return fail_usage(error, "\"%s\" is not an address\n  write it like 0x401a30",
				  text);
	array_each(const struct module, module, modules) {
		const struct function *function = function_starting_at(module->binary, address);
		g_autofree char *shown = text_printable(binary_name(module->binary));
		uint64_t offset;

		if (!function && binary_code_offset(module->binary, address, &offset) &&
		    !symbol_at(module->binary, address) && !cfi_range_at(module->binary, address))
			return fail_usage(
				error,
				"cannot tell whether a function starts at %s in %s: it has neither "
				"a symbol nor unwind tables (.eh_frame) there\n"
				"  a probe inside an instruction would crash it; install its debug "
				"symbols, or name no function and see the threads' waits",
				text, shown);
		if (!function)
			return fail_usage(
				error,
				"no function starts at %s in %s\n"
				"  give the address in the file, as nm or waitspan list prints it",
				text, shown);
		g_ptr_array_add(functions, (void *)function);
	}
	return true;
}

static void add_usdt_sites(GPtrArray *functions, const GArray *modules, const char *pattern)
{
	array_each(const struct module, module, modules) {
		const GPtrArray *sites = binary_usdt_sites(module->binary);

		for (unsigned i = 0; i < sites->len; i++) {
			if (fnmatch(pattern, function_name(sites->pdata[i]), 0) == 0)
				g_ptr_array_add(functions, sites->pdata[i]);
		}
	}
}

static GPtrArray *without_repeats(const GPtrArray *functions)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GPtrArray *distinct = g_ptr_array_new();

	for (unsigned i = 0; i < functions->len; i++) {
		if (g_hash_table_add(seen, functions->pdata[i]))
			g_ptr_array_add(distinct, functions->pdata[i]);
	}
	return distinct;
}

GPtrArray *lookup_functions(const GArray *modules, const char *file, const char *pattern,
			    GError **error)
{
	g_autoptr(GArray) selected = select_modules(modules, file, pattern);
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	bool ok = true;

	if (g_str_has_prefix(pattern, USDT_PREFIX)) {
		add_usdt_sites(functions, selected, pattern + strlen(USDT_PREFIX));
	} else if (is_address(pattern)) {
		ok = add_by_address(functions, selected, pattern, error);
	} else {
		ok = add_by_name(functions, selected, pattern, error);
		if (ok && functions->len == 0 && download_symbols(selected))
			ok = add_by_name(functions, selected, pattern, error);
	}
	return ok ? without_repeats(functions) : NULL;
}

static bool symbol_is(const char *symbol, const char *name, size_t length)
{
	if (*name == '*')
		return strstr(symbol, name + 1);
	return strncmp(symbol, name, length) == 0 &&
	       (symbol[length] == '\0' || symbol[length] == '@');
}

void lookup_symbol(struct binary *binary, const char *name, GPtrArray *functions)
{
	const GArray *symbols = symbols_containing(binary, SYMBOL_CODE, name + (*name == '*'));
	g_autoptr(GPtrArray) found = g_ptr_array_new();
	size_t length = strlen(name);

	array_each(const struct symbol, symbol, symbols) {
		if (symbol_is(symbol->name, name, length))
			add_functions(found, binary, symbol);
	}
	g_ptr_array_extend_and_steal(functions, without_repeats(found));
}

bool lookup_variable(const GArray *modules, const char *name, uint64_t *address, GError **error)
{
	g_autoptr(GArray) candidates = find_candidates(modules, name, SYMBOL_DATA);

	if (candidates->len == 0)
		return fail(error,
			    "no variable \"%s\" in the program or its libraries\n"
			    "  a static one needs debug symbols; a thread-local one can't be read",
			    name);
	if (!check_one_scope(candidates, name, error))
		return false;

	const struct candidate *first = &g_array_index(candidates, struct candidate, 0);

	array_each(const struct candidate, other, candidates) {
		if (other->module == first->module &&
		    other->symbol->address != first->symbol->address)
			return fail_usage(error, "several source files have a variable \"%s\"",
					  name);
	}
	*address = first->symbol->address + first->module->bias;
	return true;
}

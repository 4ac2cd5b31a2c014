/* What DWARF shows of the calls that a function's probe misses, or takes for its own. */
#include <dwarf.h>

#include "binary/debug_files.h"
#include "binary/dwarf_index.h"

typedef bool entry_test(Dwarf_Die *candidate, Dwarf_Die *wanted);

/* Among the functions of a unit and of its namespaces and types. */
static bool find_function(Dwarf_Die *scope, entry_test *fits, Dwarf_Die *wanted, Dwarf_Die *found,
			  int depth)
{
	if (depth == MAX_DWARF_DEPTH)
		return false;
	dwarf_each_child(child, scope) {
		if (dwarf_tag(&child) != DW_TAG_subprogram) {
			if (find_function(&child, fits, wanted, found, depth + 1))
				return true;
		} else if (fits(&child, wanted)) {
			*found = child;
			return true;
		}
	}
	return false;
}

static const char *text_of(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute value;

	return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &value));
}

static const char *symbol_of(Dwarf_Die *entry)
{
	return text_of(entry, DW_AT_linkage_name) ?: text_of(entry, DW_AT_name);
}

static bool is_inlined_form_of(Dwarf_Die *candidate, Dwarf_Die *function)
{
	return dwarf_hasattr(candidate, DW_AT_inline) && symbol_of(function) &&
	       !g_strcmp0(symbol_of(candidate), symbol_of(function));
}

/*
 * LLVM gives a function an abstract entry only if it inlines it. With ThinLTO, that entry is in a
 * second unit of the same source file's name. GCC gives one to each function that it clones, too.
 */
static bool was_inlined_by_llvm(Dwarf *dwarf, Dwarf_Die *function)
{
	Dwarf_Die own, top, found;

	if (!dwarf_diecu(function, &own, NULL, NULL) ||
	    !strstr(text_of(&own, DW_AT_producer) ?: "", "clang"))
		return false;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;)
		if (!g_strcmp0(dwarf_diename(&top), dwarf_diename(&own)) &&
		    find_function(&top, is_inlined_form_of, function, &found, 0))
			return true;
	return false;
}

bool function_is_also_inlined(const struct function *function, bool anywhere)
{
	Dwarf_Die entry;

	return dwarf_index_function(function, &entry) &&
	       (dwarf_index_is_inlined(function->binary, &entry) ||
		(anywhere && was_inlined_by_llvm(debug_dwarf(function->binary), &entry)));
}

static void *type_of(Dwarf_Die *entry)
{
	Dwarf_Die type;

	return dwarf_follow(entry, DW_AT_type, &type) ? type.addr : NULL;
}

static uint64_t signature_of(Dwarf_Die *function)
{
	uint64_t hash = hash_mix(0, (uintptr_t)type_of(function));

	dwarf_each_child(child, function)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			hash = hash_mix(hash, (uintptr_t)type_of(&child));
	return hash;
}

/* One that is defined, but has no code, and was not inlined either. */
static bool is_codeless_twin_of(Dwarf_Die *candidate, Dwarf_Die *function)
{
	static const unsigned fates[] = { DW_AT_declaration, DW_AT_inline, DW_AT_low_pc,
					  DW_AT_ranges, DW_AT_abstract_origin };

	for (size_t i = 0; i < G_N_ELEMENTS(fates); i++)
		if (dwarf_hasattr(candidate, fates[i]))
			return false;
	return symbol_of(candidate) && g_strcmp0(symbol_of(candidate), symbol_of(function)) &&
	       signature_of(candidate) == signature_of(function);
}

const char *function_codeless_twin(const struct function *function)
{
	Dwarf_Die entry, unit, twin;

	if (!dwarf_index_function(function, &entry) || !dwarf_diecu(&entry, &unit, NULL, NULL))
		return NULL;
	/* A clone's own entry may lack parameters. */
	dwarf_follow(&entry, DW_AT_abstract_origin, &entry);
	return find_function(&unit, is_codeless_twin_of, &entry, &twin, 0)
		       ? text_of(&twin, DW_AT_name)
		       : NULL;
}

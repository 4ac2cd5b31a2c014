#include <dwarf.h>

#include "base/compare.h"
#include "binary/debug_files.h"
#include "binary/dwarf_index.h"

/* A stretch of code, and the compilation unit that it came from. */
struct unit_range {
	uint64_t start, end;
	Dwarf_Die unit;
};

struct dwarf_index {
	GArray *ranges;
	GHashTable *units_read;
	GHashTable *functions; /* from an address to a Dwarf_Die */
	GHashTable *inlined;   /* origins, as origin_of() gives them */
};

bool dwarf_follow(Dwarf_Die *from, unsigned attribute, Dwarf_Die *to)
{
	Dwarf_Attribute reference;

	return dwarf_formref_die(dwarf_attr_integrate(from, attribute, &reference), to);
}

/* What all the copies of one function have in common. */
static void *origin_of(Dwarf_Die entry)
{
	for (int i = 0; i < MAX_DWARF_DEPTH && dwarf_hasattr(&entry, DW_AT_abstract_origin); i++) {
		if (!dwarf_follow(&entry, DW_AT_abstract_origin, &entry))
			return NULL;
	}
	return entry.addr;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return ORDER(a->start, b->start);
}

static int compare_address_to_range(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct unit_range *range = element;

	return (address >= range->end) - (address < range->start);
}

/* Not from .debug_aranges, which clang doesn't write. */
static struct dwarf_index *index_new(Dwarf *dwarf)
{
	struct dwarf_index *index = g_new(struct dwarf_index, 1);
	struct unit_range range;
	Dwarf_Addr base;

	index->ranges = g_array_new(false, false, sizeof(struct unit_range));
	index->units_read = g_hash_table_new(NULL, NULL);
	index->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	index->inlined = g_hash_table_new(NULL, NULL);
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.unit, NULL) == 0;) {
		for (ptrdiff_t at = 0;
		     (at = dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;) {
			/* The linker moves the copies that it discards to address 0 or 1. */
			if (range.start > 1 && range.start < range.end)
				g_array_append_val(index->ranges, range);
		}
	}
	g_array_sort(index->ranges, compare_ranges);
	return index;
}

void dwarf_index_free(struct dwarf_index *index)
{
	g_array_unref(index->ranges);
	g_hash_table_unref(index->units_read);
	g_hash_table_unref(index->functions);
	g_hash_table_unref(index->inlined);
	g_free(index);
}

static void add_function(struct dwarf_index *index, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		g_hash_table_insert(index->functions, GSIZE_TO_POINTER(start),
				    g_memdup2(entry, sizeof(*entry)));
}

static void read_entries(struct dwarf_index *index, Dwarf_Die *parent, void *enclosing, int depth)
{
	if (depth == MAX_DWARF_DEPTH)
		return;
	dwarf_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			add_function(index, &child);
		else if (tag == DW_TAG_inlined_subroutine && origin_of(child) != enclosing)
			g_hash_table_add(index->inlined, origin_of(child));
		read_entries(index, &child, tag == DW_TAG_subprogram ? origin_of(child) : enclosing,
			     depth + 1);
	}
}

bool dwarf_index_function(const struct function *function, Dwarf_Die *entry)
{
	struct binary *binary = function->binary;
	Dwarf *dwarf = debug_dwarf(binary);

	if (!dwarf)
		return false;
	if (!binary->dwarf_index)
		binary->dwarf_index = index_new(dwarf);

	struct dwarf_index *index = binary->dwarf_index;

	if (index->ranges->len == 0)
		return false;

	struct unit_range *range =
		bsearch(&function->address, index->ranges->data, index->ranges->len, sizeof(*range),
			compare_address_to_range);

	if (range && g_hash_table_add(index->units_read, range->unit.addr))
		read_entries(index, &range->unit, NULL, 0);

	Dwarf_Die *found =
		g_hash_table_lookup(index->functions, GSIZE_TO_POINTER(function->address));

	if (found)
		*entry = *found;
	return found;
}

/* dwarf_decl_file() takes file 0 for "none", though in DWARF 5 it is the unit's own. */
static const char *declaring_file(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &number) !=
		    0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, number, NULL, NULL);
}

bool function_source(const struct function *function, const char **file, uint32_t *line)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Die entry;

	if (!dwarf_index_function(function, &entry) ||
	    dwarf_formudata(dwarf_attr_integrate(&entry, DW_AT_decl_line, &attribute), &number) !=
		    0)
		return false;
	*file = declaring_file(&entry);
	*line = *file ? number : 0;
	return *file;
}

bool dwarf_index_is_inlined(const struct binary *binary, Dwarf_Die *entry)
{
	return g_hash_table_contains(binary->dwarf_index->inlined, origin_of(*entry));
}

static bool is_scope(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);

	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* GCC may declare a type in its scope, and define it at the top of the unit. */
static bool find_out_of_line(Dwarf_Die *declaration, Dwarf_Die *found)
{
	Dwarf_Die top, declared;

	if (!dwarf_diecu(declaration, &top, NULL, NULL))
		return false;
	dwarf_each_child(child, &top) {
		if (is_scope(&child) && dwarf_follow(&child, DW_AT_specification, &declared) &&
		    declared.addr == declaration->addr) {
			*found = child;
			return true;
		}
	}
	return false;
}

/* `path` is a type and the scopes around it, innermost first; `level` is the one to look for. */
static bool find_by_path(Dwarf_Die *parent, Dwarf_Die *path, int level, Dwarf_Die *found)
{
	const char *name = dwarf_diename(&path[level]);

	dwarf_each_child(child, parent) {
		if (!is_scope(&child) || dwarf_hasattr(&child, DW_AT_specification) ||
		    g_strcmp0(dwarf_diename(&child), name) != 0)
			continue;
		if (level > 0 && find_by_path(&child, path, level - 1, found))
			return true;
		if (level == 0 && dwarf_hasattr(&child, DW_AT_byte_size)) {
			*found = child;
			return true;
		}
		if (level == 0 && find_out_of_line(&child, found))
			return true;
	}
	return false;
}

static bool find_in_units(Dwarf *dwarf, Dwarf_Die *path, int level, Dwarf_Die *found)
{
	Dwarf_Die top;

	for (Dwarf_CU *unit = NULL;
	     dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
		if (find_by_path(&top, path, level, found))
			return true;
	}
	return false;
}

/* Fills `path` as above, and returns the level of the outermost scope; or -1. */
static int path_to(Dwarf_Die *type, Dwarf_Die path[MAX_DWARF_DEPTH])
{
	Dwarf_Off wanted = dwarf_dieoffset(type);
	Dwarf_Die scope;

	if (!dwarf_diecu(type, &scope, NULL, NULL))
		return -1;
	/* Entries are stored in tree order, so the last child that starts before it holds it. */
	for (int depth = 0; depth < MAX_DWARF_DEPTH; depth++) {
		Dwarf_Die holder = { 0 };

		dwarf_each_child(child, &scope) {
			if (dwarf_dieoffset(&child) > wanted)
				break;
			holder = child;
		}
		if (!holder.addr)
			break;
		memmove(path + 1, path, depth * sizeof(*path));
		path[0] = scope = holder;
		if (holder.addr == type->addr)
			return depth;
	}
	return -1;
}

bool dwarf_find_definition(Dwarf *dwarf, Dwarf_Die *type)
{
	if (dwarf_hasattr(type, DW_AT_signature))
		return dwarf_follow(type, DW_AT_signature, type);
	if (!dwarf_hasattr(type, DW_AT_declaration))
		return true;

	Dwarf_Die path[MAX_DWARF_DEPTH];
	int level = path_to(type, path);

	return level >= 0 && (find_in_units(dwarf, path, level, type) ||
			      find_in_units(dwarf_getalt(dwarf), path, level, type));
}

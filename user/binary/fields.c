#include <dwarf.h>

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/fields.h"
#include "binary/x86/parameters.h"

#define MAX_MEMBERS_SHOWN 24
#define MAX_MEMBERS_SEARCHED 100000

/* Where the walk stands: at an object of `type`, in the register or at the value plus `offset`. */
struct cursor {
	Dwarf *dwarf;
	Dwarf_Die type;
	bool in_register;
	uint64_t offset;
	struct field_path *path;
};

/* The search for one member of a type, through its base classes and unnamed members. */
struct search {
	Dwarf *dwarf;
	const char *name;
	Dwarf_Die member;
	uint64_t offset;
	bool is_fixed; /* false if it lies in a virtual base class */
	unsigned n_found, n_searched, n_others;
	GString *others;
};

static bool is_pointer(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

static bool has_members(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
	return dwarf_follow(entry, DW_AT_type, type) && dwarf_peel_type(type, type) == 0;
}

static bool member_offset(Dwarf_Die *member, uint64_t *offset)
{
	Dwarf_Attribute attribute;

	*offset = 0;
	return !dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
	       (!dwarf_hasattr(member, DW_AT_virtuality) &&
		dwarf_formudata(&attribute, offset) == 0);
}

static bool search_own_members(struct search *search, Dwarf_Die *type, uint64_t base, bool is_fixed)
{
	dwarf_each_child(child, type) {
		const char *name = dwarf_diename(&child);

		/* A static member is only declared here. */
		if (dwarf_tag(&child) != DW_TAG_member || !name ||
		    dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		if (strcmp(name, search->name) == 0) {
			search->member = child;
			search->is_fixed = member_offset(&child, &search->offset) && is_fixed;
			search->offset += base;
			search->n_found++;
			return true;
		}
		if (search->n_others++ < MAX_MEMBERS_SHOWN)
			g_string_append_printf(search->others, " %s", name);
	}
	return false;
}

static void search_members(struct search *search, Dwarf_Die *type, uint64_t base, bool is_fixed,
			   int depth)
{
	if (depth == MAX_DWARF_DEPTH || search_own_members(search, type, base, is_fixed))
		return;
	dwarf_each_child(child, type) {
		int tag = dwarf_tag(&child);
		Dwarf_Die inner;
		uint64_t offset;

		if (++search->n_searched > MAX_MEMBERS_SEARCHED)
			return;
		if ((tag != DW_TAG_inheritance &&
		     (tag != DW_TAG_member || dwarf_diename(&child))) ||
		    !type_of(&child, &inner) || !dwarf_find_definition(search->dwarf, &inner))
			continue;

		bool inner_is_fixed = member_offset(&child, &offset) && is_fixed;

		search_members(search, &inner, base + offset, inner_is_fixed, depth + 1);
	}
}

static bool add_load(struct cursor *cursor, unsigned size, bool is_signed, GError **error)
{
	if (cursor->path->n_loads == MAX_FIELD_LOADS || cursor->offset > INT32_MAX)
		return fail_usage(error, "the field is more than %d pointers or 2 GiB away",
				  MAX_FIELD_LOADS);
	cursor->path->loads[cursor->path->n_loads++] =
		(struct field_load){ cursor->offset, size, is_signed };
	cursor->offset = 0;
	return true;
}

static bool follow_pointers(struct cursor *cursor, const char *member, GError **error)
{
	while (is_pointer(&cursor->type)) {
		if (!cursor->in_register && !add_load(cursor, 8, false, error))
			return false;
		cursor->in_register = false;
		if (!type_of(&cursor->type, &cursor->type))
			return fail_usage(error,
					  "a void pointer has no member \"%s\"\n"
					  "  read it by offset, as in u64(arg0+8)",
					  member);
	}
	return true;
}

static bool enter_member(struct cursor *cursor, const char *name, GError **error)
{
	if (!follow_pointers(cursor, name, error))
		return false;

	g_autofree char *type = text_printable(dwarf_diename(&cursor->type) ?: "the type");
	g_autoptr(GString) others = g_string_new(NULL);
	struct search search = { .dwarf = cursor->dwarf, .name = name, .others = others };

	if (!has_members(&cursor->type))
		return fail_usage(error, "%s has no members, so no \"%s\"", type, name);
	if (cursor->in_register)
		return fail_usage(error,
				  "%s is passed in the register itself\n"
				  "  use the argument without a member",
				  type);
	if (!dwarf_find_definition(cursor->dwarf, &cursor->type))
		return fail(error,
			    "the debug information only declares %s\n"
			    "  read it by offset, as in u64(arg0+8)",
			    type);
	search_members(&search, &cursor->type, cursor->offset, true, 0);

	g_autofree char *shown = text_printable(others->str);

	if (search.n_found == 0)
		return fail_usage(error, "%s has no member \"%s\"\n  it has:%s%s", type, name,
				  shown, search.n_others > MAX_MEMBERS_SHOWN ? " and more" : "");
	if (!search.is_fixed)
		return fail_usage(error,
				  "\"%s\" is in a virtual base of %s, so it has no fixed offset",
				  name, type);
	if (search.n_found > 1)
		return fail_usage(error, "several bases of %s have a member \"%s\"", type, name);
	if (dwarf_hasattr(&search.member, DW_AT_bit_size))
		return fail_usage(error, "\"%s\" is a bit field\n  read its word by offset", name);
	cursor->offset = search.offset;
	return type_of(&search.member, &cursor->type) ||
	       fail(error, "the debug information gives \"%s\" no type", name);
}

static bool load_last(struct cursor *cursor, GError **error)
{
	Dwarf_Die *type = &cursor->type;
	Dwarf_Attribute attribute;
	Dwarf_Word encoding = DW_ATE_unsigned;

	if (cursor->in_register)
		return true;
	if (is_pointer(type))
		return add_load(cursor, 8, false, error);
	if (has_members(type) || dwarf_tag(type) == DW_TAG_array_type)
		return add_load(cursor, 0, false, error);

	int size = dwarf_bytesize(type);
	Dwarf_Die underlying;

	if (dwarf_tag(type) == DW_TAG_enumeration_type && type_of(type, &underlying))
		type = &underlying;
	dwarf_formudata(dwarf_attr(type, DW_AT_encoding, &attribute), &encoding);
	if (encoding == DW_ATE_float || (size != 1 && size != 2 && size != 4 && size != 8))
		return fail_usage(error, "the field is not an integer of up to 64 bits");
	return add_load(cursor, size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char,
			error);
}

bool fields_resolve(const struct function *function, unsigned argument, const char *const *members,
		    struct field_path *path, GError **error)
{
	g_autofree char *name = text_printable(function_name(function));
	struct parameter parameter;
	Dwarf_Die entry;

	debug_file_download(function->binary);
	if (!dwarf_index_function(function, &entry))
		return fail(error,
			    "naming a field needs debug information, and %s has none\n"
			    "  install its debug symbols, set DEBUGINFOD_URLS, or use an offset: "
			    "u64(arg%u+8)",
			    name, argument);
	if (!parameter_in_register(function, &entry, argument, &parameter) ||
	    dwarf_peel_type(&parameter.type, &parameter.type) != 0)
		return fail_usage(error,
				  "the debug information of %s puts no parameter in arg%u\n"
				  "  arg0 is the first integer or pointer, and `this` in a method",
				  name, argument);

	struct cursor cursor = {
		.dwarf = debug_dwarf(function->binary),
		.type = parameter.type,
		.in_register = !parameter.by_address,
		.path = path,
	};

	path->n_loads = 0;
	for (; *members; members++) {
		if (!enter_member(&cursor, *members, error))
			return false;
	}
	return load_last(&cursor, error);
}

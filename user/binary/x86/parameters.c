#include <dwarf.h>

#include "binary/x86/parameters.h"
#include "binary/x86/registers.h"

#define MAX_BYTES_IN_REGISTERS 16

enum passing {
	PASSED_IN_ONE_REGISTER,
	PASSED_ELSEWHERE, /* in a vector register */
	PASSED_IN_MEMORY, /* on the stack or by a hidden pointer, depending on its constructors */
	PASSED_SOMEHOW,
};

static enum passing passing_of(Dwarf_Die type)
{
	Dwarf_Attribute attribute;
	Dwarf_Word encoding;

	if (dwarf_peel_type(&type, &type) != 0)
		return PASSED_SOMEHOW;
	switch (dwarf_tag(&type)) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
	case DW_TAG_enumeration_type:
		return PASSED_IN_ONE_REGISTER;
	case DW_TAG_base_type:
		if (dwarf_formudata(dwarf_attr(&type, DW_AT_encoding, &attribute), &encoding) != 0)
			return PASSED_SOMEHOW;
		if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
			return PASSED_ELSEWHERE;
		return dwarf_bytesize(&type) <= 8 ? PASSED_IN_ONE_REGISTER : PASSED_SOMEHOW;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		return dwarf_bytesize(&type) > MAX_BYTES_IN_REGISTERS ? PASSED_IN_MEMORY
								      : PASSED_SOMEHOW;
	default:
		return PASSED_SOMEHOW;
	}
}

/* Optimised code records where each parameter is at the entry. */
static bool find_by_location(Dwarf_Die *entry, uint64_t address, unsigned number,
			     struct parameter *parameter)
{
	dwarf_each_child(child, entry) {
		Dwarf_Attribute location;
		Dwarf_Op *steps;
		size_t n_steps;

		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    !dwarf_attr(&child, DW_AT_location, &location) ||
		    dwarf_getlocation_addr(&location, address, &steps, &n_steps, 1) != 1 ||
		    n_steps != 1)
			continue;
		parameter->by_address = steps->atom == DW_OP_breg0 + number && steps->number == 0;
		if (parameter->by_address || steps->atom == DW_OP_reg0 + number)
			return dwarf_follow(&child, DW_AT_type, &parameter->type);
	}
	return false;
}

/* Otherwise the calling convention decides, as far as it is plain. */
static bool find_by_counting(Dwarf_Die *entry, unsigned argument, struct parameter *parameter)
{
	Dwarf_Die result, declared = *entry;
	enum passing returned =
		dwarf_follow(entry, DW_AT_type, &result) ? passing_of(result) : PASSED_ELSEWHERE;
	unsigned next = returned == PASSED_IN_MEMORY; /* rdi then says where the result goes */

	if (returned == PASSED_SOMEHOW)
		return false;
	/* A copy of an inline function may list its parameters in another order, or omit some. */
	if (dwarf_hasattr(entry, DW_AT_abstract_origin) &&
	    !dwarf_follow(entry, DW_AT_abstract_origin, &declared))
		return false;
	parameter->by_address = false;
	dwarf_each_child(child, &declared) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		if (!dwarf_follow(&child, DW_AT_type, &parameter->type))
			return false;

		enum passing passing = passing_of(parameter->type);
		const char *name = dwarf_diename(&child);

		/* GCC lists the hidden parameters of all a constructor's variants. */
		if (passing > PASSED_ELSEWHERE || g_strcmp0(name, "__in_chrg") == 0 ||
		    g_strcmp0(name, "__vtt_parm") == 0)
			return false;
		if (passing == PASSED_IN_ONE_REGISTER && next++ == argument)
			return true;
	}
	return false;
}

bool parameter_in_register(const struct function *function, Dwarf_Die *entry, unsigned argument,
			   struct parameter *parameter)
{
	static const unsigned numbers[] = DWARF_ARGUMENT_REGISTERS;

	return argument < G_N_ELEMENTS(numbers) &&
	       (find_by_location(entry, function->address, numbers[argument], parameter) ||
		(!function_is_clone(function) && find_by_counting(entry, argument, parameter)));
}

/* Which of a function's parameters arrives in an argument register. */
#pragma once

#include "binary/dwarf_index.h"

struct parameter {
	Dwarf_Die type;
	bool by_address; /* the register points at it: an object that was passed by value */
};

/* False where the debug information leaves any doubt. `argument` 0 is rdi. */
bool parameter_in_register(const struct function *function, Dwarf_Die *entry, unsigned argument,
			   struct parameter *parameter);

/* From `arg1->header.tid` to loads, by a function's debug information. */
#pragma once

#include "binary/function.h"

#define MAX_FIELD_LOADS 8

/* value = the `size` bytes at value + offset. With size 0, the last only: value += offset. */
struct field_load {
	uint32_t offset;
	uint8_t size;
	bool is_signed;
};

struct field_path {
	unsigned n_loads;
	struct field_load loads[MAX_FIELD_LOADS];
};

/*
 * The loads that lead from argument register `argument` (0 is rdi) through `members`, a list that
 * ends with NULL. Pointers and references are followed wherever they occur, so "." and "->" are
 * the same. A last member that is an array or a structure gives its address.
 */
bool fields_resolve(const struct function *function, unsigned argument, const char *const *members,
		    struct field_path *path, GError **error);

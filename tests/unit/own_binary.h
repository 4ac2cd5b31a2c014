/* The running test program is the binary under test: what it holds is known exactly. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "binary/lookup.h"

/* This process's modules, the program first. */
const GArray *own_modules(void);

/* The one function that the pattern matches. */
const struct function *own_function(const char *pattern);

/* Where something in this program is, as its file counts. */
uint64_t own_address(const void *pointer);

#define assert_contains(text, part)                                       \
	do {                                                              \
		if (!strstr(text, part))                                  \
			assert_string_equal(text, part); /* shows both */ \
	} while (0)

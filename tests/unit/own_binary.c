#include <unistd.h>

#include "own_binary.h"

const GArray *own_modules(void)
{
	static GArray *modules;

	if (!modules) {
		g_autoptr(BinaryCache) cache = binary_cache_new();

		modules = modules_of_process(cache, getpid(), NULL);
	}
	assert_non_null(modules);
	return modules;
}

const struct function *own_function(const char *pattern)
{
	g_autoptr(GPtrArray) found = lookup_functions(own_modules(), NULL, pattern, NULL);

	assert_int_equal(found->len, 1);
	return found->pdata[0];
}

uint64_t own_address(const void *pointer)
{
	return (uintptr_t)pointer - g_array_index(own_modules(), struct module, 0).bias;
}

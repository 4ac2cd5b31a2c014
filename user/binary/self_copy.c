#include "binary/self_copy.h"

#include "binary/symbols.h"

/* Parts of the names of functions that do it, mangled or not. */
static const char *const functions[] = {
	"MapStaticCodeToLargePages", /* Node.js, and Intel's library for large pages */
	"hugifyText",                /* HHVM */
	"__bolt_hugify",
	"remapExecutable", /* ClickHouse */
	"BORINGSSL_integrity_test",
};

static const char *const libraries[] = { "libhugetlbfs", "liblppreload" };

char *self_copy_sign(const GArray *modules)
{
	array_each(const struct module, module, modules)
		for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
			if (binary_is_called(module->binary, libraries[i]))
				return g_strdup_printf("has loaded %s", libraries[i]);

	struct binary *program = g_array_index(modules, struct module, 0).binary;

	/* Running code can be swapped for its copy in one step only by mremap. */
	if (binary_imports(program, "mremap") && binary_imports(program, "mprotect"))
		return g_strdup("calls mprotect and mremap");
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		if (symbols_containing(program, SYMBOL_CODE, functions[i])->len)
			return g_strdup_printf("has the function %s", functions[i]);
	return NULL;
}

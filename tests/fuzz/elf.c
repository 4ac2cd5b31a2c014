/* Any bytes as a target's ELF file, through everything that reads one. */
#include <unistd.h>

#include "binary/coroutine.h"
#include "binary/fields.h"
#include "binary/lookup.h"
#include "binary/x86/infer.h"

#define MAX_FUNCTIONS 16

static void read_function(const struct function *function)
{
	static const char *const members[] = { "next", "id", NULL };
	g_autoptr(GArray) sites = plan_function(function, 0, NULL);
	g_autoptr(GArray) returns = plan_caller_returns(&function, 1);
	struct field_path path;
	const char *file;
	uint32_t line;

	g_assert(function_name(function));
	g_assert(!sites || g_array_index(sites, struct site, 0).enters);
	function_source(function, &file, &line);
	function_is_also_inlined(function, true);
	function_codeless_twin(function);
	g_free(function_folded_with(function, true));
	coroutine_body(function);
	coroutine_is_body(function);
	function_returns_at_once(function);
	infer_step(function->binary, function->address + 1, true);
	fields_resolve(function, 0, members, &path, NULL);
	step_at(function->binary, function->address + 1, false);
}

static void read_matches(const GArray *modules, const char *pattern)
{
	g_autoptr(GPtrArray) functions = lookup_functions(modules, NULL, pattern, NULL);

	for (unsigned i = 0; functions && i < MIN(functions->len, MAX_FUNCTIONS); i++)
		read_function(functions->pdata[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = open_memory(data, size);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GArray) modules = modules_of_file(path, NULL);

	close(fd);
	if (!modules)
		return 0;
	g_unsetenv("DEBUGINFOD_URLS");
	read_matches(modules, "*");
	read_matches(modules, "usdt:*");
	lookup_explain_missing(modules, NULL, "Queue::pop", "it", "it", NULL);
	return 0;
}

/* waitspan list: what can be probed in a process or a file, and the built-in profiles. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "binary/coroutine.h"
#include "binary/lookup.h"
#include "binary/plan.h"
#include "binary/usdt.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "spec/profile.h"

#define USAGE "(-p PID | FILE) [[FILE:]GLOB] | --profiles [NAME]"

static bool list_profiles(GError **error)
{
	for (const char *const *name = profile_built_in_names(); *name; name++) {
		g_autoptr(Profile) profile = profile_load(*name, error);

		if (!profile)
			return false;
		printf("%-14s %s\n", *name, profile->summary);
	}
	return true;
}

static bool print_profile(const char *name, GError **error)
{
	const char *text = profile_built_in_text(name);
	g_autofree char *names = g_strjoinv(", ", (char **)profile_built_in_names());

	if (!text)
		return fail_usage(error, "no built-in profile \"%s\"\n  there are: %s", name,
				  names);
	fputs(text, stdout);
	return true;
}

static void append_limits(GString *notes, const struct function *function)
{
	g_autoptr(GError) refusal = NULL;
	g_autoptr(GArray) sites = plan_function(function, 0, &refusal);

	if (sites)
		return;
	sites = plan_function(function, PLAN_ENTRY_ONLY, NULL);
	g_string_append_printf(notes, "  [%s: %s]", sites ? "marks only" : "can't be probed",
			       refusal->message);
}

static void append_notes(GString *notes, const struct function *function)
{
	const char *file;
	uint32_t line;

	if (function->usdt) {
		g_string_append_printf(notes, "  [arguments: %u]", function->usdt->n_arguments);
	} else if (function_source(function, &file, &line)) {
		g_string_append_printf(notes, "  %s:%u", file, line);
		if (function_is_also_inlined(function, false))
			g_string_append(notes, "  [also inlined]");
	}
	if (function_is_clone(function))
		g_string_append(notes, "  [clone]");

	g_autofree char *folded = function_folded_with(function, true);

	if (folded)
		g_string_append_printf(notes, "  [same code as %s]", folded);
	if (coroutine_is_body(function))
		g_string_append(notes, "  [resumes a coroutine]");
	append_limits(notes, function);
}

/* The second column is a SPEC that names it. */
static void print_function(const struct function *function)
{
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "0x%08" PRIx64 "  %s:%s%s", function->address,
			binary_name(function->binary), function->usdt ? USDT_PREFIX : "",
			function_name(function));
	append_notes(line, function);

	g_autofree char *shown = text_printable(line->str);

	puts(shown);
}

/* The colon that ends the FILE of "FILE:GLOB", or NULL. */
static const char *end_of_file_part(const char *text)
{
	const char *colon = strchr(text, ':');

	return colon && colon[1] != ':' && !g_str_has_prefix(text, USDT_PREFIX) ? colon : NULL;
}

/* A glob is tried on USDT probes too. */
static GPtrArray *find_all(const GArray *modules, const char *file, const char *glob,
			   GError **error)
{
	GPtrArray *found = lookup_functions(modules, file, glob, error);
	g_autofree char *usdt_glob = g_strconcat(USDT_PREFIX, glob, NULL);

	if (found && lookup_is_glob(glob))
		g_ptr_array_extend_and_steal(found,
					     lookup_functions(modules, file, usdt_glob, NULL));
	return found;
}

static bool list_functions(const GArray *modules, const char *spec, const char *where,
			   const char *arguments, GError **error)
{
	const char *colon = end_of_file_part(spec);
	g_autofree char *file = colon ? g_strndup(spec, colon - spec) : NULL;
	const char *glob = colon ? colon + 1 : spec;

	/* A user who browses wants every name that can be had. */
	lookup_download_symbols(modules, file);

	g_autoptr(GPtrArray) found = find_all(modules, file, glob, error);

	if (!found)
		return false;
	for (unsigned i = 0; i < found->len && !ferror(stdout); i++)
		print_function(found->pdata[i]);
	return found->len > 0 ||
	       lookup_explain_missing(modules, file, glob, where, arguments, error);
}

static bool list_process(const char *pid_text, const char *spec, GError **error)
{
	uint64_t pid = 0;

	if (!parse_count("-p", pid_text, 1, INT32_MAX, &pid, error))
		return false;

	g_autoptr(BinaryCache) cache = binary_cache_new();
	g_autoptr(GArray) modules = modules_of_process(cache, pid, error);

	if (!modules)
		return false;

	const struct binary *program = g_array_index(modules, struct module, 0).binary;
	g_autofree char *name = text_printable(binary_name(program));
	g_autofree char *where = g_strdup_printf("%s (%" PRIu64 ")", name, pid);
	g_autofree char *arguments = g_strdup_printf("-p %" PRIu64, pid);

	return list_functions(modules, spec ?: "*:*", where, arguments, error);
}

static bool list_file(const char *path, const char *spec, GError **error)
{
	g_autoptr(GArray) modules = modules_of_file(path, error);

	return modules && list_functions(modules, spec ?: "*", path, path, error);
}

bool list_command(int argc, char **argv, GError **error)
{
	g_autofree char *pid = NULL;
	gboolean profiles = false;
	const GOptionEntry entries[] = {
		TEXT_OPTION("pid", 'p', &pid, "PID", "List a running program and its libraries"),
		FLAG_OPTION("profiles", 0, &profiles, "List the built-in profiles, or print one"),
		{ 0 },
	};

	if (!parse_arguments(USAGE, entries, &argc, &argv, error))
		return false;

	int n_operands = argc - 1;

	/* A pager that has seen enough is no error. */
	signal(SIGPIPE, SIG_DFL);

	if (profiles && !pid && n_operands <= 1)
		return n_operands ? print_profile(argv[1], error) : list_profiles(error);
	if (!profiles && pid && n_operands <= 1)
		return list_process(pid, n_operands ? argv[1] : NULL, error);
	if (!profiles && !pid && (n_operands == 1 || n_operands == 2))
		return list_file(argv[1], n_operands == 2 ? argv[2] : NULL, error);
	return fail_usage(error, "list takes " USAGE "\n  quote a glob, or the shell expands it");
}

/* The message for a function that isn't there: what is close, and why else it may be missing. */
#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/lookup.h"
#include "binary/names.h"
#include "binary/symbols.h"
#include "binary/usdt.h"

#define MAX_CLOSEST 3
#define MAX_COMPARED 128 /* characters */
#define BROWSE_LETTERS 5

/* The names nearest to the wanted one so far, all equally near. */
struct closest {
	const char *wanted;
	unsigned distance;
	GPtrArray *names;
};

/* Edits from one to the other, ignoring case; `limit` + 1 where it is plainly more than that. */
static unsigned edit_distance(const char *a, const char *b, unsigned limit)
{
	size_t a_length = strlen(a), b_length = strlen(b);
	unsigned row[MAX_COMPARED + 1];

	if (b_length > MAX_COMPARED || MAX(a_length, b_length) - MIN(a_length, b_length) > limit)
		return limit + 1;
	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		unsigned diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			bool differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
			unsigned edits = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = edits;
		}
	}
	return row[b_length];
}

static void consider(struct closest *closest, const char *name)
{
	unsigned limit = closest->distance;
	unsigned distance = limit + 1;

	for (const char *tail = name; tail; tail = name_next_component(tail)) {
		unsigned edits = edit_distance(closest->wanted, tail, limit);

		distance = MIN(distance, edits);
	}
	/* An async fn is often inlined, while the closure that has its body is not. */
	g_autofree char *owner = g_strndup(name, name_closure_owner_length(name));

	for (const char *tail = owner; tail; tail = name_next_component(tail))
		if (strcmp(tail, closest->wanted) == 0)
			distance = 0;
	/* The right method of the wrong class is a near miss too. */
	if (strcmp(name_last_component(name), name_last_component(closest->wanted)) == 0)
		distance = MIN(distance, 3);
	if (distance > limit)
		return;
	if (distance < limit)
		g_ptr_array_set_size(closest->names, 0);
	closest->distance = distance;

	g_autofree char *shown = text_printable(name);

	if (closest->names->len < MAX_CLOSEST &&
	    !g_ptr_array_find_with_equal_func(closest->names, shown, g_str_equal, NULL))
		g_ptr_array_add(closest->names, g_steal_pointer(&shown));
}

static void consider_functions(struct closest *closest, struct binary *binary)
{
	const GArray *symbols = symbols_containing(binary, SYMBOL_CODE, "");

	array_each(const struct symbol, symbol, symbols) {
		if (symbol_is_part(symbol->name) || symbol_is_thunk(symbol->name))
			continue;

		g_autofree char *name = name_of_symbol(symbol->name);
		g_autofree char *plain = name_without_templates(name);

		consider(closest, plain);
	}
}

static void consider_usdt(struct closest *closest, struct binary *binary)
{
	const GPtrArray *sites = binary_usdt_sites(binary);

	for (unsigned i = 0; i < sites->len; i++) {
		g_autofree char *name =
			g_strconcat(USDT_PREFIX, function_name(sites->pdata[i]), NULL);

		consider(closest, name);
	}
}

static void append_closest(GString *message, const GArray *modules, const char *file,
			   const char *pattern)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	struct closest closest = { pattern, CLAMP(strlen(pattern) / 3, 2, 5), names };

	array_each(const struct module, module, modules) {
		if (file && !binary_is_called(module->binary, file))
			continue;
		if (g_str_has_prefix(pattern, USDT_PREFIX))
			consider_usdt(&closest, module->binary);
		else
			consider_functions(&closest, module->binary);
	}
	for (unsigned i = 0; i < names->len; i++)
		g_string_append_printf(message, "%s%s",
				       i ? ", " : "\n  closest: ", (char *)names->pdata[i]);
}

static void append_browse_hint(GString *message, const char *pattern, const char *list_arguments)
{
	const char *word = name_last_component(pattern);

	word += strspn(word, "*?");

	int letters = MIN(strcspn(word, "*?['"), BROWSE_LETTERS);
	g_autofree char *wider = g_str_has_prefix(pattern, USDT_PREFIX)
					 ? g_strdup("usdt:*")
					 : g_strdup_printf("*%.*s*", letters, word);

	g_string_append_printf(message, "\n  to browse: waitspan list %s '%s'", list_arguments,
			       g_str_equal(wider, pattern) ? "*" : wider);
}

static bool is_stripped(struct binary *binary)
{
	return !elf_section(binary->file.elf, ".symtab", NULL) && !debug_file(binary);
}

static struct binary *first_searched(const GArray *modules, const char *file)
{
	array_each(const struct module, module, modules) {
		if (!file || binary_is_called(module->binary, file))
			return module->binary;
	}
	return NULL;
}

bool lookup_explain_missing(const GArray *modules, const char *file, const char *pattern,
			    const char *where, const char *list_arguments, GError **error)
{
	struct binary *binary = first_searched(modules, file);
	bool is_usdt = g_str_has_prefix(pattern, USDT_PREFIX);
	g_autoptr(GString) message = g_string_new(NULL);

	if (!binary)
		return fail(error,
			    "no file \"%s\" is loaded in %s\n"
			    "  leave the file out to search the program and all its libraries",
			    file ?: "", where);
	g_string_printf(message, "no %s \"%s\" in ", is_usdt ? "probe" : "function", pattern);
	if (file)
		g_string_append_printf(message, "%s of %s", file, where);
	else
		g_string_append_printf(message, "%s%s", where,
				       modules->len > 1 ? " or its libraries" : "");
	if (!lookup_is_glob(pattern))
		append_closest(message, modules, file, pattern);
	if (strchr(pattern, '(') && !strstr(pattern, "operator()"))
		g_string_append(message,
				"\n  leave out the parameters: a name means all its overloads");
	append_browse_hint(message, pattern, list_arguments);
	if (!is_usdt && is_stripped(binary))
		g_string_append(message,
				"\n  it is stripped: for functions that it doesn't export, "
				"install its debug symbols or set DEBUGINFOD_URLS");
	return fail(error, "%s", message->str);
}

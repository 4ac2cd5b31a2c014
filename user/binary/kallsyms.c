#include <stdio.h>

#include "base/compare.h"
#include "binary/kallsyms.h"
#include "binary/names.h"

/* The list has no sizes. A longer gap to the next symbol is the end of a module, not a function. */
#define MAX_KERNEL_FUNCTION_BYTES (128 << 10)

struct kernel_symbol {
	uint64_t address;
	const char *name; /* NULL for what only ends the function before it */
};

struct kallsyms {
	GArray *symbols;
	GStringChunk *names;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return ORDER(a->address, b->address);
}

/* "ffffffff81000000 T name\t[module]" */
static void add_line(struct kallsyms *kallsyms, const char *line)
{
	char *rest;
	struct kernel_symbol symbol = { .address = g_ascii_strtoull(line, &rest, 16) };

	if (symbol.address == 0 || strlen(rest) < strlen(" T x"))
		return;

	char type = g_ascii_tolower(rest[1]);
	char *name = rest + strlen(" T ");

	/* Nearly half of all: the padding before each function, where nothing ever runs. */
	if (g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
		return;
	name[strcspn(name, "\t\n")] = '\0';
	if ((type == 't' || type == 'w') && strcmp(name, "_etext") != 0 &&
	    strcmp(name, "_einittext") != 0)
		symbol.name =
			g_string_chunk_insert_len(kallsyms->names, name, symbol_stem_length(name));
	g_array_append_val(kallsyms->symbols, symbol);
}

struct kallsyms *kallsyms_read(const char *path)
{
	struct kallsyms *kallsyms = g_new(struct kallsyms, 1);
	FILE *file = fopen(path, "re");
	g_autofree char *line = NULL;
	size_t capacity = 0;

	kallsyms->symbols = g_array_new(false, false, sizeof(struct kernel_symbol));
	kallsyms->names = g_string_chunk_new(1 << 16);
	if (!file)
		return kallsyms;
	while (getline(&line, &capacity, file) > 0)
		add_line(kallsyms, line);
	fclose(file);
	g_array_sort(kallsyms->symbols, compare_symbols);
	return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	g_array_unref(kallsyms->symbols);
	g_string_chunk_free(kallsyms->names);
	g_free(kallsyms);
}

const char *kallsyms_name(const struct kallsyms *kallsyms, uint64_t address)
{
	const struct kernel_symbol *all = (const void *)kallsyms->symbols->data;
	size_t low = 0, high = kallsyms->symbols->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0 || low == kallsyms->symbols->len ||
	    all[low].address - all[low - 1].address > MAX_KERNEL_FUNCTION_BYTES)
		return NULL;
	return all[low - 1].name;
}

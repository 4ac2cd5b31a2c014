/* One symbol table of an ELF file, as it lies there: .dynsym or .symtab, and its names. */
#pragma once

#include "binary/internal.h"

/* All zero for a table that is missing or damaged. */
struct symbol_file {
	Elf *elf; /* a handle of its own, since libelf frees nothing before its end */
	const Elf64_Sym *entries;
	size_t n_entries;
	const char *names;
	size_t names_size; /* the last byte is NUL */
};

/* `file` may be NULL, and must outlive the result. */
struct symbol_file symbol_file_open(const struct elf_file *file, const char *section);
void symbol_file_close(struct symbol_file *file);

/* NULL if it has none. */
const char *symbol_file_name(const struct symbol_file *file, const Elf64_Sym *entry);

/* The entries with `text` anywhere in their name: a GPtrArray of const Elf64_Sym, in order. */
GPtrArray *symbol_file_search(const struct symbol_file *file, const char *text);

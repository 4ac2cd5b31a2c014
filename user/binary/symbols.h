/* A binary's symbols, merged from all its tables, and the functions made from them. */
#pragma once

#include "binary/function.h"
#include "binary/internal.h"

struct symbol {
	uint64_t address, size;
	const char *name; /* until binary_shed() */
	bool is_ifunc;    /* the address is that of a resolver, which chooses an implementation */
	bool is_local;
};

enum symbol_kind {
	SYMBOL_CODE,
	SYMBOL_DATA,
	N_SYMBOL_KINDS,
};

/*
 * Those with `text` anywhere in their name, and so all for "": a GArray of struct symbol, in order
 * of address, the best known of several aliases first.
 */
const GArray *symbols_containing(struct binary *binary, enum symbol_kind kind, const char *text);

/* The code symbol whose bytes hold the address, or NULL. One of size 0 holds its first byte. */
const struct symbol *symbol_at(struct binary *binary, uint64_t address);

/* All the names of the code that starts there, the best known first. */
const struct symbol *symbols_starting_at(struct binary *binary, uint64_t address, size_t *count);

/* Adds what a debuginfod server knows; true if that is anything. Earlier symbols become invalid. */
bool symbols_download(struct binary *binary);

void symbol_table_free(struct symbol_table *table);

/* The function at the symbol's address. The first symbol to ask for an address gives the name. */
const struct function *function_of_symbol(struct binary *binary, const struct symbol *symbol);

/* A function that is not in the binary's table; the caller frees it. It takes `name`. */
struct function *function_new(struct function fields, char *name);
void function_free(void *function);

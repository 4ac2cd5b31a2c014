/* From the [FILE:]FUNCTION of a SPEC to functions, among the modules of one process. */
#pragma once

#include "binary/function.h"
#include "binary/modules.h"

/*
 * A GPtrArray of const struct function, each once. It is empty, with no error, if nothing matches;
 * NULL with a usage error if a name matches in several scopes, or an address starts no function.
 *
 * `file` may be NULL. `pattern` is a symbol, a demangled name or its last "::" components, a glob,
 * an address ("0x1234") or "usdt:PROVIDER:NAME". A name brings its overloads, versions and clones,
 * and an ifunc its implementations. Without a file, "*" and addresses mean the program alone.
 */
GPtrArray *lookup_functions(const GArray *modules, const char *file, const char *pattern,
			    GError **error);

/*
 * Asks the servers in DEBUGINFOD_URLS for the symbols of this file, or of the program if it is
 * NULL. A lookup does that by itself, for every module, but only once it has found nothing.
 */
void lookup_download_symbols(const GArray *modules, const char *file);

/* Whether the user asked for "whatever matches", so that unsafe functions are skipped, not errors.
 */
bool lookup_is_glob(const char *pattern);

/*
 * Sets the error for a lookup that found nothing, with the closest names, and returns false.
 * `where` is like "db_bench (4711)"; `list_arguments` like "-p 4711".
 */
bool lookup_explain_missing(const GArray *modules, const char *file, const char *pattern,
			    const char *where, const char *list_arguments, GError **error);

/*
 * Appends the functions with exactly this symbol or, for "*TEXT", with TEXT anywhere in theirs.
 * It demangles nothing, and asks no server.
 */
void lookup_symbol(struct binary *binary, const char *symbol, GPtrArray *functions);

/* A variable's address in the process, for &SYMBOL. The first module that defines it wins. */
bool lookup_variable(const GArray *modules, const char *name, uint64_t *address, GError **error);

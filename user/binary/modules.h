/* The binaries that a process has mapped. */
#pragma once

#include <sys/types.h>

#include "binary/cache.h"

struct module {
	struct binary *binary;
	uint64_t start, end; /* of its code, in the process */
	uint64_t bias;       /* an address in the process, minus the same in the file */
	bool is_program;     /* the executable, not a library */
	/* The addresses, in the file, whose code the process has replaced by a copy; or both 0. */
	uint64_t moved_start, moved_end;
};

/*
 * A GArray of struct module, the program first, which holds a reference to each binary. Files are
 * opened by mapping, so they are right in any namespace and after an upgrade. A mapping that isn't
 * ELF is left out; it is an error if the program itself is refused. Call again after a dlopen.
 */
GArray *modules_of_process(struct binary_cache *cache, pid_t pid, GError **error);

/* For unwinding: also the vdso, which can't be probed. NULL on any failure. */
GArray *modules_with_vdso(struct binary_cache *cache, pid_t pid);

/* The same for one file on disk, with no bias. */
GArray *modules_of_file(const char *path, GError **error);
/* For an absolute path in a process's root, out of which no link leads. NULL on any failure. */
GArray *modules_of_file_in(struct binary_cache *cache, pid_t pid, const char *path);

/* The module whose code holds this address of the process, or NULL. */
const struct module *modules_find(const GArray *modules, uint64_t address);

/* The module that maps this binary, or NULL. */
const struct module *modules_find_binary(const GArray *modules, const struct binary *binary);

/* Adds their binaries to a set, for binary_cache_sweep(). */
void modules_add_to_set(const GArray *modules, GHashTable *set);

/* Whether the program among them takes the symbol from a library. */
bool modules_program_imports(const GArray *modules, const char *symbol);

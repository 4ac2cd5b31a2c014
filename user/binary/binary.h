/*
 * One x86-64 ELF program or library. The file belongs to the target, which may truncate it at any
 * moment, so it is read and never mapped. Symbols and debug information load on first use.
 * A binary, and all that it returns, belongs to one thread at a time and lives as long as it does.
 *
 * An "address" in this folder is the file's own, as nm prints it. Add a module's bias for the
 * address in a process. An "offset" is in the file, which is what a uprobe takes.
 */
#pragma once

#include "base/base.h"

typedef struct binary Binary;

/* Refuses what is not ELF, is damaged, is 32-bit or is for another processor. */
struct binary *binary_open(const char *path, GError **error);
struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)

/* Frees its symbols and unwind tables, which load again when needed. Its functions stay. */
void binary_shed(struct binary *binary);

/* Never 0, and never that of another binary in this run, so that it can outlive this one. */
uint64_t binary_id(const struct binary *binary);
uint64_t binary_inode(const struct binary *binary);

/* How long ago it had last been written to, when it was opened. */
nanos_t binary_age(const struct binary *binary);

/* Whether it has been written to since it was opened; and whether that, or deleted. Any thread. */
bool binary_has_changed(const struct binary *binary);
bool binary_is_stale(const struct binary *binary);

/* The path as its process sees it, which may name another file by now, and its last component. */
const char *binary_path(const struct binary *binary);
const char *binary_name(const struct binary *binary);

/* A path, valid in this process, that always opens this very file: attach probes to it. */
const char *binary_attach_path(const struct binary *binary);

/* In lower-case hex; NULL if it has none. */
const char *binary_build_id(const struct binary *binary);
const char *binary_soname(const struct binary *binary);

/* Whether the FILE of a SPEC means it: its path, name or soname, or those up to ".so"; or a glob.
 */
bool binary_is_called(const struct binary *binary, const char *file);

/* Whether it takes this symbol from another file. */
bool binary_imports(struct binary *binary, const char *symbol);

/* Where execution starts. */
uint64_t binary_entry_point(const struct binary *binary);

bool binary_has_unwind_tables_at(struct binary *binary, uint64_t address);

/* False for an address outside the executable segments. */
bool binary_code_offset(const struct binary *binary, uint64_t address, uint64_t *offset);

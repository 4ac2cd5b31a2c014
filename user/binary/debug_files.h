/* The symbols and DWARF that were stripped from a binary. Each result is NULL if there is none. */
#pragma once

#include "binary/internal.h"

/* The separate debug file, by build id or debug link: in the target's root, then in ours. */
const struct elf_file *debug_file(struct binary *binary);

/* The small symbol table that is packed into .gnu_debugdata. */
const struct elf_file *debug_packed_symbols(struct binary *binary);

/*
 * Asks the servers in DEBUGINFOD_URLS for a debug file that isn't installed, once. True if this
 * call got one. It can take long, so it is for when the user needs what only that file has.
 */
bool debug_file_download(struct binary *binary);

/* From the binary itself, or else from its debug file. */
Dwarf *debug_dwarf(struct binary *binary);

void debug_files_free(struct debug_files *debug);

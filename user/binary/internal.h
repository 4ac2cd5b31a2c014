/* What the files of this folder share about a binary. Nothing outside includes this. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

#include "binary/binary.h"

/* An open ELF file; `elf` is NULL if there is none. */
struct elf_file {
	int fd;
	Elf *elf;
};

/* A process's root folder, shared by its binaries. */
struct root {
	int fd;
	unsigned references;
	uint64_t mount, inode; /* or 0 */
};

struct binary {
	/* Set when it is opened, so any thread may read these. */
	struct elf_file file;
	struct root *root; /* NULL for a file named by the user */
	char *path, *attach_path, *build_id, *soname;
	GArray *segments; /* GElf_Phdr, the loadable ones */
	uint64_t id, inode, entry_point, file_size, version;
	nanos_t age;
	bool is_go, allows_shadow_stack;

	/* Loaded on first use. */
	struct debug_files *debug;
	struct symbol_table *symbols;
	struct cfi *cfi;
	GString *imports;
	struct dwarf_index *dwarf_index;
	GHashTable *functions; /* by address */
	GPtrArray *usdt_sites;
};

/* Takes `fd`, also on failure. */
struct binary *binary_from_fd(int fd, const char *path, struct root *root, GError **error);

/* False unless the file holds all `size` bytes at that address. */
bool binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size);
bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset);

/* Takes `fd`, which may be negative. False, with the file closed, if it isn't ELF. */
bool elf_file_begin(struct elf_file *file, int fd);
void elf_file_end(struct elf_file *file);

/* The first section with this name that has contents, or NULL. `header` may be NULL. */
Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header);
char *elf_build_id(Elf *elf);
char *hex_encode(const void *bytes, size_t size);

/*
 * Opens a regular file for reading, or returns -1 with errno set. Anything else stays unopened:
 * a pipe would block, and a device may act. With a root, no symbolic link leads out of it.
 */
int open_regular(const struct root *root, const char *path);

/* Differs once the file has been written to. */
uint64_t file_version(const struct stat *status);

/* A readable file that is in memory only; -1 on failure. */
int open_memory(const void *bytes, size_t size);

struct root *root_of(pid_t pid);
/* These two take NULL. */
struct root *root_ref(struct root *root);
void root_unref(struct root *root);

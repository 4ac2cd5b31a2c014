#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "binary/internal.h"
#include "binary/modules.h"
#include "proc/process.h"

#define PAGE_BYTES 4096

struct mapping {
	uint64_t start, end, offset, inode;
	char *path;
	bool is_code;
};

/* One reading of a process's mappings. */
struct scan {
	struct binary_cache *cache;
	pid_t pid, thread;
	struct root *root;
	struct stat program;
	GArray *modules;
	/* Of struct mapping: code from no ELF file; each binary's first data mapping. */
	GArray *other_code, *data;
};

static void module_clear(void *module)
{
	binary_unref(((struct module *)module)->binary);
}

static GArray *modules_new(void)
{
	GArray *modules = g_array_new(false, false, sizeof(struct module));

	g_array_set_clear_func(modules, module_clear);
	return modules;
}

/* For a line of /proc/PID/maps, into which the path then points. */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	const char *rights = strchr(line, ' ');
	int path_at = 0;

	if (!rights || strnlen(rights, 4) < 4 ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64 " %n",
		   &mapping->start, &mapping->end, &mapping->offset, &mapping->inode,
		   &path_at) != 4)
		return false;
	mapping->is_code = rights[3] == 'x';
	mapping->path = g_strchomp(line + path_at);
	if (g_str_has_suffix(mapping->path, " (deleted)"))
		*strrchr(mapping->path, ' ') = '\0';
	return true;
}

/* By address, not by path: the path may name a newer file by now. */
static char *mapping_link(const struct scan *scan, const struct mapping *mapping)
{
	return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, scan->thread,
			       mapping->start, mapping->end);
}

/* Nearly every file of a new process is known already, and then needs no opening. */
static struct binary *known_binary(const struct scan *scan, const struct mapping *mapping,
				   struct stat *status)
{
	g_autofree char *link = mapping_link(scan, mapping);

	return stat(link, status) == 0 ? binary_cache_find(scan->cache, status) : NULL;
}

static int open_mapped(const struct scan *scan, const struct mapping *mapping, struct stat *status)
{
	g_autofree char *link = mapping_link(scan, mapping);
	int fd = open_regular(NULL, link);
	bool by_path = fd < 0 && errno == EPERM;

	/* Those links need CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE, even for one's own process. */
	if (by_path)
		fd = open_regular(scan->root, mapping->path);
	if (fd >= 0 && (fstat(fd, status) != 0 || (by_path && status->st_ino != mapping->inode))) {
		close(fd);
		errno = ESTALE;
		return -1;
	}
	return fd;
}

static bool find_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *bias)
{
	uint64_t end_offset = mapping->offset + (mapping->end - mapping->start);

	array_each(GElf_Phdr, segment, binary->segments) {
		if ((segment->p_flags & PF_X) && segment->p_offset < end_offset &&
		    mapping->offset < segment->p_offset + segment->p_filesz) {
			*bias = mapping->start - mapping->offset + segment->p_offset -
				segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static void add_module(GArray *modules, struct binary *binary, const struct mapping *mapping,
		       bool is_program)
{
	struct module module = { binary, mapping->start, mapping->end, .is_program = is_program };

	if (!find_bias(binary, mapping, &module.bias))
		return;
	array_each(struct module, known, modules) {
		if (known->binary == binary && known->bias == module.bias) {
			known->end = module.end;
			return;
		}
	}
	binary_ref(binary);
	g_array_insert_val(modules, is_program ? 0 : modules->len, module);
}

static void mapping_clear(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

static GArray *mappings_new(void)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct mapping));

	g_array_set_clear_func(mappings, mapping_clear);
	return mappings;
}

static void remember(GArray *mappings, const struct mapping *mapping)
{
	struct mapping copy = *mapping;

	copy.path = g_strdup(mapping->path);
	g_array_append_val(mappings, copy);
}

static bool is_the_program(const struct scan *scan, const struct stat *status)
{
	return status->st_dev == scan->program.st_dev && status->st_ino == scan->program.st_ino;
}

static bool add_mapping(struct scan *scan, const struct mapping *mapping, GError **error)
{
	struct stat status;
	g_autoptr(Binary) binary = known_binary(scan, mapping, &status);
	int fd = binary ? -1 : open_mapped(scan, mapping, &status);

	if (!binary && fd < 0) {
		int cause = errno;
		g_autofree char *shown = text_printable(mapping->path);

		if (cause == EMFILE)
			return fail(error, "cannot open %s: too many open files\n  raise ulimit -n",
				    shown);
		return mapping->inode != scan->program.st_ino ||
		       fail(error, "cannot open %s of process %d: %s\n  run as root", shown,
			    scan->pid, g_strerror(cause));
	}

	bool is_program = is_the_program(scan, &status);

	if (!binary)
		binary = binary_cache_open(scan->cache, fd, mapping->path, scan->root,
					   is_program ? error : NULL);
	if (binary)
		add_module(scan->modules, binary, mapping, is_program);
	else
		remember(scan->other_code, mapping);
	return binary || !is_program;
}

/* Where a file's code lies follows from where any other part of it does. */
static bool find_bias_by_data(const struct binary *binary, const struct mapping *data,
			      uint64_t *bias)
{
	array_each(GElf_Phdr, segment, binary->segments) {
		if (!(segment->p_flags & PF_X) &&
		    segment->p_offset / PAGE_BYTES * PAGE_BYTES == data->offset) {
			*bias = data->start - data->offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

/* A program that wants huge pages maps a copy of its code over the file's. */
static bool find_moved_code(const struct scan *scan, struct module *module)
{
	array_each(GElf_Phdr, segment, module->binary->segments) {
		array_each(const struct mapping, copy, scan->other_code) {
			uint64_t start = MAX(copy->start, module->bias + segment->p_vaddr);
			uint64_t end =
				MIN(copy->end, module->bias + segment->p_vaddr + segment->p_filesz);

			if (!(segment->p_flags & PF_X) || start >= end)
				continue;
			if (!module->moved_end)
				module->moved_start = start - module->bias;
			module->moved_end = end - module->bias;
			module->start = MIN(module->start, start);
			module->end = MAX(module->end, end);
		}
	}
	return module->moved_end;
}

/* Of a file whose code has all been moved, only the data is still mapped. */
static void add_if_moved(struct scan *scan, const struct mapping *data)
{
	array_each(const struct module, module, scan->modules)
		if (binary_inode(module->binary) == data->inode)
			return;

	struct stat status;
	g_autoptr(Binary) binary = known_binary(scan, data, &status);
	int fd = binary ? -1 : open_mapped(scan, data, &status);

	if (fd >= 0)
		binary = binary_cache_open(scan->cache, fd, data->path, scan->root, NULL);
	if (!binary)
		return;

	struct module module = { binary, UINT64_MAX, .is_program = is_the_program(scan, &status) };

	if (!find_bias_by_data(binary, data, &module.bias) || !find_moved_code(scan, &module))
		return;
	binary_ref(binary);
	g_array_insert_val(scan->modules, module.is_program ? 0 : scan->modules->len, module);
}

static void add_moved_code(struct scan *scan)
{
	array_each(struct module, module, scan->modules)
		find_moved_code(scan, module);
	array_each(const struct mapping, data, scan->data)
		if (scan->other_code->len)
			add_if_moved(scan, data);
}

static void note_data(struct scan *scan, const struct mapping *mapping)
{
	const struct mapping *last =
		scan->data->len ? &g_array_index(scan->data, struct mapping, scan->data->len - 1)
				: NULL;

	if (mapping->inode && (!last || last->inode != mapping->inode) &&
	    (mapping->inode == scan->program.st_ino || strstr(mapping->path, ".so")))
		remember(scan->data, mapping);
}

static void add_vdso(struct scan *scan, const struct mapping *mapping)
{
	g_autoptr(Binary) vdso = binary_cache_vdso(scan->cache);

	if (vdso)
		add_module(scan->modules, vdso, mapping, false);
}

static bool scan_mappings(struct scan *scan, FILE *maps, bool with_vdso, GError **error)
{
	g_autofree char *line = NULL;
	size_t capacity = 0;
	struct mapping mapping;
	g_autoptr(GArray) other_code = scan->other_code = mappings_new();
	g_autoptr(GArray) data = scan->data = mappings_new();

	while (getline(&line, &capacity, maps) > 0) {
		if (!parse_mapping(line, &mapping))
			continue;
		if (!mapping.is_code)
			note_data(scan, &mapping);
		else if (mapping.inode && !add_mapping(scan, &mapping, error))
			return false;
		else if (with_vdso && strcmp(mapping.path, "[vdso]") == 0)
			add_vdso(scan, &mapping);
		else if (!mapping.inode &&
			 (!*mapping.path || g_str_has_prefix(mapping.path, "[anon")))
			remember(other_code, &mapping);
	}
	add_moved_code(scan);

	/* If it exited meanwhile, some libraries are missing, and an earlier list is better. */
	g_autofree char *program_link = g_strdup_printf("/proc/%d/exe", scan->thread);

	return (scan->modules->len > 0 && stat(program_link, &scan->program) == 0) ||
	       fail(error, "process %d has exited", scan->pid);
}

static bool explain_unreadable(pid_t pid, int cause, GError **error)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d", pid);

	if (cause != ENOENT && cause != ESRCH)
		return fail(error, "cannot look into process %d: %s\n  run as root", pid,
			    g_strerror(cause));
	if (access(folder, F_OK) == 0)
		return fail(error,
			    "process %d has no program: it has exited, or is a kernel thread", pid);
	return fail(error, "no process %d\n  to find its id: pidof NAME", pid);
}

static GArray *scan_process(struct binary_cache *cache, pid_t pid, bool with_vdso, GError **error)
{
	struct scan scan = { .cache = cache, .pid = pid, .thread = process_live_thread(pid) };
	g_autofree char *program_link = g_strdup_printf("/proc/%d/exe", scan.thread);
	g_autofree char *maps_path = g_strdup_printf("/proc/%d/maps", scan.thread);
	FILE *maps = stat(program_link, &scan.program) == 0 ? fopen(maps_path, "re") : NULL;

	if (!maps) {
		explain_unreadable(pid, errno, error);
		return NULL;
	}
	scan.modules = modules_new();
	scan.root = root_of(scan.thread);
	if (!scan_mappings(&scan, maps, with_vdso, error))
		g_clear_pointer(&scan.modules, g_array_unref);
	root_unref(scan.root);
	fclose(maps);
	return scan.modules;
}

GArray *modules_of_process(struct binary_cache *cache, pid_t pid, GError **error)
{
	return scan_process(cache, pid, false, error);
}

GArray *modules_with_vdso(struct binary_cache *cache, pid_t pid)
{
	return scan_process(cache, pid, true, NULL);
}

static GArray *modules_of_binary(struct binary *binary)
{
	struct module module = { binary, 0, UINT64_MAX, .is_program = true };

	return binary ? g_array_append_val(modules_new(), module) : NULL;
}

GArray *modules_of_file(const char *path, GError **error)
{
	return modules_of_binary(binary_open(path, error));
}

GArray *modules_of_file_in(struct binary_cache *cache, pid_t pid, const char *path)
{
	struct root *root = root_of(process_live_thread(pid));
	struct binary *binary =
		binary_cache_open(cache, open_regular(root, path), path, root, NULL);

	root_unref(root);
	return modules_of_binary(binary);
}

const struct module *modules_find(const GArray *modules, uint64_t address)
{
	array_each(const struct module, module, modules) {
		if (address >= module->start && address < module->end)
			return module;
	}
	return NULL;
}

const struct module *modules_find_binary(const GArray *modules, const struct binary *binary)
{
	array_each(const struct module, module, modules)
		if (module->binary == binary)
			return module;
	return NULL;
}

void modules_add_to_set(const GArray *modules, GHashTable *set)
{
	array_each(const struct module, module, modules)
		g_hash_table_add(set, module->binary);
}

bool modules_program_imports(const GArray *modules, const char *symbol)
{
	return modules->len &&
	       binary_imports(g_array_index(modules, struct module, 0).binary, symbol);
}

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

struct mapping {
	uint64_t start, end, offset, inode;
	char *path;
};

/* One reading of a process's mappings. */
struct scan {
	struct binary_cache *cache;
	pid_t pid, thread;
	struct root *root;
	struct stat program;
	GArray *modules;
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

/* False for a line of /proc/PID/maps that isn't executable. The path points into the line. */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	const char *rights = strchr(line, ' ');
	int path_at = 0;

	if (!rights || strnlen(rights, 4) < 4 || rights[3] != 'x' ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64 " %n",
		   &mapping->start, &mapping->end, &mapping->offset, &mapping->inode,
		   &path_at) != 4)
		return false;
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
	struct module module = { binary, mapping->start, mapping->end, 0, is_program };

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

	bool is_program =
		status.st_dev == scan->program.st_dev && status.st_ino == scan->program.st_ino;

	if (!binary)
		binary = binary_cache_open(scan->cache, fd, mapping->path, scan->root,
					   is_program ? error : NULL);
	if (binary)
		add_module(scan->modules, binary, mapping, is_program);
	return binary || !is_program;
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

	while (getline(&line, &capacity, maps) > 0) {
		if (!parse_mapping(line, &mapping))
			continue;
		if (mapping.inode != 0 && !add_mapping(scan, &mapping, error))
			return false;
		if (with_vdso && strcmp(mapping.path, "[vdso]") == 0)
			add_vdso(scan, &mapping);
	}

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
	struct module module = { binary, 0, UINT64_MAX, 0, true };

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

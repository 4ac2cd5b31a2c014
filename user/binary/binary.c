/* What is known of a binary as soon as it is open: its names, and where its segments lie. */
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binary/internal.h"

uint64_t binary_id(const struct binary *binary)
{
	return binary->id;
}

uint64_t binary_inode(const struct binary *binary)
{
	return binary->inode;
}

nanos_t binary_age(const struct binary *binary)
{
	return binary->age;
}

/* From what the kernel has cached, since the file's server may be what hangs. */
static bool differs_on_disk(const struct binary *binary, bool or_is_deleted)
{
	struct statx now;

	if (statx(binary->file.fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_SIZE | STATX_MTIME | STATX_NLINK, &now))
		return false;

	struct stat status = { .st_size = now.stx_size,
			       .st_mtim = { now.stx_mtime.tv_sec, now.stx_mtime.tv_nsec } };

	return file_version(&status) != binary->version || (or_is_deleted && !now.stx_nlink);
}

bool binary_has_changed(const struct binary *binary)
{
	return differs_on_disk(binary, false);
}

bool binary_is_stale(const struct binary *binary)
{
	return differs_on_disk(binary, true);
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

const char *binary_name(const struct binary *binary)
{
	const char *slash = strrchr(binary->path, '/');

	return slash ? slash + 1 : binary->path;
}

const char *binary_attach_path(const struct binary *binary)
{
	return binary->attach_path;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->build_id;
}

const char *binary_soname(const struct binary *binary)
{
	return binary->soname;
}

uint64_t binary_entry_point(const struct binary *binary)
{
	return binary->entry_point;
}

/* "libc", "libc.so" and "libc.so.6" all mean libc.so.6. */
static bool name_means(const char *name, const char *file)
{
	if (!name)
		return false;
	if (strcmp(file, name) == 0 || fnmatch(file, name, 0) == 0)
		return true;
	if (!g_str_has_prefix(name, file))
		return false;

	const char *rest = name + strlen(file);

	return g_str_has_prefix(rest, ".so") || (*rest == '.' && strstr(file, ".so"));
}

bool binary_is_called(const struct binary *binary, const char *file)
{
	if (!strchr(file, '/'))
		return name_means(binary_name(binary), file) || name_means(binary->soname, file);

	g_autofree char *real_path = realpath(file, NULL);

	return name_means(binary->path, file) || g_strcmp0(binary->path, real_path) == 0;
}

static const GElf_Phdr *segment_of(const struct binary *binary, uint64_t address, size_t size)
{
	array_each(GElf_Phdr, segment, binary->segments) {
		uint64_t into = address - segment->p_vaddr;

		if (into < segment->p_filesz && size <= segment->p_filesz - into)
			return segment;
	}
	return NULL;
}

bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_of(binary, address, 1);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool binary_code_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_of(binary, address, 1);

	return segment && (segment->p_flags & PF_X) && binary_file_offset(binary, address, offset);
}

bool binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size)
{
	const GElf_Phdr *segment = segment_of(binary, address, size);

	return segment && pread(binary->file.fd, buffer, size,
				address - segment->p_vaddr + segment->p_offset) == (ssize_t)size;
}

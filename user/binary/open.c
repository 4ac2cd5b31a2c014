/* Opening a binary, which checks its headers, and freeing it with all that was loaded since. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "binary/cfi.h"
#include "binary/debug_files.h"
#include "binary/dwarf_index.h"
#include "binary/internal.h"
#include "binary/symbols.h"

#define MAX_PROGRAM_HEADERS 1024

static bool read_segments(struct binary *binary)
{
	size_t count;

	if (elf_getphdrnum(binary->file.elf, &count) != 0 || count > MAX_PROGRAM_HEADERS)
		return false;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(binary->file.elf, i, &segment))
			return false;
		if (segment.p_type != PT_LOAD || segment.p_filesz == 0)
			continue;
		if (segment.p_offset > binary->file_size ||
		    segment.p_filesz > binary->file_size - segment.p_offset ||
		    segment.p_vaddr > INT64_MAX)
			return false;
		g_array_append_val(binary->segments, segment);
	}
	return binary->segments->len > 0;
}

/* Why we can't work with this file, or NULL. */
static const char *read_headers(struct binary *binary)
{
	GElf_Ehdr header;
	struct stat status;

	if (!gelf_getehdr(binary->file.elf, &header) || fstat(binary->file.fd, &status) != 0)
		return "is damaged: its ELF header can't be read";
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit program\n  only 64-bit x86 programs can be traced";
	if (header.e_machine != EM_X86_64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return "is for another processor\n  only 64-bit x86 programs can be traced";
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return "is neither a program nor a shared library";

	binary->entry_point = header.e_entry;
	binary->inode = status.st_ino;
	binary->age = (g_get_real_time() / G_USEC_PER_SEC - CLAMP(status.st_mtime, 0, UINT32_MAX)) *
		      SECOND;
	binary->file_size = status.st_size;
	binary->version = file_version(&status);
	if (!read_segments(binary) || header.e_shoff > binary->file_size ||
	    header.e_shnum * sizeof(Elf64_Shdr) > binary->file_size - header.e_shoff)
		return "is damaged or cut short\n  install or copy it again";
	return NULL;
}

/* Not with elf_strptr(), which would read and keep the names of all its symbols. */
static char *read_soname(const struct elf_file *file)
{
	Elf *elf = file->elf;
	GElf_Shdr header, names;
	Elf_Scn *section = elf_section(elf, ".dynamic", &header);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		char name[NAME_MAX + 1] = "";

		if (entry.d_tag == DT_SONAME &&
		    gelf_getshdr(elf_getscn(elf, header.sh_link), &names) &&
		    entry.d_un.d_val < names.sh_size &&
		    pread(file->fd, name, NAME_MAX, names.sh_offset + entry.d_un.d_val) > 0)
			return g_strdup(name);
	}
	return NULL;
}

/* The C library gives a process a shadow stack only if all its files are marked for one. */
static bool allows_shadow_stack(Elf *elf)
{
	Elf_Data *data = elf_getdata(elf_section(elf, ".note.gnu.property", NULL), NULL);
	size_t offset = 0, name_at, at;
	GElf_Nhdr note;

	while (data && (offset = gelf_getnote(data, offset, &note, &name_at, &at)) > 0) {
		struct {
			uint32_t type, size, value;
		} property;

		for (size_t end = at + note.n_descsz; at + sizeof(property) <= end;
		     at += 8 + ((property.size + 7UL) & ~7UL)) {
			memcpy(&property, (const char *)data->d_buf + at, sizeof(property));
			if (property.type == GNU_PROPERTY_X86_FEATURE_1_AND)
				return property.value & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
		}
	}
	return false;
}

struct binary *binary_from_fd(int fd, const char *path, struct root *root, GError **error)
{
	static _Atomic uint64_t n_opened;
	g_autoptr(Binary) binary = g_atomic_rc_box_new0(struct binary);

	binary->id = ++n_opened;
	binary->segments = g_array_new(false, false, sizeof(GElf_Phdr));

	const char *problem = elf_file_begin(&binary->file, fd)
				      ? read_headers(binary)
				      : "is not an ELF program or library\n"
					"  for a script, name its interpreter";

	if (problem) {
		g_autofree char *shown = text_printable(path);

		(void)fail(error, "%s %s", shown, problem);
		return NULL;
	}

	Elf *elf = binary->file.elf;

	binary->root = root_ref(root);
	binary->path = g_strdup(path);
	binary->attach_path = g_strdup_printf("/proc/self/fd/%d", fd);
	binary->build_id = elf_build_id(elf);
	binary->soname = read_soname(&binary->file);
	binary->allows_shadow_stack = allows_shadow_stack(elf);
	binary->is_go = elf_section(elf, ".go.buildinfo", NULL) ||
			elf_section(elf, ".note.go.buildid", NULL);
	return g_steal_pointer(&binary);
}

struct binary *binary_open(const char *path, GError **error)
{
	int fd = open_regular(NULL, path);

	if (fd < 0) {
		const char *cause =
			errno == ENOEXEC ? "it is not a regular file" : g_strerror(errno);

		(void)fail(error, "cannot open %s: %s", path, cause);
		return NULL;
	}

	/* A debug link is relative to where the file really is. */
	g_autofree char *real_path = realpath(path, NULL);

	return binary_from_fd(fd, real_path ?: path, NULL, error);
}

struct binary *binary_ref(struct binary *binary)
{
	return g_atomic_rc_box_acquire(binary);
}

void binary_shed(struct binary *binary)
{
	g_clear_pointer(&binary->cfi, cfi_free);
	g_clear_pointer(&binary->symbols, symbol_table_free);
}

static void binary_clear(void *data)
{
	struct binary *binary = data;

	g_clear_pointer(&binary->usdt_sites, g_ptr_array_unref);
	g_clear_pointer(&binary->functions, g_hash_table_unref);
	g_clear_pointer(&binary->dwarf_index, dwarf_index_free);
	binary_shed(binary);
	if (binary->imports)
		g_string_free(binary->imports, true);
	g_clear_pointer(&binary->debug, debug_files_free);
	elf_file_end(&binary->file);
	root_unref(binary->root);
	g_array_unref(binary->segments);
	g_free(binary->path);
	g_free(binary->attach_path);
	g_free(binary->build_id);
	g_free(binary->soname);
}

void binary_unref(struct binary *binary)
{
	g_atomic_rc_box_release_full(binary, binary_clear);
}

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include "binary/debug_files.h"
#include "binary/function.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_PACKED_SYMBOL_BYTES (64 << 20)

struct debug_files {
	struct elf_file separate, packed;
	struct elf_file shared; /* what dwz moved out of several debug files */
	Dwarf *dwarf, *shared_dwarf;
	bool tried_download, tried_dwarf;
};

/* How to know the right file: a stale one would put breakpoints inside instructions. */
struct identity {
	const char *build_id; /* or NULL, and then the checksum decides */
	uint32_t checksum;
};

static uint32_t file_checksum(int fd)
{
	uint8_t buffer[1 << 16];
	uint32_t checksum = 0;
	ssize_t size;

	for (off_t offset = 0; (size = pread(fd, buffer, sizeof(buffer), offset)) > 0;
	     offset += size)
		checksum = crc32(checksum, buffer, size);
	return checksum;
}

static bool accept_file(struct elf_file *file, int fd, struct identity wanted)
{
	if (!elf_file_begin(file, fd))
		return false;

	g_autofree char *build_id = elf_build_id(file->elf);

	if (wanted.build_id ? g_strcmp0(build_id, wanted.build_id) == 0
			    : file_checksum(fd) == wanted.checksum)
		return true;
	elf_file_end(file);
	return false;
}

/* A target chooses the path, so outside its root only the system's own folder is looked in. */
static bool try_path(struct elf_file *file, const struct binary *binary, const char *path,
		     struct identity wanted)
{
	g_autofree char *plain = g_canonicalize_filename(path, "/");

	return accept_file(file, open_regular(binary->root, path), wanted) ||
	       (binary->root && g_str_has_prefix(plain, DEBUG_FOLDER "/") &&
		accept_file(file, open_regular(NULL, plain), wanted));
}

static bool try_build_id(struct elf_file *file, const struct binary *binary, const char *build_id)
{
	g_autofree char *path =
		g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);

	return try_path(file, binary, path, (struct identity){ .build_id = build_id });
}

static void try_debug_link(struct elf_file *file, const struct binary *binary)
{
	struct identity wanted = { .build_id = binary->build_id };
	const char *name = dwelf_elf_gnu_debuglink(binary->file.elf, &wanted.checksum);

	if (!name || strchr(name, '/'))
		return;

	g_autofree char *folder = g_path_get_dirname(binary->path);
	const char *places[][2] = { { folder, "" },
				    { folder, ".debug" },
				    { DEBUG_FOLDER, folder } };

	for (size_t i = 0; i < G_N_ELEMENTS(places) && !file->elf; i++) {
		g_autofree char *path = g_build_filename(places[i][0], places[i][1], name, NULL);

		/* A link with the binary's own name would find the binary. */
		if (strcmp(path, binary->path) != 0)
			try_path(file, binary, path, wanted);
	}
}

static bool try_download(struct elf_file *file, const char *build_id)
{
	const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
	debuginfod_client *client = servers && *servers ? debuginfod_begin() : NULL;

	if (!client)
		return false;

	int fd = debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	debuginfod_end(client);
	return accept_file(file, fd, (struct identity){ .build_id = build_id });
}

static struct debug_files *debug_files_of(struct binary *binary)
{
	if (binary->debug)
		return binary->debug;
	binary->debug = g_new0(struct debug_files, 1);
	if (!binary->build_id || !try_build_id(&binary->debug->separate, binary, binary->build_id))
		try_debug_link(&binary->debug->separate, binary);
	return binary->debug;
}

static const struct elf_file *if_open(const struct elf_file *file)
{
	return file->elf ? file : NULL;
}

const struct elf_file *debug_file(struct binary *binary)
{
	return if_open(&debug_files_of(binary)->separate);
}

const struct elf_file *debug_packed_symbols(struct binary *binary)
{
	struct debug_files *debug = debug_files_of(binary);
	Elf_Data *data = elf_rawdata(elf_section(binary->file.elf, ".gnu_debugdata", NULL), NULL);

	if (debug->packed.elf || !data)
		return if_open(&debug->packed);

	/* Only the pages that get written take memory. */
	g_autofree uint8_t *image = g_malloc(MAX_PACKED_SYMBOL_BYTES);
	uint64_t memory_limit = 2 * MAX_PACKED_SYMBOL_BYTES;
	size_t used = 0, size = 0;

	if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, data->d_buf, &used, data->d_size,
				      image, &size, MAX_PACKED_SYMBOL_BYTES) == LZMA_OK)
		elf_file_begin(&debug->packed, open_memory(image, size));
	return if_open(&debug->packed);
}

static Elf *file_with_dwarf(struct binary *binary)
{
	if (elf_section(binary->file.elf, ".debug_info", NULL))
		return binary->file.elf;
	return debug_files_of(binary)->separate.elf;
}

bool debug_file_download(struct binary *binary)
{
	struct debug_files *debug = debug_files_of(binary);

	if (debug->tried_download || !binary->build_id || file_with_dwarf(binary))
		return false;
	debug->tried_download = true;
	debug->tried_dwarf = false;
	return try_download(&debug->separate, binary->build_id);
}

/* libdw hands out strings that run past the end of a damaged section. The bytes are our copy. */
static Dwarf *open_dwarf(Elf *elf)
{
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	size_t names;

	if (!dwarf || elf_getshdrstrndx(elf, &names) != 0)
		return dwarf;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		bool has_strings =
			name && (strstr(name, "debug_info") || strstr(name, "debug_types") ||
				 g_str_has_suffix(name, "_str"));
		Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && data->d_size > 0)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
	return dwarf;
}

/* Left to itself, libdw would open whatever path the target names, and map it. */
static bool attach_shared_dwarf(struct debug_files *debug, const struct binary *binary)
{
	const char *path;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &path, &id);

	if (id_size < 2)
		return id_size == 0;

	g_autofree char *build_id = hex_encode(id, id_size);

	if (!try_build_id(&debug->shared, binary, build_id) &&
	    !try_path(&debug->shared, binary, path, (struct identity){ .build_id = build_id }) &&
	    !(debug->tried_download && try_download(&debug->shared, build_id)))
		return false;
	debug->shared_dwarf = open_dwarf(debug->shared.elf);
	if (debug->shared_dwarf)
		dwarf_setalt(debug->dwarf, debug->shared_dwarf);
	return debug->shared_dwarf;
}

Dwarf *debug_dwarf(struct binary *binary)
{
	struct debug_files *debug = debug_files_of(binary);

	if (debug->tried_dwarf)
		return debug->dwarf;
	debug->tried_dwarf = true;
	debug->dwarf = open_dwarf(file_with_dwarf(binary));
	if (debug->dwarf && !attach_shared_dwarf(debug, binary))
		dwarf_end(g_steal_pointer(&debug->dwarf));
	return debug->dwarf;
}

uint64_t binary_debug_size(struct binary *binary)
{
	GElf_Shdr header;
	GElf_Chdr compressed;
	Elf_Scn *section = elf_section(file_with_dwarf(binary), ".debug_info", &header);

	if (!section)
		return 0;
	if ((header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compressed))
		return compressed.ch_size;
	return header.sh_size;
}

void debug_files_free(struct debug_files *debug)
{
	dwarf_end(debug->dwarf);
	dwarf_end(debug->shared_dwarf);
	elf_file_end(&debug->separate);
	elf_file_end(&debug->packed);
	elf_file_end(&debug->shared);
	g_free(debug);
}

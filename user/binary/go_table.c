#include "binary/go_table.h"

/* The runtime's pcHeader, on a 64-bit machine. Offsets count from its start. */
struct go_header {
	uint32_t magic;
	uint8_t padding[3], pointer_size;
	uint64_t n_functions, n_files, text, names, units, files, values, functions;
};

struct go_entry {
	uint32_t start, details; /* from `text`; from `functions` */
};

static bool copy_from(const Elf_Data *table, uint64_t offset, void *to, size_t size)
{
	return offset <= table->d_size && size <= table->d_size - offset &&
	       memcpy(to, (char *)table->d_buf + offset, size);
}

void go_table_search(struct binary *binary, const char *text, GArray *symbols)
{
	Elf *elf = binary->file.elf;
	Elf_Scn *section = elf_section(elf, ".gopclntab", NULL)
				   ?: elf_section(elf, ".data.rel.ro.gopclntab", NULL);
	const Elf_Data *table = section ? elf_rawdata(section, NULL) : NULL;
	struct go_header header;
	struct go_entry entries[2];
	GElf_Shdr code;

	if (!table || !table->d_buf || !copy_from(table, 0, &header, sizeof(header)) ||
	    (header.magic | 1) != 0xfffffff1 || header.pointer_size != 8 ||
	    !elf_section(elf, ".text", &code))
		return;
	/* Where the start is left for the loader to fill in, Go's code must be all that there is.
	 */
	if (!header.text &&
	    copy_from(table, header.functions + header.n_functions * sizeof(*entries), entries,
		      4) &&
	    code.sh_size - entries->start < 64)
		header.text = code.sh_addr;
	for (uint64_t i = 0; header.text && i < header.n_functions &&
			     copy_from(table, header.functions + i * sizeof(*entries), entries,
				       sizeof(*entries) + 4);
	     i++) {
		uint32_t name_at;
		uint64_t offset;

		if (!copy_from(table, header.functions + entries->details + 4, &name_at, 4) ||
		    header.names + name_at >= table->d_size)
			return;

		struct symbol symbol = { .address = header.text + entries->start,
					 .size = entries[1].start - entries->start,
					 .name = (char *)table->d_buf + header.names + name_at };

		if (memchr(symbol.name, 0, MIN(table->d_size - header.names - name_at, 4096)) &&
		    strstr(symbol.name, text) &&
		    binary_code_offset(binary, symbol.address, &offset))
			g_array_append_val(symbols, symbol);
	}
}

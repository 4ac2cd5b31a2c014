#include <dwarf.h>

#include "base/compare.h"
#include "binary/cfi.h"
#include "binary/debug_files.h"
#include "binary/x86/registers.h"

/* To give .debug_frame, libdw reads every other debug section too. */
#define MAX_DEBUG_BYTES (32 << 20)

enum cfi_section {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
	N_CFI_SECTIONS,
};

static const char *const section_names[] = { ".eh_frame", ".debug_frame" };

struct cfi_table {
	bool is_open;
	Elf *elf;     /* a handle of its own, since libelf frees nothing before its end; or NULL */
	Dwarf *dwarf; /* which owns the rules of .debug_frame */
	Dwarf_CFI *rules;
	GArray *ranges; /* struct code_range, in order; read on first use */
};

struct cfi {
	struct cfi_table tables[N_CFI_SECTIONS];
};

static const struct elf_file *file_with(struct binary *binary, enum cfi_section section)
{
	const struct elf_file *file = &binary->file;

	if (section == CFI_EH_FRAME)
		return elf_section(file->elf, section_names[section], NULL) ? file : NULL;
	if (!elf_section(file->elf, section_names[section], NULL))
		file = debug_file(binary);
	return file && elf_section(file->elf, section_names[section], NULL) && !binary->is_go &&
			       binary_debug_size(binary) <= MAX_DEBUG_BYTES
		       ? file
		       : NULL;
}

static struct cfi_table *table_of(struct binary *binary, enum cfi_section section)
{
	binary->cfi = binary->cfi ?: g_new0(struct cfi, 1);

	struct cfi_table *table = &binary->cfi->tables[section];
	/* Without the section, libdw would read the whole file into memory. */
	const struct elf_file *file = table->is_open ? NULL : file_with(binary, section);

	table->is_open = true;
	if (!file)
		return table;
	table->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (section == CFI_EH_FRAME)
		table->rules = dwarf_getcfi_elf(table->elf);
	else if (table->elf && (table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL)))
		table->rules = dwarf_getcfi(table->dwarf);
	return table;
}

void cfi_free(struct cfi *cfi)
{
	for (struct cfi_table *table = cfi->tables; table < cfi->tables + N_CFI_SECTIONS; table++) {
		if (table->dwarf)
			dwarf_end(table->dwarf);
		else
			dwarf_cfi_end(table->rules);
		elf_end(table->elf);
		g_clear_pointer(&table->ranges, g_array_unref);
	}
	g_free(cfi);
}

/*
 * libdw has no call for a description's bounds. They are encoded alike by every x86-64 toolchain;
 * read wrongly, they would lie outside the code and be dropped.
 */
static struct code_range range_of(const Dwarf_FDE *description, enum cfi_section section,
				  uint64_t address)
{
	struct __attribute__((packed)) {
		int32_t start; /* relative to itself */
		uint32_t size;
		uint8_t handler_table_pointer_size;
	} eh = { 0 };
	struct {
		uint64_t start, size;
	} debug = { 0 };
	size_t size = section == CFI_EH_FRAME ? sizeof(eh) : sizeof(debug);

	if (description->end - description->start >= (ptrdiff_t)size)
		memcpy(section == CFI_EH_FRAME ? (void *)&eh : &debug, description->start, size);
	if (section == CFI_DEBUG_FRAME)
		return (struct code_range){ debug.start, .end = debug.start + debug.size };
	return (struct code_range){ address + eh.start, address + eh.start + eh.size,
				    .catches = eh.handler_table_pointer_size > 0 };
}

static void add_range(GArray *ranges, const struct binary *binary, struct code_range range)
{
	uint64_t offset;

	/* The linker moves the functions that it discards to address 0. */
	if (!range.start || range.start >= range.end ||
	    !binary_code_offset(binary, range.start, &offset) ||
	    !binary_code_offset(binary, range.end - 1, &offset))
		return;
	if (ranges->len)
		g_array_index(ranges, struct code_range, ranges->len - 1).next = range.start;
	g_array_append_val(ranges, range);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return ORDER(a->start, b->start);
}

static GArray *read_ranges(const struct binary *binary, Elf *elf, enum cfi_section section)
{
	GElf_Shdr header;
	Elf_Scn *contents = elf ? elf_section(elf, section_names[section], &header) : NULL;
	Elf_Data *data = elf_getdata(contents, NULL);
	const unsigned char *ident = (const void *)elf_getident(elf, NULL);
	Dwarf_CFI_Entry entry;
	Dwarf_Off offset = 0;
	GArray *ranges = g_array_new(false, false, sizeof(struct code_range));

	while (contents && data && data->d_buf &&
	       dwarf_next_cfi(ident, data, section == CFI_EH_FRAME, offset, &offset, &entry) == 0) {
		if (!dwarf_cfi_cie_p(&entry))
			add_range(ranges, binary,
				  range_of(&entry.fde, section,
					   header.sh_addr + (entry.fde.start -
							     (const uint8_t *)data->d_buf)));
	}
	g_array_sort(ranges, compare_ranges);
	return ranges;
}

static int compare_address_to_range(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct code_range *range = element;

	return (address >= range->end) - (address < range->start);
}

static const struct code_range *range_in(struct binary *binary, enum cfi_section section,
					 uint64_t address)
{
	struct cfi_table *table = table_of(binary, section);

	if (!table->ranges)
		table->ranges = read_ranges(binary, table->elf, section);
	if (table->ranges->len == 0)
		return NULL;
	return bsearch(&address, table->ranges->data, table->ranges->len, sizeof(struct code_range),
		       compare_address_to_range);
}

const struct code_range *cfi_range_at(struct binary *binary, uint64_t address)
{
	return range_in(binary, CFI_EH_FRAME, address)
		       ?: range_in(binary, CFI_DEBUG_FRAME, address);
}

bool binary_has_unwind_tables_at(struct binary *binary, uint64_t address)
{
	return cfi_range_at(binary, address);
}

Dwarf_Frame *cfi_row(struct binary *binary, uint64_t address)
{
	Dwarf_Frame *row;

	if (dwarf_cfi_addrframe(table_of(binary, CFI_EH_FRAME)->rules, address, &row) == 0)
		return row;
	if (range_in(binary, CFI_DEBUG_FRAME, address) &&
	    dwarf_cfi_addrframe(table_of(binary, CFI_DEBUG_FRAME)->rules, address, &row) == 0)
		return row;
	return NULL;
}

bool cfi_rule_of_row(Dwarf_Frame *row, struct frame_rule *rule)
{
	Dwarf_Op *steps;
	size_t n_steps;

	if (dwarf_frame_cfa(row, &steps, &n_steps) != 0 || n_steps != 1 ||
	    steps->atom != DW_OP_bregx || steps->number2 > INT32_MAX ||
	    (steps->number != DWARF_SP && steps->number != DWARF_BP))
		return false;
	rule->base = steps->number == DWARF_SP ? FRAME_SP : FRAME_BP;
	rule->offset = steps->number2;
	return true;
}

bool cfi_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule)
{
	g_autofree Dwarf_Frame *row = cfi_row(binary, address);

	return row && cfi_rule_of_row(row, rule);
}

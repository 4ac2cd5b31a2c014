#include <dwarf.h>

#include "base/compare.h"
#include "binary/cfi.h"
#include "binary/x86/registers.h"

struct cfi {
	Elf *elf; /* a handle of its own, since libelf frees nothing before its end */
	Dwarf_CFI *rules;
	GArray *ranges; /* struct code_range, in order; read on first use */
};

static struct cfi *cfi_of(struct binary *binary)
{
	if (!binary->cfi) {
		binary->cfi = g_new0(struct cfi, 1);
		binary->cfi->elf = elf_begin(binary->file.fd, ELF_C_READ, NULL);
		/* Without the section, libdw would read the whole file into memory. */
		if (elf_section(binary->cfi->elf, ".eh_frame", NULL))
			binary->cfi->rules = dwarf_getcfi_elf(binary->cfi->elf);
	}
	return binary->cfi;
}

void cfi_free(struct cfi *cfi)
{
	dwarf_cfi_end(cfi->rules);
	elf_end(cfi->elf);
	g_clear_pointer(&cfi->ranges, g_array_unref);
	g_free(cfi);
}

/*
 * libdw has no call for a description's bounds. They are encoded alike by every x86-64 toolchain;
 * read wrongly, they would lie outside the code and be dropped.
 */
static void add_range(GArray *ranges, const struct binary *binary, const Dwarf_FDE *description,
		      uint64_t address)
{
	struct __attribute__((packed)) {
		int32_t start; /* relative to itself */
		uint32_t size;
		uint8_t handler_table_pointer_size;
	} fields;
	uint64_t offset;

	if (description->end - description->start < (ptrdiff_t)sizeof(fields))
		return;
	memcpy(&fields, description->start, sizeof(fields));

	struct code_range range = {
		.start = address + fields.start,
		.end = address + fields.start + fields.size,
		.catches = fields.handler_table_pointer_size > 0,
	};

	if (fields.size > 0 && binary_code_offset(binary, range.start, &offset) &&
	    binary_code_offset(binary, range.end - 1, &offset))
		g_array_append_val(ranges, range);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return ORDER(a->start, b->start);
}

static GArray *read_ranges(const struct binary *binary, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elf_section(elf, ".eh_frame", &header), NULL);
	const unsigned char *ident = (const void *)elf_getident(elf, NULL);
	Dwarf_CFI_Entry entry;
	Dwarf_Off offset = 0;
	GArray *ranges = g_array_new(false, false, sizeof(struct code_range));

	while (data && dwarf_next_cfi(ident, data, true, offset, &offset, &entry) == 0) {
		if (!dwarf_cfi_cie_p(&entry))
			add_range(ranges, binary, &entry.fde,
				  header.sh_addr +
					  (entry.fde.start - (const uint8_t *)data->d_buf));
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

const struct code_range *cfi_range_at(struct binary *binary, uint64_t address)
{
	struct cfi *cfi = cfi_of(binary);

	if (!cfi->ranges)
		cfi->ranges = read_ranges(binary, cfi->elf);
	if (cfi->ranges->len == 0)
		return NULL;
	return bsearch(&address, cfi->ranges->data, cfi->ranges->len, sizeof(struct code_range),
		       compare_address_to_range);
}

Dwarf_Frame *cfi_row(struct binary *binary, uint64_t address)
{
	Dwarf_Frame *row;

	return dwarf_cfi_addrframe(cfi_of(binary)->rules, address, &row) == 0 ? row : NULL;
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

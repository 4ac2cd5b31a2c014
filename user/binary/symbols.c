#include "binary/symbols.h"
#include "binary/debug_files.h"

struct symbol_table {
	GArray *code, *data;
};

/* Walks one symbol table of an ELF file. */
struct symbol_reader {
	Elf *elf;
	Elf_Data *data;
	size_t names;
	int next;
};

static struct symbol_reader reader_begin(Elf *elf, const char *table)
{
	GElf_Shdr header = { 0 };
	Elf_Scn *section = elf_section(elf, table, &header);

	return (struct symbol_reader){ elf, elf_getdata(section, NULL), header.sh_link, 0 };
}

/* The next entry's name, or NULL at the end. */
static const char *reader_next(struct symbol_reader *reader, GElf_Sym *entry)
{
	while (reader->data && gelf_getsym(reader->data, reader->next++, entry)) {
		const char *name = elf_strptr(reader->elf, reader->names, entry->st_name);

		if (name && *name)
			return name;
	}
	return NULL;
}

static void add_table(struct binary *binary, Elf *elf, const char *table)
{
	struct symbol_reader reader = reader_begin(elf, table);
	GElf_Sym entry;

	for (const char *name; (name = reader_next(&reader, &entry));) {
		int type = GELF_ST_TYPE(entry.st_info);
		struct symbol symbol = {
			.address = entry.st_value,
			.size = entry.st_size,
			.name = name,
			.is_ifunc = type == STT_GNU_IFUNC,
			.is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
		};
		uint64_t offset;

		if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS)
			continue;
		/* Labels without a type are left out: in code, they may name a table. */
		if (type == STT_OBJECT)
			g_array_append_val(binary->symbols->data, symbol);
		else if ((type == STT_FUNC || symbol.is_ifunc) &&
			 binary_code_offset(binary, symbol.address, &offset))
			g_array_append_val(binary->symbols->code, symbol);
	}
}

/* Among aliases, "malloc" comes before "__libc_malloc". */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (!a->size - !b->size)
		       ?: (a->is_local - b->is_local)
		       ?: (int)(strspn(a->name, "_") - strspn(b->name, "_"))
		       ?: (int)(strlen(a->name) - strlen(b->name))
		       ?: strcmp(a->name, b->name);
}

static struct symbol_table *table_of(struct binary *binary)
{
	if (binary->symbols)
		return binary->symbols;

	binary->symbols = g_new(struct symbol_table, 1);
	binary->symbols->code = g_array_new(false, false, sizeof(struct symbol));
	binary->symbols->data = g_array_new(false, false, sizeof(struct symbol));
	add_table(binary, binary->file.elf, ".dynsym");
	add_table(binary, binary->file.elf, ".symtab");
	if (!elf_section(binary->file.elf, ".symtab", NULL))
		add_table(binary, debug_file(binary) ?: debug_packed_symbols(binary), ".symtab");
	g_array_sort(binary->symbols->code, compare_symbols);
	return binary->symbols;
}

bool symbols_download(struct binary *binary)
{
	if (elf_section(binary->file.elf, ".symtab", NULL) || !debug_file_download(binary))
		return false;
	g_clear_pointer(&binary->symbols, symbol_table_free);
	return true;
}

void symbol_table_free(struct symbol_table *table)
{
	g_array_unref(table->code);
	g_array_unref(table->data);
	g_free(table);
}

const GArray *symbols_of_code(struct binary *binary)
{
	return table_of(binary)->code;
}

const GArray *symbols_of_data(struct binary *binary)
{
	return table_of(binary)->data;
}

/* How many symbols start below the address. */
static size_t count_below(const GArray *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (g_array_index(symbols, struct symbol, middle).address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct symbol *symbol_at(struct binary *binary, uint64_t address)
{
	const GArray *code = symbols_of_code(binary);
	const struct symbol *all = (const void *)code->data;
	size_t end = count_below(code, address + 1);

	if (end == 0)
		return NULL;

	const struct symbol *symbol = &all[count_below(code, all[end - 1].address)];

	return address - symbol->address < MAX(symbol->size, 1) ? symbol : NULL;
}

bool binary_imports(struct binary *binary, const char *symbol)
{
	struct symbol_reader reader = reader_begin(binary->file.elf, ".dynsym");
	GElf_Sym entry;

	for (const char *name; (name = reader_next(&reader, &entry));) {
		if (entry.st_shndx == SHN_UNDEF && strcmp(name, symbol) == 0)
			return true;
	}
	return false;
}

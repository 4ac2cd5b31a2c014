#include "binary/symbols.h"
#include "binary/debug_files.h"
#include "binary/go_table.h"
#include "binary/names.h"
#include "binary/symbol_file.h"

struct symbol_table {
	struct symbol_file exported, all;
	/* For each kind, by the text that was searched for: a GArray of struct symbol. */
	GHashTable *found[N_SYMBOL_KINDS];
};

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

static const struct elf_file *file_with_symbols(struct binary *binary)
{
	if (elf_section(binary->file.elf, ".symtab", NULL))
		return &binary->file;
	return debug_file(binary) ?: debug_packed_symbols(binary);
}

static struct symbol_table *table_of(struct binary *binary)
{
	if (binary->symbols)
		return binary->symbols;

	struct symbol_table *table = binary->symbols = g_new(struct symbol_table, 1);

	table->exported = symbol_file_open(&binary->file, ".dynsym");
	table->all = symbol_file_open(file_with_symbols(binary), ".symtab");
	for (int kind = 0; kind < N_SYMBOL_KINDS; kind++)
		table->found[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							   (GDestroyNotify)g_array_unref);
	return table;
}

/* Labels without a type are left out: in code, they may name a table. But clang's parts have none.
 */
static bool is_of_kind(const struct binary *binary, const Elf64_Sym *entry, const char *name,
		       enum symbol_kind kind)
{
	int type = ELF64_ST_TYPE(entry->st_info);
	uint64_t offset;

	if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
		return false;
	if (kind == SYMBOL_DATA)
		return type == STT_OBJECT;
	return (type == STT_FUNC || type == STT_GNU_IFUNC ||
		(type == STT_NOTYPE && entry->st_size && symbol_is_part(name))) &&
	       binary_code_offset(binary, entry->st_value, &offset);
}

static void add_symbols(GArray *symbols, const struct binary *binary,
			const struct symbol_file *file, enum symbol_kind kind, const char *text)
{
	g_autoptr(GPtrArray) entries = symbol_file_search(file, text);

	for (unsigned i = 0; i < entries->len; i++) {
		const Elf64_Sym *entry = entries->pdata[i];
		struct symbol symbol = {
			.address = entry->st_value,
			.size = entry->st_size,
			.name = symbol_file_name(file, entry),
			.is_ifunc = ELF64_ST_TYPE(entry->st_info) == STT_GNU_IFUNC,
			.is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL,
		};

		if (symbol.name && is_of_kind(binary, entry, symbol.name, kind))
			g_array_append_val(symbols, symbol);
	}
}

const GArray *symbols_containing(struct binary *binary, enum symbol_kind kind, const char *text)
{
	struct symbol_table *table = table_of(binary);
	GArray *symbols = g_hash_table_lookup(table->found[kind], text);

	if (symbols)
		return symbols;
	symbols = g_array_new(false, false, sizeof(struct symbol));
	add_symbols(symbols, binary, &table->exported, kind, text);
	add_symbols(symbols, binary, &table->all, kind, text);
	if (binary->is_go && kind == SYMBOL_CODE && !table->all.n_entries)
		go_table_search(binary, text, symbols);
	g_array_sort(symbols, compare_symbols);
	g_hash_table_insert(table->found[kind], g_strdup(text), symbols);
	return symbols;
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
	for (int kind = 0; kind < N_SYMBOL_KINDS; kind++)
		g_hash_table_unref(table->found[kind]);
	symbol_file_close(&table->exported);
	symbol_file_close(&table->all);
	g_free(table);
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
	const GArray *code = symbols_containing(binary, SYMBOL_CODE, "");
	const struct symbol *all = (const void *)code->data;
	size_t end = count_below(code, address + 1);

	if (end == 0)
		return NULL;

	const struct symbol *symbol = &all[count_below(code, all[end - 1].address)];

	return address - symbol->address < MAX(symbol->size, 1) ? symbol : NULL;
}

const struct symbol *symbols_starting_at(struct binary *binary, uint64_t address, size_t *count)
{
	const GArray *code = symbols_containing(binary, SYMBOL_CODE, "");
	size_t first = count_below(code, address);

	*count = count_below(code, address + 1) - first;
	return *count ? &g_array_index(code, struct symbol, first) : NULL;
}

/* Each name has a NUL on both sides. A file has few, so they outlast its table. */
static GString *read_imports(struct binary *binary)
{
	const struct symbol_file *file = &table_of(binary)->exported;
	GString *imports = g_string_new_len("", 1);

	for (size_t i = 0; i < file->n_entries; i++) {
		const Elf64_Sym *entry = &file->entries[i];
		const char *name =
			entry->st_shndx == SHN_UNDEF ? symbol_file_name(file, entry) : NULL;

		/* Entries may share a name, so they could add up to far more than the file. */
		if (name && imports->len < 2 * file->names_size)
			g_string_append_len(imports, name, strlen(name) + 1);
	}
	return imports;
}

bool binary_imports(struct binary *binary, const char *symbol)
{
	g_autoptr(GString) wanted = g_string_append(g_string_new_len("", 1), symbol);

	binary->imports = binary->imports ?: read_imports(binary);
	return memmem(binary->imports->str, binary->imports->len, wanted->str, wanted->len + 1);
}

#include "binary/symbol_file.h"

static Elf_Data *names_of(Elf *elf, const GElf_Shdr *table)
{
	Elf_Scn *section = elf_getscn(elf, table->sh_link);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB)
		return NULL;
	if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
		return NULL;
	return elf_getdata(section, NULL);
}

struct symbol_file symbol_file_open(const struct elf_file *file, const char *section)
{
	GElf_Shdr header;

	if (!file || !elf_section(file->elf, section, NULL))
		return (struct symbol_file){ 0 };

	Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);
	Elf_Data *entries = elf_getdata(elf_section(elf, section, &header), NULL);
	bool is_table = entries && entries->d_buf && entries->d_type == ELF_T_SYM &&
			gelf_getclass(elf) == ELFCLASS64;
	Elf_Data *names = is_table ? names_of(elf, &header) : NULL;
	const char *last =
		names && names->d_buf ? memrchr(names->d_buf, '\0', names->d_size) : NULL;

	if (!last) {
		elf_end(elf);
		return (struct symbol_file){ 0 };
	}
	return (struct symbol_file){ elf, entries->d_buf, entries->d_size / sizeof(Elf64_Sym),
				     names->d_buf, last + 1 - (const char *)names->d_buf };
}

void symbol_file_close(struct symbol_file *file)
{
	elf_end(file->elf);
	*file = (struct symbol_file){ 0 };
}

const char *symbol_file_name(const struct symbol_file *file, const Elf64_Sym *entry)
{
	return entry->st_name < file->names_size && file->names[entry->st_name]
		       ? file->names + entry->st_name
		       : NULL;
}

/*
 * A bit for each place among the names from which a name would hold the text; NULL if there is
 * none. A name may start inside another, whose end it shares.
 */
static uint8_t *mark_names(const struct symbol_file *file, const char *text)
{
	const char *end = file->names + file->names_size;
	uint8_t *marks = NULL;

	for (const char *from = file->names, *found;
	     (found = memmem(from, end - from, text, strlen(text))); from = found + 1) {
		marks = marks ?: g_malloc0(file->names_size / 8 + 1);
		for (ptrdiff_t at = found - file->names;
		     at >= from - file->names && file->names[at]; at--)
			marks[at / 8] |= 1 << at % 8;
	}
	return marks;
}

/* One pass over all the names is many times faster than a search in each. */
GPtrArray *symbol_file_search(const struct symbol_file *file, const char *text)
{
	GPtrArray *found = g_ptr_array_new();
	g_autofree uint8_t *marks = *text && file->names ? mark_names(file, text) : NULL;

	for (size_t i = 0; (marks || !*text) && i < file->n_entries; i++) {
		const Elf64_Sym *entry = &file->entries[i];
		size_t at = entry->st_name;

		if (at < file->names_size && (!marks || marks[at / 8] >> at % 8 & 1))
			g_ptr_array_add(found, (void *)entry);
	}
	return found;
}

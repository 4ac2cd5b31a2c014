#include "binary/usdt.h"
#include "binary/symbols.h"
#include "binary/x86/usdt_argument.h"

#define STAPSDT_NOTE_TYPE 3

/* A note is this, then three strings: the provider, the name and the arguments. */
struct note_addresses {
	uint64_t site, base, semaphore;
};

static void parse_arguments(struct usdt *usdt, struct binary *binary, uint64_t site,
			    const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", MAX_USDT_ARGUMENTS + 1);

	for (char **word = words; *word && usdt->n_arguments < MAX_USDT_ARGUMENTS; word++) {
		if (**word)
			usdt->arguments[usdt->n_arguments++] =
				usdt_argument_parse(binary, site, *word);
	}
}

static bool split_strings(const char *text, const char *end, const char *strings[3])
{
	for (int i = 0; i < 3; i++) {
		const char *terminator = memchr(text, '\0', end - text);

		if (!terminator)
			return false;
		strings[i] = text;
		text = terminator + 1;
	}
	return true;
}

static void add_site(struct binary *binary, const char *note, size_t size, uint64_t base)
{
	struct note_addresses at;
	const char *strings[3];

	if (size < sizeof(at) || !split_strings(note + sizeof(at), note + size, strings))
		return;
	memcpy(&at, note, sizeof(at));

	/* A tool that moved the code has moved the base section with it, but not the notes. */
	uint64_t shift = base && at.base ? base - at.base : 0;
	struct usdt usdt = { .provider = strings[0], .name = strings[1] };
	struct function site = { .binary = binary,
				 .address = at.site + shift,
				 .symbol = usdt.name };
	uint64_t offset;

	if (!binary_code_offset(binary, site.address, &offset) ||
	    (at.semaphore &&
	     !binary_file_offset(binary, at.semaphore + shift, &usdt.semaphore_offset)))
		return;
	parse_arguments(&usdt, binary, site.address, strings[2]);
	site.usdt = g_memdup2(&usdt, sizeof(usdt));
	g_ptr_array_add(binary->usdt_sites,
			function_new(site, g_strconcat(usdt.provider, ":", usdt.name, NULL)));
}

static void site_free(void *site)
{
	g_free((void *)((struct function *)site)->usdt);
	function_free(site);
}

const GPtrArray *binary_usdt_sites(struct binary *binary)
{
	if (binary->usdt_sites)
		return binary->usdt_sites;

	Elf_Data *data = elf_getdata(elf_section(binary->file.elf, ".note.stapsdt", NULL), NULL);
	GElf_Shdr header;
	uint64_t base =
		elf_section(binary->file.elf, ".stapsdt.base", &header) ? header.sh_addr : 0;
	size_t offset = 0, name_at, contents_at;
	GElf_Nhdr note;

	binary->usdt_sites = g_ptr_array_new_with_free_func(site_free);
	while (data && (offset = gelf_getnote(data, offset, &note, &name_at, &contents_at)) > 0) {
		if (note.n_type == STAPSDT_NOTE_TYPE)
			add_site(binary, (const char *)data->d_buf + contents_at, note.n_descsz,
				 base);
	}
	return binary->usdt_sites;
}

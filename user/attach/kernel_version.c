#include "attach/kernel_version.h"

#include <elf.h>
#include <linux/version.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#define NOTE_OWNER "Linux"
#define PADDED(size) (((size) + 3UL) & ~3UL)

static uint32_t release_in_notes(const char *at, const char *end)
{
	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const void *)at;
		const char *owner = at + sizeof(*note), *value = owner + PADDED(note->n_namesz);

		if (note->n_type == 0 && note->n_descsz == sizeof(uint32_t) &&
		    note->n_namesz == sizeof(NOTE_OWNER) && g_str_equal(owner, NOTE_OWNER))
			return *(const uint32_t *)value;
		at = value + PADDED(note->n_descsz);
	}
	return 0;
}

static uint32_t release_in_vdso(void)
{
	const char *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	const Elf64_Ehdr *header = (const void *)image;

	for (int i = 0; image && i < header->e_phnum; i++) {
		const Elf64_Phdr *segment = (const Elf64_Phdr *)(image + header->e_phoff) + i;
		const char *start = image + segment->p_offset;

		if (segment->p_type == PT_NOTE)
			return release_in_notes(start, start + segment->p_filesz);
	}
	return 0;
}

static uint32_t release_in_text(const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text ?: "", ".", 3);
	uint32_t numbers[3] = { 0 };

	for (int i = 0; parts[i]; i++)
		numbers[i] = g_ascii_strtoull(parts[i], NULL, 10);
	return KERNEL_VERSION(numbers[0], numbers[1], numbers[2]);
}

uint32_t kernel_version_running(void)
{
	struct utsname system;

	uname(&system);
	return release_in_text(g_getenv("WAITSPAN_KERNEL_RELEASE"))
		       ?: release_in_vdso()
		       ?: release_in_text(system.release);
}

bool kernel_version_locks_on_user_reads(uint32_t release)
{
	return release < KERNEL_VERSION(6, 1, 36) ||
	       (release >= KERNEL_VERSION(6, 2, 0) && release < KERNEL_VERSION(6, 4, 0));
}

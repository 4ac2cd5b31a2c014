/* Replaces all of its code by a copy in anonymous memory, or with an argument in a file in memory.
 */
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../stage.h"
#include "rounds.h"

#define PAGE 4096UL

static KEPT int request(void)
{
	return usleep(150000) + 7;
}

static int move_code(struct dl_phdr_info *program, size_t size __attribute__((unused)), void *fd)
{
	const Elf64_Phdr *segment = program->dlpi_phdr;

	while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
		segment++;

	int file = *(int *)fd;
	char *code = (char *)((program->dlpi_addr + segment->p_vaddr) & -PAGE);
	size_t length = (segment->p_vaddr % PAGE + segment->p_memsz + PAGE - 1) & -PAGE;

	must(file < 0 || !ftruncate(file, (off_t)length), "ftruncate");

	char *copy = mmap(NULL, length, PROT_READ | PROT_WRITE,
			  file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);

	must(copy != MAP_FAILED, "mmap");
	memcpy(copy, code, length);
	must(!mprotect(copy, length, PROT_READ | PROT_EXEC), "mprotect");
	must(mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code, "mremap");
	return 1;
}

int main(int argc, char **argv __attribute__((unused)))
{
	int file = argc > 1 ? memfd_create("code", 0) : -1;

	dl_iterate_phdr(move_code, &file);
	while (next_round())
		printf("%d\n", request());
	return 0;
}

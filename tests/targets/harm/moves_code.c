/* moves_code [move]: first moves its code to anonymous memory, as programs that want huge pages do.
 */
#include <string.h>
#include <sys/mman.h>

#include "../binaries/rounds.h"
#include "../stage.h"

#define PAGE 4096UL

static KEPT int request(void)
{
	return usleep(10) + 7;
}

static void move_code(void)
{
	char *code = (char *)((uintptr_t)request & -PAGE);
	char *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(copy != MAP_FAILED, "mmap");
	memcpy(copy, code, PAGE);
	must(!mprotect(copy, PAGE, PROT_READ | PROT_EXEC), "mprotect");
	must(mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code, "mremap");
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "move"))
		move_code();
	while (next_round())
		printf("%d\n", request());
	return 0;
}

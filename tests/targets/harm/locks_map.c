/*
 * locks_map FILE: each round is a request. One on the line "stick" writes to a mapping of FILE,
 * whose file system is frozen by then, while another thread changes that mapping, and so holds the
 * map's lock.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "../stage.h"

#define PAGE 4096

static char *mapping;

static void *change_mapping(void *unused)
{
	nap(100 * MS);
	mprotect(mapping, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	return unused;
}

PROBED void request(int sticks)
{
	nap(MS);
	if (sticks)
		mapping[0]++;
}

int main(int argc, char **argv)
{
	int fd = argc > 1 ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;
	char line[16];

	must(fd >= 0 && !ftruncate(fd, PAGE), "open");
	mapping = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	while (puts("ready") > 0 && !fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "stick\n"))
			spawn("changer", change_mapping, NULL);
		request(!strcmp(line, "stick\n"));
	}
	return 0;
}

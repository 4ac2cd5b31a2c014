/* pipe_peers read|write FD: the reader waits for a writer that sleeps. Its decoy thread spins. */
#include <string.h>

#include "../stage.h"

PROBED void produce(int pipe)
{
	nap(50 * MS);
	must(write(pipe, "x", 1) == 1, "write");
}

PROBED void request(int pipe)
{
	char byte;

	must(read(pipe, &byte, 1) == 1, "read");
}

int main(int argc, char **argv)
{
	must(argc == 3, "arguments");
	int reads = !strcmp(argv[1], "read"), pipe = (int)strtol(argv[2], NULL, 10);

	prctl(PR_SET_NAME, reads ? "reader" : "writer");
	await_cue();
	if (reads)
		spawn("spinner", spin, NULL);
	for (int i = 0; i < 20; i++)
		(reads ? request : produce)(pipe);
}

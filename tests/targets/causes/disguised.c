/*
 * disguised WAY: requests wait for a task that dawdles. The decoy is what the kernel says of them:
 * "ring" is flagged as an I/O wait, "vfork" as frozen, and "flock", which hangs, is on a file.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "ring.h"

static struct ring ring;
static int ends[2], files[2];

PROBED void dawdle(void)
{
	nap(30 * MS);
}

static void *answer(void *unused)
{
	for (char byte; read(ends[1], &byte, 1) == 1;) {
		dawdle();
		must(write(ends[1], &byte, 1) == 1, "write");
	}
	return unused;
}

static int be_child(void *unused __attribute__((unused)))
{
	dawdle();
	return 0;
}

PROBED void request(const char *way)
{
	static _Alignas(16) char stack[64 << 10];
	char byte = 0;

	if (!strcmp(way, "ring")) {
		must(write(ends[0], &byte, 1) == 1, "write");
		ring_run(&ring, &(struct io_uring_sqe){ .opcode = IORING_OP_RECV,
							.fd = ends[0],
							.addr = (uintptr_t)&byte,
							.len = 1 });
	} else if (!strcmp(way, "vfork")) {
		/* As posix_spawn() and system() do. */
		clone(be_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	} else {
		flock(files[0], LOCK_EX);
		flock(files[1], LOCK_EX);
	}
}

int main(int argc, char **argv)
{
	must(argc == 2 && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "set-up");
	for (int i = 0; i < 2; i++)
		files[i] = open(argv[0], O_RDONLY);
	if (!strcmp(argv[1], "ring"))
		ring_open(&ring);
	spawn("answerer", answer, NULL);
	await_cue();
	for (int i = 0; i < 20; i++)
		request(argv[1]);
}

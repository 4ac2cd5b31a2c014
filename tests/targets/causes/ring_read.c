/* Requests that read a file directly through io_uring. The decoy is the ring's own descriptor. */
#include <fcntl.h>

#include "ring.h"

static _Alignas(4096) char block[4 << 20];

PROBED void request(struct ring *ring, int file)
{
	ring_run(ring, &(struct io_uring_sqe){ .opcode = IORING_OP_READ,
					       .fd = file,
					       .addr = (uintptr_t)block,
					       .len = 1 << 20 });
}

int main(void)
{
	int file = open(".", O_RDWR | O_TMPFILE | O_DIRECT, 0600);
	struct ring ring;

	must(write(file, block, sizeof(block)) > 0 && !fsync(file), "set-up");
	ring_open(&ring);
	await_cue();
	for (int i = 0; i < 20; i++)
		request(&ring, file);
}

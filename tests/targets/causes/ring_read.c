/* Requests that read a file directly through io_uring. The decoy is the ring's own descriptor. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../stage.h"

static _Alignas(4096) char block[4 << 20];

PROBED void request(int ring)
{
	must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1,
	     "enter");
}

static void *map(int ring, off_t part)
{
	void *start = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	must(start != MAP_FAILED, "mmap");
	return start;
}

int main(void)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	int file = open(".", O_RDWR | O_TMPFILE | O_DIRECT, 0600);

	must(ring >= 0 && write(file, block, sizeof(block)) > 0 && !fsync(file), "set-up");

	_Atomic uint32_t *queues = map(ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = map(ring, IORING_OFF_SQES);

	await_cue();
	for (int i = 0; i < 20; i++) {
		*entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
						.fd = file,
						.addr = (uintptr_t)block,
						.len = 1 << 20 };
		queues[layout.sq_off.tail / 4]++;
		request(ring);
		queues[layout.cq_off.head / 4]++;
	}
}

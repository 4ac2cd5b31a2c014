/* An io_uring of one entry, by its system calls alone. */
#pragma once

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../stage.h"

struct ring {
	int fd;
	struct io_uring_params layout;
	_Atomic uint32_t *queues;
	struct io_uring_sqe *entry;
};

static inline void *ring_map(const struct ring *ring, off_t part)
{
	void *start = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, part);

	must(start != MAP_FAILED, "mmap");
	return start;
}

static inline void ring_open(struct ring *ring)
{
	*ring = (struct ring){ 0 };
	ring->fd = (int)syscall(SYS_io_uring_setup, 1, &ring->layout);
	must(ring->fd >= 0, "io_uring_setup");
	ring->queues = ring_map(ring, IORING_OFF_SQ_RING);
	ring->entry = ring_map(ring, IORING_OFF_SQES);
}

/* Submits it, and waits until it is done. */
static inline void ring_run(struct ring *ring, const struct io_uring_sqe *entry)
{
	*ring->entry = *entry;
	ring->queues[ring->layout.sq_off.tail / 4]++;
	must(syscall(SYS_io_uring_enter, ring->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1,
	     "enter");
	ring->queues[ring->layout.cq_off.head / 4]++;
}

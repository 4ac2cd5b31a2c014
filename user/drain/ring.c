#include "drain/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each store to the consumer's position costs the producers a cache miss. */
#define RECORDS_PER_RELEASE 256
#define PREFETCH_BYTES 512

struct ring {
	uint64_t *consumed;
	uint64_t *produced; /* a page; then the data, twice over, so that no record wraps */
	size_t size;
	int epoll_fd;
};

struct ring *ring_open(int map_fd, size_t size, GError **error)
{
	struct ring *ring = g_new(struct ring, 1);

	ring->size = size;
	ring->consumed = mmap(NULL, K_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	ring->produced =
		mmap(NULL, K_PAGE_SIZE + 2 * size, PROT_READ, MAP_SHARED, map_fd, K_PAGE_SIZE);
	ring->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	/* By edge, since there is nearly always something to read. */
	if (ring->consumed != MAP_FAILED && ring->produced != MAP_FAILED &&
	    !epoll_ctl(ring->epoll_fd, EPOLL_CTL_ADD, map_fd,
		       &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return ring;
	(void)fail(error, "cannot map the ring buffer: %s", g_strerror(errno));
	ring_close(ring);
	return NULL;
}

void ring_close(struct ring *ring)
{
	if (ring->consumed != MAP_FAILED)
		munmap(ring->consumed, K_PAGE_SIZE);
	if (ring->produced != MAP_FAILED)
		munmap(ring->produced, K_PAGE_SIZE + 2 * ring->size);
	if (ring->epoll_fd >= 0)
		close(ring->epoll_fd);
	g_free(ring);
}

bool ring_await(struct ring *ring, nanos_t patience)
{
	return epoll_wait(ring->epoll_fd, &(struct epoll_event){ 0 }, 1, patience / MILLISECOND) !=
	       0;
}

uint64_t ring_bytes_read(const struct ring *ring)
{
	return *ring->consumed;
}

bool ring_read(struct ring *ring, unsigned max_records, record_fn *consume, void *context)
{
	const char *data = (const char *)ring->produced + K_PAGE_SIZE;
	uint64_t position = *ring->consumed;
	uint64_t end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);

	for (unsigned n = 1; position < end && n <= max_records; n++) {
		const char *header = data + (position & (ring->size - 1));
		uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);

		prefetch(header + PREFETCH_BYTES, 64);
		if (length & BPF_RINGBUF_BUSY_BIT)
			break;
		if (!(length & BPF_RINGBUF_DISCARD_BIT))
			consume((const struct record *)(header + BPF_RINGBUF_HDR_SZ), context);
		position += ((length & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ + 7) & ~7U;
		if (n % RECORDS_PER_RELEASE == 0)
			__atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
	}
	__atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
	return position == end;
}

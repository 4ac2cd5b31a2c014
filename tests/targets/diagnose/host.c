/*
 * host LOG WORK RATE FOLDER: "writer" calls do that work, from the table below, on files in FOLDER.
 * What is heavy, they do only while planted. Beside them, "reader" calls need nothing of the host.
 */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "calls.h"
#include "floods.h"

#define PAGE 4096L
#define LARGE (1024L * MB)

static char *folder, *block, *mapped;
static int file;
static atomic_long turn;

static long next_page(void)
{
	return turn++ % 256 * PAGE;
}

static void write_page(void)
{
	must(pwrite(file, block, PAGE, next_page()) == PAGE, "pwrite");
}

static void read_page(void)
{
	must(pread(file, block, PAGE, next_page()) == PAGE, "pread");
}

static void write_and_sync(void)
{
	write_page();
	must(!fdatasync(file), "fdatasync");
}

static void append_and_sync(void)
{
	must(write(file, block, PAGE) == PAGE && !fsync(file), "append");
}

static void write_by_aio(void)
{
	static __thread aio_context_t context;
	struct iocb call = { .aio_lio_opcode = IOCB_CMD_PWRITE,
			     .aio_fildes = file,
			     .aio_buf = (uintptr_t)block,
			     .aio_nbytes = PAGE,
			     .aio_offset = next_page() };
	struct io_event done;

	must(context || !syscall(SYS_io_setup, 1, &context), "io_setup");
	must(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &call }) == 1, "io_submit");
	while (syscall(SYS_io_getevents, context, 1, 1, &done, NULL) != 1)
		;
}

static void write_by_uring(void)
{
	static __thread struct io_uring_params layout;
	static __thread struct io_uring_sqe *entry;
	static __thread char *rings;
	static __thread int ring;

	if (!ring) {
		ring = syscall(SYS_io_uring_setup, 1, &layout);
		rings = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring,
			     IORING_OFF_SQ_RING);
		entry = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
		must(rings != MAP_FAILED && entry != MAP_FAILED, "io_uring");
	}
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_WRITE,
					.fd = file,
					.off = next_page(),
					.addr = (uintptr_t)block,
					.len = PAGE };
	++*(atomic_uint *)(rings + layout.sq_off.tail);
	must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1,
	     "enter");
	++*(atomic_uint *)(rings + layout.cq_off.head);
}

static void write_much(void)
{
	static __thread int own;

	own = own ?: scratch_file(folder, "much", 0, 0);
	for (long i = 0; planted && i < 8; i++)
		must(pwrite(own, block, MB, (turn++ % 64) * MB) == MB, "pwrite");
}

static void read_all(void)
{
	for (long i = 0; planted && i < 48; i++)
		must(pread(file, block, MB, i * MB) == MB, "pread");
}

static void touch_cold_page(void)
{
	long offset = next_page();

	madvise(mapped + offset, PAGE, MADV_DONTNEED);
	posix_fadvise(file, offset, PAGE, POSIX_FADV_DONTNEED);
	must(*(volatile char *)(mapped + offset), "a mapped byte");
}

static char *small_pages(void)
{
	char *pages = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED, "mmap");
	madvise(pages, LARGE, MADV_NOHUGEPAGE);
	must(!madvise(pages, LARGE, MADV_POPULATE_WRITE), "madvise");
	return pages;
}

static void grow(void)
{
	const long size = 64L * MB;
	static atomic_bool is_growing;

	if (!planted || atomic_exchange(&is_growing, true))
		return;

	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED, "mmap");
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (long offset = 0; offset < size; offset += PAGE)
		pages[offset] = 1;
	munmap(pages, size);
	is_growing = false;
}

static void fork_child(void)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	if (planted && !fork())
		_exit(0);
}

static void *keep_forking(void *unused)
{
	for (;;) {
		nap_until_planted();
		nap(30 * MS);
		fork_child();
		wait(NULL);
	}
	return unused;
}

static void nothing(void)
{
}

/* Between its two clocks it writes no page that a fork has locked, so only a trap can wait. */
static void *call_quietly(void *unused)
{
	for (int id = 0;; id++, nap(5 * MS)) {
		int64_t start = clock_ns(CLOCK_REALTIME);

		handle(nothing);
		dprintf(call_log, "writer %d %ld\nwriter %d %ld\n", id, start, id,
			clock_ns(CLOCK_REALTIME));
	}
	return unused;
}

static char *_Atomic spare;

static void *keep_a_spare(void *unused)
{
	for (;; nap(10 * MS))
		spare = spare ?: small_pages();
	return unused;
}

static void unmap_spare(void)
{
	if (planted && spare) {
		munmap(spare, LARGE);
		spare = NULL;
	}
}

static void look_up(void)
{
	burn(MS / 10);
}

static PROBED void checksum(void)
{
	if (planted)
		burn(30 * MS);
}

static const struct work {
	const char *name;
	void (*call)(void);
	int megabytes, flags;
	void *(*helper)(void *);
} works[] = {
	{ "sync", write_and_sync, 1, 0, NULL },
	{ "own_load", write_and_sync, 1, 0, NULL },
	{ "append", append_and_sync, 0, O_APPEND, NULL },
	{ "write", write_page, 1, 0, NULL },
	{ "direct", write_page, 1, O_DIRECT, NULL },
	{ "read", read_page, 1, O_DIRECT, NULL },
	{ "aio", write_by_aio, 1, O_DIRECT, NULL },
	{ "uring", write_by_uring, 1, O_DIRECT, NULL },
	{ "much", write_much, 0, 0, NULL },
	{ "reread", read_all, 48, O_DIRECT, NULL },
	{ "fault", touch_cold_page, 1, O_DIRECT, NULL },
	{ "grow", grow, 0, 0, NULL },
	{ "fork", fork_child, 0, 0, NULL },
	{ "beside_fork", NULL, 0, 0, keep_forking },
	{ "unmap", unmap_spare, 0, 0, keep_a_spare },
	{ "compute", checksum, 0, 0, NULL },
};

int main(int argc, char **argv)
{
	const struct work *work = works;

	must(argc == 5, "usage");
	while (strcmp(work->name, argv[2]) != 0)
		must(++work < works + sizeof(works) / sizeof(*works), "no such work");
	open_call_log(argv[1]);
	folder = argv[4];
	block = block_of(MB);
	file = scratch_file(folder, "data", work->megabytes, work->flags);
	if (work->call == read_all || work->call == touch_cold_page)
		fcntl(file, F_SETFL, 0);
	mapped = mmap(NULL, MB, PROT_READ, MAP_SHARED, file, 0);
	madvise(mapped, MB, MADV_RANDOM);
	if (!work->call)
		spawn("writer", call_quietly, NULL);
	if (strstr(work->name, "fork"))
		small_pages();
	if (!strcmp(work->name, "own_load"))
		start_flood(folder);
	if (work->helper)
		spawn("helper", work->helper, NULL);
	if (work->call)
		offer("writer", strtol(argv[3], NULL, 10), work->call);
	if (!strstr(work->name, "fork") && work->call != unmap_spare)
		offer("reader", 50, look_up);
	return follow_cues();
}

/*
 * waits [SECONDS]: after so long, waits in each way that the kernel side tells apart. Run it
 * in a folder on a disk.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "../stage.h"

#define PAUSE (30 * MS)
#define BLOCK (4 << 20)
/* The kernel fails to report about one wake-up in a thousand of those that interrupts make. */
#define N_TIMEOUTS 4

static sem_t posted;
static _Alignas(4096) char block[BLOCK];

/* Waits until the main thread sleeps, however loaded the machine is, and then some more. */
static void let_main_block(pid_t main)
{
	char path[64], line[256] = "";

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", main, main);
	for (int asleep = 0; asleep < 2; asleep = strstr(line, ") S") ? asleep + 1 : 0) {
		FILE *stat = fopen(path, "r");

		must(stat && fgets(line, sizeof(line), stat), path);
		fclose(stat);
		nap(PAUSE / 2);
	}
}

PROBED static void post_later(void)
{
	let_main_block(getpid());
	sem_post(&posted);
}

static void *poster(void *unused)
{
	post_later();
	return unused;
}

static void *writer(void *fd)
{
	let_main_block(getpid());
	must(write((intptr_t)fd, "hello", 5) == 5, "write");
	return NULL;
}

static void *lingerer(void *unused)
{
	let_main_block(getpid());
	return unused;
}

PROBED void on_futex(void)
{
	sem_wait(&posted);
}

PROBED void on_join(pthread_t thread)
{
	pthread_join(thread, NULL);
}

PROBED void on_timer(void)
{
	for (int i = 0; i < N_TIMEOUTS; i++)
		nap(PAUSE);
}

#define READER(name)                             \
	PROBED void name(int fd)                 \
	{                                        \
		must(read_some(fd) == 5, #name); \
	}

static ssize_t read_some(int fd)
{
	char bytes[8];

	return read(fd, bytes, sizeof(bytes));
}

READER(on_pipe)
READER(on_tcp)
READER(on_tcp6)
READER(on_unix)

PROBED void on_poll(int fd)
{
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
}

PROBED void on_socket_timeout(int fd)
{
	struct timeval timeout = { .tv_usec = PAUSE / 1000 };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	for (int i = 0; i < N_TIMEOUTS; i++)
		read_some(fd);
}

static void receive(void (*reader)(int), int from, int to)
{
	pthread_t thread = spawn("writer", writer, (void *)(intptr_t)to);

	reader(from);
	pthread_join(thread, NULL);
}

/* The server's end comes first. */
static void connect_to(int family, void *address, socklen_t size, int ends[2])
{
	int listener = socket(family, SOCK_STREAM, 0);

	must(!bind(listener, address, size) && !listen(listener, 1), "listen");
	getsockname(listener, address, &size);
	ends[1] = socket(family, SOCK_STREAM, 0);
	must(!connect(ends[1], address, size), "connect");
	ends[0] = accept(listener, NULL, NULL);
}

static void use_sockets(void)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET,
				  .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_in6 mapped = { .sin6_family = AF_INET6 };
	struct sockaddr_un local = { .sun_family = AF_UNIX, .sun_path = "waits.sock" };
	int ends[2];

	connect_to(AF_INET, &v4, sizeof(v4), ends);
	printf("%d\n", ntohs(v4.sin_port));
	receive(on_tcp, ends[1], ends[0]);
	on_socket_timeout(ends[1]);
	inet_pton(AF_INET6, "::ffff:127.0.0.1", &mapped.sin6_addr);
	connect_to(AF_INET6, &mapped, sizeof(mapped), ends);
	receive(on_tcp6, ends[0], ends[1]);
	unlink(local.sun_path);
	connect_to(AF_UNIX, &local, sizeof(local), ends);
	receive(on_unix, ends[0], ends[1]);
}

PROBED void on_sync(int fd)
{
	for (int i = 0; i < 2; i++)
		must(pwrite(fd, block, BLOCK, 0) == BLOCK && !fdatasync(fd), "fdatasync");
}

PROBED void on_direct_read(int fd)
{
	for (int i = 0; i < 4; i++)
		must(pread(fd, block, BLOCK, 0) == BLOCK, "pread");
}

PROBED void on_aio(int fd, aio_context_t context)
{
	struct iocb request = { .aio_fildes = fd,
				.aio_buf = (uintptr_t)block,
				.aio_nbytes = BLOCK };
	struct io_event done;

	for (int i = 0; i < 4; i++) {
		must(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }) == 1,
		     "io_submit");
		syscall(SYS_io_getevents, context, 1, 1, &done, NULL);
	}
}

PROBED void on_fault(const volatile char *bytes)
{
	for (int i = 0; i < BLOCK; i += BLOCK / 64)
		(void)bytes[i];
}

static void use_disk(void)
{
	int fd = open("waits.data", O_RDWR | O_CREAT | O_TRUNC, 0600);
	int direct = open("waits.data", O_RDONLY | O_DIRECT);
	aio_context_t context = 0;

	memset(block, 1, BLOCK);
	must(direct >= 0 && write(fd, block, BLOCK) == BLOCK, "waits.data");
	on_sync(fd);
	on_direct_read(direct);
	must(!syscall(SYS_io_setup, 1, &context), "io_setup");
	on_aio(direct, context);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

	char *mapped = mmap(NULL, BLOCK, PROT_READ, MAP_SHARED, fd, 0);

	madvise(mapped, BLOCK, MADV_RANDOM);
	on_fault(mapped);
	unlink("waits.data");
}

PROBED void on_stop(void)
{
	raise(SIGSTOP);
}

static void stop_a_child(void)
{
	pid_t child = fork();

	if (!child) {
		nap(10 * PAUSE); /* a child's probes may take a moment */
		on_stop();
		execl("/bin/sleep", "sleep", "0.3", NULL);
	}
	waitpid(child, NULL, WUNTRACED);
	nap(PAUSE);
	kill(child, SIGCONT);
	waitpid(child, NULL, 0);
}

PROBED void on_cpu(void)
{
	burn(5 * PAUSE);
}

int main(int argc, char **argv)
{
	int ends[2];

	sem_init(&posted, 0, 0);
	/* Older kernels copy the stack only of a thread that has waited long before. */
	nap(PAUSE);
	nap(argc > 1 ? atol(argv[1]) * 1000 * MS : 0);
	on_timer();
	pthread_detach(spawn("poster", poster, NULL));
	on_futex();
	on_join(spawn("lingerer", lingerer, NULL));
	must(!pipe(ends), "pipe");
	receive(on_pipe, ends[0], ends[1]);
	receive(on_poll, ends[0], ends[1]);
	use_sockets();
	use_disk();
	on_cpu();
	fflush(stdout);
	stop_a_child();
}

/* Each request ends by a timeout, whose interrupt lands on a thread that spins on the same CPU. */
#include <poll.h>
#include <sys/socket.h>

#include "../stage.h"

PROBED void request(int kind, int silent_socket)
{
	struct timespec deadline = { 0 };
	sem_t never;
	char byte;

	if (kind == 0) {
		nap(50 * MS);
	} else if (kind == 1) {
		poll(&(struct pollfd){ .fd = silent_socket, .events = POLLIN }, 1, 50);
	} else if (kind == 2) {
		recv(silent_socket, &byte, 1, 0);
	} else {
		int64_t until = clock_ns(CLOCK_REALTIME) + 50 * MS;

		deadline.tv_sec = until / (1000 * MS);
		deadline.tv_nsec = until % (1000 * MS);
		sem_init(&never, 0, 0);
		sem_timedwait(&never, &deadline);
	}
}

int main(void)
{
	struct timeval patience = { .tv_usec = 50000 };
	int pair[2];

	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair), "socketpair");
	setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	pin_to_this_cpu();
	await_cue();
	spawn("spinner", spin, NULL);
	for (int i = 0; i < 20; i++)
		request(i % 4, pair[0]);
}

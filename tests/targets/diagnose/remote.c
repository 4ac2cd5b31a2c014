/*
 * remote LOG WORK ADDRESS PORT: "writer" calls ask a server, which is this program with "serve" in
 * the place of LOG. While planted:
 *
 * slow:    the server takes 300 ms       large:   it reads the 4 MB of each question slowly
 * split:   a question is two writes      connect: it accepts nothing; each call is a connection
 * plain:   nothing changes
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "calls.h"

#define SMALL 64
#define LARGE (4 << 20)

static struct sockaddr_in address = { .sin_family = AF_INET };
static const char *work;
static char bytes[LARGE];

static bool is(const char *name)
{
	return !strcmp(work, name);
}

static void set(int socket, int level, int option, int value)
{
	must(!setsockopt(socket, level, option, &value, sizeof(value)), "setsockopt");
}

static void *answer(void *argument)
{
	int connection = (intptr_t)argument;
	char piece[65536];

	for (long left = 0, got; (got = read(connection, piece, sizeof(piece))) > 0;) {
		left = (left ?: is("large") ? LARGE : SMALL) - got;
		if (planted && is("large"))
			nap(5 * MS);
		if (!left && planted && is("slow"))
			nap(300 * MS);
		if (!left)
			must(write(connection, "", 1) == 1, "write");
	}
	close(connection);
	return NULL;
}

static void *serve(void *unused)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	set(listener, SOL_SOCKET, SO_REUSEADDR, 1);
	set(listener, SOL_SOCKET, SO_RCVBUF, 128 << 10);
	must(!bind(listener, (void *)&address, sizeof(address)), "bind");
	/* A full backlog drops packets, which only one scene is about. */
	must(!listen(listener, is("connect") ? 0 : SOMAXCONN), "listen");
	for (;;) {
		if (is("connect"))
			nap_until_released();
		pthread_detach(
			spawn("answerer", answer, (void *)(intptr_t)accept(listener, NULL, NULL)));
	}
	return unused;
}

static void ask(void)
{
	static __thread int connection;
	long size = is("large") ? LARGE : SMALL, first = planted && is("split") ? size / 2 : size;
	char reply;

	if (!connection) {
		connection = socket(AF_INET, SOCK_STREAM, 0);
		set(connection, IPPROTO_TCP, TCP_NODELAY, !is("split"));
		set(connection, SOL_SOCKET, SO_SNDBUF, 128 << 10);
		must(!connect(connection, (void *)&address, sizeof(address)), "connect");
	}
	must(write(connection, bytes, first) == first, "write");
	must(first == size || write(connection, bytes, size - first) == size - first, "write");
	must(read(connection, &reply, 1) == 1, "read");
	if (is("connect"))
		connection = close(connection);
}

static void look_up(void)
{
	burn(MS / 10);
}

int main(int argc, char **argv)
{
	must(argc == 5 && inet_aton(argv[3], &address.sin_addr), "usage");
	address.sin_port = htons(strtol(argv[4], NULL, 10));
	work = argv[2];
	if (!strcmp(argv[1], "serve")) {
		spawn("acceptor", serve, NULL);
		nap(50 * MS);
	} else {
		open_call_log(argv[1]);
		offer("writer", is("large") ? 2 : is("split") ? 30 : 10, ask);
		offer("reader", 50, look_up);
	}
	return follow_cues();
}

/*
 * "exchange" prints a loopback port, and answers each byte from its one client after a nap.
 * "exchange PORT" is that client: for each line of its input, it asks that many times.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PROBED __attribute__((noinline, used))
#define NAP_MICROSECONDS 10000

static void must(int succeeded)
{
	if (!succeeded)
		abort();
}

PROBED void ask(int fd)
{
	char byte = '?';

	must(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
}

PROBED void answer(int fd)
{
	usleep(NAP_MICROSECONDS);
	must(write(fd, "!", 1) == 1);
}

static void run_server(int listener, struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);
	char byte;

	must(!bind(listener, address, size) && !listen(listener, 1) &&
	     !getsockname(listener, address, &size));
	dprintf(STDOUT_FILENO, "%d\n", ntohs(address->sin_port));
	int fd = accept(listener, NULL, NULL);

	while (read(fd, &byte, 1) == 1)
		answer(fd);
}

static void run_client(int fd, const struct sockaddr_in *address)
{
	/* An address of its own, as another host would have. */
	struct sockaddr_in own = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1) };
	char line[32];

	must(!bind(fd, &own, sizeof(own)) && !connect(fd, address, sizeof(*address)));
	while (dprintf(STDOUT_FILENO, "ready\n") && fgets(line, sizeof(line), stdin))
		for (long count = strtol(line, NULL, 10); count > 0; count--)
			ask(fd);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, htons(argc > 1 ? strtol(argv[1], NULL, 10) : 0),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (argc > 1)
		run_client(fd, &address);
	else
		run_server(fd, &address);
	return 0;
}

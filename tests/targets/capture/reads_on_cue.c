/*
 * reads_on_cue PATH: listens there, and on the TCP port that it prints, with a backlog of 0. For
 * each number on its input it reads so many bytes from its one client, whom it first accepts.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static struct pollfd listen_on(struct sockaddr *address, socklen_t size)
{
	int fd = socket(address->sa_family, SOCK_STREAM, 0);

	if (bind(fd, address, size) || listen(fd, 0) || getsockname(fd, address, &size))
		exit(1);
	return (struct pollfd){ fd, POLLIN, 0 };
}

int main(int argc, char **argv)
{
	struct sockaddr_in tcp = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	char line[16], bytes[4096];
	int client = -1;

	snprintf(local.sun_path, sizeof(local.sun_path), "%s", argv[argc - 1]);

	struct pollfd listeners[] = { listen_on((void *)&tcp, sizeof(tcp)),
				      listen_on((void *)&local, sizeof(local)) };

	setlinebuf(stdout);
	printf("%d\n", ntohs(tcp.sin_port));
	while (fgets(line, sizeof(line), stdin)) {
		if (client < 0 && poll(listeners, 2, -1) > 0)
			client = accept(listeners[!listeners[0].revents].fd, NULL, NULL);
		printf("%zd\n",
		       recv(client, bytes, strtoul(line, NULL, 10) % sizeof(bytes), MSG_WAITALL));
	}
	return 0;
}

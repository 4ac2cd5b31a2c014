/* What the file client and server agree on. An address is a TCP port, or a Unix socket's path. */
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../stage.h"

#define FILES 10

struct file {
	uint32_t number;
	char content[1020];
};

static inline int socket_for(const char *address,
			     int (*join)(int, const struct sockaddr *, socklen_t))
{
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	struct sockaddr_in inet = { .sin_family = AF_INET,
				    .sin_port = htons(strtol(address, NULL, 10)),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(*address == '/' ? AF_UNIX : AF_INET, SOCK_STREAM, 0);

	snprintf(local.sun_path, sizeof(local.sun_path), "%s", address);
	must(!(*address == '/' ? join(fd, (struct sockaddr *)&local, sizeof(local))
			       : join(fd, (struct sockaddr *)&inet, sizeof(inet))),
	     address);
	return fd;
}

/*
 * server PORT [FILE]: answers each line "VERB ID" with a line that ends in the same ID.
 *
 * get      At once.
 * stream   A head at once, and the rest by another system call; while planted, 200 ms later.
 * put      When "journal" has synced FILE. Meanwhile the connection carries other requests.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/uio.h>

#include "cues.h"

#define MAX_BATCH 256

struct put {
	int connection, id;
};

static int puts_queue[2];

static void *journal(void *path)
{
	int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	struct put batch[MAX_BATCH];
	ssize_t size;

	must(file >= 0, path);
	while ((size = read(puts_queue[0], batch, sizeof(batch))) > 0) {
		must(write(file, batch, size) == size && !fdatasync(file), path);
		for (size_t i = 0; i < size / sizeof(*batch); i++)
			dprintf(batch[i].connection, "stored %d\n", batch[i].id);
	}
	return NULL;
}

PROBED void fetch_rest(void)
{
	nap(planted ? 200 * MS : MS);
}

static void stream(int connection, int id)
{
	char rest[32];
	struct iovec part = { rest, snprintf(rest, sizeof(rest), "rest %d\n", id) };

	send(connection, "head ", 5, 0);
	fetch_rest();
	must(writev(connection, &part, 1) > 0, "writev");
}

static void *converse(void *argument)
{
	int connection = (int)(intptr_t)argument;
	FILE *input = fdopen(connection, "r");
	char line[64];

	setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	while (fgets(line, sizeof(line), input)) {
		struct put put = { connection, (int)strtol(line + strcspn(line, " "), NULL, 10) };

		if (!strncmp(line, "put", 3))
			must(write(puts_queue[1], &put, sizeof(put)) == sizeof(put), "write");
		else if (!strncmp(line, "stream", 6))
			stream(connection, put.id);
		else
			dprintf(connection, "value %d\n", put.id);
	}
	fclose(input);
	return NULL;
}

static void *admit(void *listener)
{
	for (;;) {
		intptr_t connection = accept(*(int *)listener, NULL, NULL);

		must(connection >= 0, "accept");
		pthread_detach(spawn("handler", converse, (void *)connection));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static int listener;

	must(argc >= 2, "usage");
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(strtol(argv[1], NULL, 10)),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	listener = socket(AF_INET, SOCK_STREAM, 0);
	must(listener >= 0, "socket");
	must(!bind(listener, (struct sockaddr *)&address, sizeof(address)), "bind");
	must(!listen(listener, 64) && !pipe(puts_queue), "listen");
	if (argv[2])
		spawn("journal", journal, argv[2]);
	spawn("acceptor", admit, &listener);
	return follow_cues();
}

/* Any bytes from a client of the metrics server, which must then still answer a scrape. */
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "exporter/metrics/server.h"

#define SCRAPE "GET /metrics HTTP/1.0\r\n\r\n"
#define METRIC "\n# TYPE waitspan_"

static struct sockaddr_in address = { .sin_family = AF_INET };

/* The probing socket keeps the port from others until the server has it. */
static struct metrics_server *start_on_a_free_port(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	g_assert(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	g_assert(!bind(fd, (void *)&address, size) && !getsockname(fd, (void *)&address, &size));

	g_autofree char *port = g_strdup_printf("%u", ntohs(address.sin_port));
	struct metrics_server *server = metrics_server_start(port, NULL);

	g_assert(server);
	close(fd);
	return server;
}

static char *exchange(const void *request, size_t size)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	GString *reply = g_string_new(NULL);
	char bytes[4096];

	/* libFuzzer's timer is a signal. */
	g_assert_no_errno(TEMP_FAILURE_RETRY(connect(fd, (void *)&address, sizeof(address))));
	TEMP_FAILURE_RETRY(send(fd, request, size, MSG_NOSIGNAL));
	shutdown(fd, SHUT_WR);
	for (ssize_t n; (n = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof(bytes)))) > 0;)
		g_string_append_len(reply, bytes, n);
	close(fd);
	return g_string_free(reply, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct metrics_server *server;

	server = server ?: start_on_a_free_port();

	g_autofree char *reply = exchange(data, size);
	g_autofree char *metrics = exchange(SCRAPE, strlen(SCRAPE));

	g_assert(!*reply || g_str_has_prefix(reply, "HTTP/1."));
	g_assert(!strstr(reply, METRIC) || memmem(data, size, "GET", 3));
	g_assert(strstr(metrics, " 200 OK\r\n") && strstr(metrics, METRIC));
	return 0;
}

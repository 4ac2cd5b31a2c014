#include "exporter/metrics/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <unistd.h>

#include "base/lock.h"

#define IDLE_SECONDS 10

struct metrics_server {
	struct MHD_Daemon *daemon;
	pthread_mutex_t lock; /* of the next two */
	struct watch_counts counts;
	struct watch_costs costs;
};

void metrics_server_publish(struct metrics_server *server, const struct watch_counts *counts,
			    const struct watch_costs *costs)
{
	LOCKED(&server->lock);
	server->counts = *counts;
	server->costs = *costs;
}

static uint64_t resident_bytes(void)
{
	g_autofree char *sizes = NULL;
	const char *second = g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL)
				     ? strchr(sizes, ' ')
				     : NULL;

	return second ? g_ascii_strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static char *scrape(struct metrics_server *server)
{
	uint64_t resident = resident_bytes();

	LOCKED(&server->lock);
	server->costs.resident_bytes = resident;
	return metrics_text(&server->counts, &server->costs);
}

static enum MHD_Result answer(void *server, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version G_GNUC_UNUSED,
			      const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
			      void **state G_GNUC_UNUSED)
{
	bool reads = g_str_equal(method, MHD_HTTP_METHOD_GET) ||
		     g_str_equal(method, MHD_HTTP_METHOD_HEAD);
	unsigned status = !reads                          ? MHD_HTTP_METHOD_NOT_ALLOWED
			  : g_str_equal(path, "/metrics") ? MHD_HTTP_OK
							  : MHD_HTTP_NOT_FOUND;
	g_autofree char *body = status == MHD_HTTP_OK ? scrape(server) : g_strdup("GET /metrics\n");
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static struct addrinfo *parse_address(const char *address, GError **error)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	bool is_bracketed = colon && *address == '[' && colon[-1] == ']';
	g_autofree char *host =
		g_strndup(address + is_bracketed, colon ? colon - address - 2 * is_bracketed : 0);
	bool is_local = !*host || g_str_equal(host, "localhost");
	struct addrinfo *found = NULL;

	if (!g_ascii_string_to_unsigned(port, 10, 1, UINT16_MAX, NULL, NULL) ||
	    (!is_bracketed && strchr(host, ':')) ||
	    getaddrinfo(is_local ? "127.0.0.1" : host, port, &hints, &found))
		(void)fail_usage(error,
				 "--metrics: \"%s\" is not a port, or an address and a port\n"
				 "  as in 9464, 10.0.0.7:9464 or [::1]:9464",
				 address);
	return found;
}

/* The library would not say why it failed. */
static int listen_at(const char *address, GError **error)
{
	struct addrinfo *place = parse_address(address, error);

	if (!place)
		return -1;

	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, MAX_METRICS_CONNECTIONS)) {
		(void)fail(error,
			   "cannot serve metrics on %s: %s\n  give a free port, on an address of "
			   "this host",
			   address, g_strerror(errno));
		if (fd >= 0)
			close(fd);
		fd = -1;
	}
	freeaddrinfo(place);
	return fd;
}

struct metrics_server *metrics_server_start(const char *address, GError **error)
{
	int fd = listen_at(address, error);

	if (fd < 0)
		return NULL;

	struct metrics_server *server = g_new0(struct metrics_server, 1);

	pthread_mutex_init(&server->lock, NULL);
	/* With epoll, the library misses an end of input that comes with the last bytes. */
	server->daemon =
		MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
				 server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
				 (unsigned)MAX_METRICS_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
				 (unsigned)IDLE_SECONDS, MHD_OPTION_END);
	if (server->daemon)
		return server;
	g_free(server);
	(void)fail(error, "cannot start the server of metrics: out of memory or descriptors");
	return NULL;
}

void metrics_server_stop(struct metrics_server *server)
{
	MHD_stop_daemon(server->daemon);
	pthread_mutex_destroy(&server->lock);
	g_free(server);
}

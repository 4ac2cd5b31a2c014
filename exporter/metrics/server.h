/* Serves /metrics over HTTP, from a thread of its own, which sleeps between scrapes. */
#pragma once

#include "exporter/metrics/text.h"

#define MAX_METRICS_CONNECTIONS 32

struct metrics_server;

/* `address` is "PORT" or ":PORT" for 127.0.0.1; "localhost:PORT"; "1.2.3.4:PORT"; or "[::1]:PORT".
 */
struct metrics_server *metrics_server_start(const char *address, GError **error);
void metrics_server_stop(struct metrics_server *server);
typedef struct metrics_server MetricsServer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MetricsServer, metrics_server_stop)

/* Copies what the next scrapes will get. The server measures `resident_bytes` itself. */
void metrics_server_publish(struct metrics_server *server, const struct watch_counts *counts,
			    const struct watch_costs *costs);

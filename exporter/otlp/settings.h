/* The exporter's settings, as its own files see them. They never change once made. */
#pragma once

#include "exporter/otlp/otlp.h"

enum otlp_protocol {
	PROTOCOL_UNSET,
	PROTOCOL_PROTOBUF,
	PROTOCOL_JSON,
	PROTOCOL_GRPC,
};

struct otlp_pair {
	char *key, *value;
};

struct attr_limits {
	size_t count, value_length;
};

struct otlp_settings {
	notice_fn *notice;
	bool live, simple;

	/* Applied to every encoding, files too. */
	GArray *resource; /* struct otlp_pair: these replace or join each resource's attributes */
	struct attr_limits span_attrs, event_attrs, link_attrs;
	size_t max_events, max_links;

	/* The rest is set only when export is on. */
	char *url;        /* may hold a password or a token: never show it */
	char *shown_url;  /* without them */
	char *trace_link; /* or NULL */
	int port;
	bool tls, gzip;
	bool loopback; /* the host is this machine, so no proxy could reach it */
	enum otlp_protocol protocol;
	GArray *headers; /* struct otlp_pair; values are secret */
	char *ca_file, *client_cert_file, *client_key_file; /* each may be NULL */

	size_t queue_spans, batch_spans;
	nanos_t delay;
	nanos_t attempt_timeout, export_timeout; /* NEVER for no limit */
	nanos_t shutdown_timeout;
};

enum endpoint_origin {
	ENDPOINT_FLAG,
	ENDPOINT_BASE_VARIABLE,   /* OTEL_EXPORTER_OTLP_ENDPOINT: v1/traces is added */
	ENDPOINT_TRACES_VARIABLE, /* OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: used as it stands */
};

/*
 * Sets the URLs, port, `tls` and `loopback`, and the protocol if that is unset. `insecure` is the
 * variable of that name, which only matters to gRPC without a scheme.
 */
bool endpoint_resolve(struct otlp_settings *settings, const char *endpoint,
		      enum endpoint_origin origin, bool insecure, GError **error);

/* What to try when the endpoint does not work, judging by its port. */
const char *endpoint_advice(const struct otlp_settings *settings);

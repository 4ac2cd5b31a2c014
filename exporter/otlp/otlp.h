/* OpenTelemetry's protocol: the settings, and sinks that send traces or write them to a file. */
#pragma once

#include "exporter/sink.h"

/* What the command line said, verbatim; NULL where it was silent. Flags outrank variables. */
struct otlp_flags {
	const char *endpoint, *protocol, *service_name, *export_mode;
	/* Someone is producing traces who cannot wait: a full queue drops rather than blocks. */
	bool live;
};

struct otlp_settings;

/*
 * Joins the flags with the OTEL_* variables. A bad flag or endpoint is a usage error; any other
 * bad variable is a notice, and its default applies. The settings must outlive their sinks.
 */
struct otlp_settings *otlp_settings_new(const struct otlp_flags *flags, notice_fn *notice,
					GError **error);
void otlp_settings_free(struct otlp_settings *settings);
typedef struct otlp_settings OtlpSettings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OtlpSettings, otlp_settings_free)

/* Where traces go, without any password, for messages. NULL when export is off. */
const char *otlp_endpoint(const struct otlp_settings *settings);
/* "http://HOST:16686/trace/", to put before a trace's id. NULL unless Jaeger may be there. */
const char *otlp_trace_link(const struct otlp_settings *settings);

/* Sends one request without spans, to learn whether the endpoint would take ours. */
bool otlp_check(const struct otlp_settings *settings, GError **error);

/* Sends traces to the endpoint, which must be set. It queues by itself, and has `counts`. */
struct sink *otlp_sink_new(const struct otlp_settings *settings);

/* Writes OTLP/JSON, one trace a line, to a file that the caller opens, checks and closes. */
struct sink *jsonl_sink_new(FILE *file, const struct otlp_settings *settings);

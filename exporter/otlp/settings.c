#include "exporter/otlp/settings.h"

#include <errno.h>
#include <unistd.h>

#include "exporter/otlp/variables.h"

#define DEFAULT_COUNT_LIMIT 128

/* In the order of enum otlp_protocol, from 1. */
static const char *const protocols[] = { "http/protobuf", "http/json", "grpc", NULL };

static void read_limits(struct otlp_settings *settings)
{
	notice_fn *notice = settings->notice;
	size_t count =
		variable_number("OTEL_ATTRIBUTE_COUNT_LIMIT", 0, DEFAULT_COUNT_LIMIT, notice);
	size_t length = variable_number("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", 0, SIZE_MAX, notice);

	length = variable_number("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", 0, length, notice);
	settings->span_attrs = (struct attr_limits){
		variable_number("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", 0, count, notice), length
	};
	settings->event_attrs = (struct attr_limits){
		variable_number("OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT", 0, count, notice), length
	};
	settings->link_attrs = (struct attr_limits){
		variable_number("OTEL_LINK_ATTRIBUTE_COUNT_LIMIT", 0, count, notice), length
	};
	settings->max_events =
		variable_number("OTEL_SPAN_EVENT_COUNT_LIMIT", 0, DEFAULT_COUNT_LIMIT, notice);
	settings->max_links =
		variable_number("OTEL_SPAN_LINK_COUNT_LIMIT", 0, DEFAULT_COUNT_LIMIT, notice);
}

static void read_resource(struct otlp_settings *settings, const char *service_flag)
{
	g_autofree char *variable = variable_text("OTEL_SERVICE_NAME");
	const char *service = service_flag && *service_flag ? service_flag : variable;

	settings->resource = variable_pairs("OTEL_RESOURCE_ATTRIBUTES", false, settings->notice);
	if (service)
		variable_pairs_set(settings->resource, "service.name", service);
}

static nanos_t read_timeout(const char *name, size_t fallback_ms, notice_fn *notice)
{
	return (nanos_t)variable_number(name, 0, fallback_ms, notice) * MILLISECOND ?: NEVER;
}

static void read_batching(struct otlp_settings *settings)
{
	notice_fn *notice = settings->notice;
	size_t batch = variable_number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1, 512, notice);

	settings->queue_spans = variable_number("OTEL_BSP_MAX_QUEUE_SIZE", 1, 65536, notice);
	settings->batch_spans = MIN(batch, settings->queue_spans);
	settings->delay = variable_number("OTEL_BSP_SCHEDULE_DELAY", 0, 500, notice) * MILLISECOND;
	settings->export_timeout = read_timeout("OTEL_BSP_EXPORT_TIMEOUT", 30000, notice);
	settings->attempt_timeout = read_timeout(exporter_variable("TIMEOUT"), 10000, notice);
	settings->shutdown_timeout = read_timeout("WAITSPAN_SHUTDOWN_TIMEOUT", 5000, notice);
}

static bool read_file_name(const char *variable, char **path, GError **error)
{
	*path = variable_text(variable);
	return !*path || !access(*path, R_OK) ||
	       fail(error, "cannot read %s: %s\n  %s must name a PEM file", *path,
		    g_strerror(errno), variable);
}

static bool read_connection(struct otlp_settings *settings, GError **error)
{
	static const char *const compressions[] = { "gzip", "none", NULL };
	notice_fn *notice = settings->notice;

	if (!settings->protocol)
		settings->protocol =
			1 + variable_choice(exporter_variable("PROTOCOL"), protocols, notice);
	settings->gzip =
		variable_choice(exporter_variable("COMPRESSION"), compressions, notice) == 0;
	settings->headers = variable_pairs(exporter_variable("HEADERS"), true, notice);
	return read_file_name(exporter_variable("CERTIFICATE"), &settings->ca_file, error) &&
	       read_file_name(exporter_variable("CLIENT_CERTIFICATE"), &settings->client_cert_file,
			      error) &&
	       read_file_name(exporter_variable("CLIENT_KEY"), &settings->client_key_file, error);
}

/* In a list with commas. "otlp/stdout" and "logging-otlp" are other exporters. */
static bool names_otlp(const char *exporters)
{
	return g_regex_match_simple("(^|,)\\s*otlp\\s*(,|$)", exporters,
				    G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool variables_forbid_export(notice_fn *notice)
{
	g_autofree char *exporters = variable_text("OTEL_TRACES_EXPORTER");
	bool disabled = variable_flag("OTEL_SDK_DISABLED", notice);

	if (!disabled && (!exporters || names_otlp(exporters)))
		return false;
	notice(disabled ? "not exporting, since OTEL_SDK_DISABLED is true"
			: "not exporting, since OTEL_TRACES_EXPORTER does not name otlp");
	return true;
}

static bool read_export(struct otlp_settings *settings, const char *flag, GError **error)
{
	g_autofree char *traces = variable_text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
	g_autofree char *base = variable_text("OTEL_EXPORTER_OTLP_ENDPOINT");
	const char *endpoint = flag ?: traces ?: base;
	enum endpoint_origin origin = traces ? ENDPOINT_TRACES_VARIABLE : ENDPOINT_BASE_VARIABLE;

	if (!endpoint || (!flag && variables_forbid_export(settings->notice)))
		return true;
	read_batching(settings);
	return read_connection(settings, error) &&
	       endpoint_resolve(settings, endpoint, flag ? ENDPOINT_FLAG : origin,
				variable_flag(exporter_variable("INSECURE"), settings->notice),
				error);
}

static bool read_flags(struct otlp_settings *settings, const struct otlp_flags *flags,
		       GError **error)
{
	int mode = variable_choice_index(flags->export_mode ?: "batch",
					 (const char *[]){ "batch", "simple", NULL });

	settings->live = flags->live;
	settings->simple = mode == 1;
	if (mode < 0)
		return fail_usage(error, "--export-mode is batch or simple, not \"%s\"",
				  flags->export_mode);
	if (!flags->protocol)
		return true;
	settings->protocol = g_ascii_strcasecmp(flags->protocol, "http")
				     ? 1 + variable_choice_index(flags->protocol, protocols)
				     : PROTOCOL_PROTOBUF;
	return settings->protocol ||
	       fail_usage(error, "--otlp-protocol is http/protobuf, http/json or grpc, not \"%s\"",
			  flags->protocol);
}

struct otlp_settings *otlp_settings_new(const struct otlp_flags *flags, notice_fn *notice,
					GError **error)
{
	g_autoptr(OtlpSettings) settings = g_new0(struct otlp_settings, 1);

	settings->notice = notice;
	if (!read_flags(settings, flags, error) || !read_export(settings, flags->endpoint, error))
		return NULL;
	read_resource(settings, flags->service_name);
	read_limits(settings);
	return g_steal_pointer(&settings);
}

void otlp_settings_free(struct otlp_settings *settings)
{
	g_clear_pointer(&settings->resource, g_array_unref);
	g_clear_pointer(&settings->headers, g_array_unref);
	g_free(settings->url);
	g_free(settings->shown_url);
	g_free(settings->trace_link);
	g_free(settings->ca_file);
	g_free(settings->client_cert_file);
	g_free(settings->client_key_file);
	g_free(settings);
}

const char *otlp_endpoint(const struct otlp_settings *settings)
{
	return settings->shown_url;
}

const char *otlp_trace_link(const struct otlp_settings *settings)
{
	return settings->trace_link;
}

/* From an endpoint as people type it to the URL that requests go to. */
#include <arpa/inet.h>
#include <string.h>

#include "exporter/otlp/settings.h"
#include "exporter/otlp/variables.h"

#define GRPC_PORT 4317
#define HTTP_PORT 4318
#define JAEGER_UI_PORT 16686
#define GRPC_PATH "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
#define HTTP_PATH "/v1/traces"

static GUri *parse(const char *endpoint, GError **error)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(endpoint));
	g_autofree char *text = g_strconcat(strstr(trimmed, "://") ? "" : "none://", trimmed, NULL);
	g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
	static const char *const schemes[] = { "http", "https", "grpc", "none", NULL };

	if (uri && variable_choice_index(g_uri_get_scheme(uri), schemes) >= 0 &&
	    g_uri_get_host(uri) && *g_uri_get_host(uri) && g_uri_get_port(uri) &&
	    !strpbrk(trimmed, " \t\r\n"))
		return g_steal_pointer(&uri);
	/* Not quoted: where its password is, we cannot tell. */
	(void)fail_usage(error, "the OTLP endpoint is not an http:// or https:// URL with a host\n"
				"  for example: --otlp http://localhost:4318");
	return NULL;
}

/* OpenTelemetry wants TLS for a bare gRPC endpoint in a variable; else only signs of TLS do. */
static bool bare_endpoint_uses_tls(const struct otlp_settings *settings, int port,
				   bool bare_variable, bool insecure)
{
	if (settings->protocol == PROTOCOL_GRPC && (insecure || bare_variable))
		return !insecure;
	return port == 443 || settings->ca_file || settings->client_cert_file;
}

static char *request_path(enum otlp_protocol protocol, const char *path,
			  enum endpoint_origin origin)
{
	if (protocol == PROTOCOL_GRPC)
		return g_strdup(GRPC_PATH);
	if (origin == ENDPOINT_TRACES_VARIABLE)
		return g_strdup(*path ? path : "/");
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		length--;
	g_autofree char *base = g_strndup(path, length);
	bool is_full = origin == ENDPOINT_FLAG && g_str_has_suffix(base, HTTP_PATH);

	return g_strconcat(base, is_full ? "" : HTTP_PATH, NULL);
}

/* Linux takes the addresses 0.0.0.0 and :: for loopback too. */
static bool is_loopback(const char *host)
{
	struct in6_addr v6;
	struct in_addr v4;

	if (inet_pton(AF_INET6, host, &v6) == 1) {
		if (!IN6_IS_ADDR_V4MAPPED(&v6))
			return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
		v4.s_addr = v6.s6_addr32[3];
	} else if (!inet_aton(host, &v4)) {
		return g_regex_match_simple("(^|\\.)localhost\\.?$", host, G_REGEX_CASELESS, 0);
	}
	return !v4.s_addr || ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Jaeger's page is on the host that receives, if anywhere: behind a gateway, we cannot guess. */
static char *trace_link(const struct otlp_settings *settings, const char *host)
{
	g_autofree char *page = variable_text("WAITSPAN_JAEGER_UI");

	if (page)
		return g_strconcat(page, g_str_has_suffix(page, "/") ? "" : "/", "trace/", NULL);
	if (settings->tls || (settings->port != GRPC_PORT && settings->port != HTTP_PORT))
		return NULL;
	return g_uri_join(G_URI_FLAGS_ENCODED, "http", NULL, host, JAEGER_UI_PORT, "/trace/", NULL,
			  NULL);
}

bool endpoint_resolve(struct otlp_settings *settings, const char *endpoint,
		      enum endpoint_origin origin, bool insecure, GError **error)
{
	g_autoptr(GUri) uri = parse(endpoint, error);

	if (!uri)
		return false;
	const char *scheme = g_uri_get_scheme(uri), *host = g_uri_get_host(uri);
	bool web = g_str_has_prefix(scheme, "http"), says_grpc = !strcmp(scheme, "grpc");
	bool bare_variable = origin != ENDPOINT_FLAG && !says_grpc;
	int port = g_uri_get_port(uri);

	if (!settings->protocol)
		settings->protocol =
			port == GRPC_PORT || says_grpc ? PROTOCOL_GRPC : PROTOCOL_PROTOBUF;
	bool grpc = settings->protocol == PROTOCOL_GRPC;

	if (port < 0 && !web)
		port = grpc ? GRPC_PORT : HTTP_PORT;
	settings->port = port;
	settings->loopback = is_loopback(host);
	settings->tls = web ? !strcmp(scheme, "https")
			    : bare_endpoint_uses_tls(settings, port, bare_variable, insecure);
	scheme = settings->tls ? "https" : "http";
	g_autofree char *path = request_path(settings->protocol, g_uri_get_path(uri), origin);

	settings->url = g_uri_join(G_URI_FLAGS_ENCODED, scheme, g_uri_get_userinfo(uri), host, port,
				   path, grpc ? NULL : g_uri_get_query(uri), NULL);
	settings->shown_url = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, port,
					 grpc ? "" : path, NULL, NULL);
	settings->trace_link = trace_link(settings, host);
	return true;
}

const char *endpoint_advice(const struct otlp_settings *settings)
{
	bool grpc = settings->protocol == PROTOCOL_GRPC;

	if (settings->port == JAEGER_UI_PORT)
		return "16686 is Jaeger's web page: it receives traces on port 4318";
	if (settings->port == (grpc ? HTTP_PORT : GRPC_PORT))
		return grpc ? "4318 is the port for HTTP: use 4317, or --otlp-protocol "
			      "http/protobuf"
			    : "4317 is the port for gRPC: use 4318, or --otlp-protocol grpc";
	if (settings->port < 0)
		return "the URL has no port, which means 80 or 443: OTLP's own is 4318, or 4317 "
		       "for gRPC";
	if (settings->tls)
		return "for a receiver without TLS, write http://; for a private authority, set "
		       "OTEL_EXPORTER_OTLP_CERTIFICATE";
	return grpc ? "check that a gRPC receiver is running there; for an HTTP one, pass "
		      "--otlp-protocol http/protobuf"
		    : "check that an OTLP receiver is running there; for a gRPC one, pass "
		      "--otlp-protocol grpc";
}

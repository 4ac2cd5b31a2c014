#include "exporter/otlp/transport.h"

#include <curl/curl.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "exporter/otlp/authorities.h"

#define MAX_REASON_CHARACTERS 240
#define SHORTEST_SECRET 4 /* hiding "1" would only garble the message */
#define LAST_CHANCE SECOND
/*
 * libcurl 7.88 can return with part of an HTTP/2 reply in a buffer of its own, and ask for no
 * timer, so that a poll for the socket would never end. It does so whenever the 32 KiB that it
 * reads at once overflow the receive buffer, and now and then in a reply of megabytes.
 */
#define RECEIVE_BUFFER_BYTES (64L << 10)
#define LONGEST_POLL (100 * MILLISECOND)

struct transport {
	const struct otlp_settings *settings;
	CURL *easy;
	CURLM *multi; /* only because another thread can wake it */
	struct curl_slist *headers;
	struct reply reply;
	char error[CURL_ERROR_SIZE];
	_Atomic nanos_t stop_asked, deadline; /* NEVER until then */
	nanos_t stalled_since;                /* the first try of an unsettled request; or NEVER */
};

static size_t on_header(char *line, size_t size, size_t count, void *reply)
{
	reply_add_header(reply, line, size * count);
	return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *reply)
{
	return reply_add_body(reply, data, size * count) ? size * count : 0;
}

static long attempt_ms(const struct otlp_settings *settings)
{
	nanos_t timeout = MIN(settings->attempt_timeout, settings->export_timeout);

	return timeout == NEVER ? 0 : timeout / MILLISECOND;
}

static struct curl_slist *make_headers(const struct otlp_settings *settings)
{
	static const char *const types[] = {
		[PROTOCOL_PROTOBUF] = "Content-Type: application/x-protobuf",
		[PROTOCOL_JSON] = "Content-Type: application/json",
		[PROTOCOL_GRPC] = "Content-Type: application/grpc",
	};
	bool grpc = settings->protocol == PROTOCOL_GRPC;
	struct curl_slist *list = curl_slist_append(NULL, types[settings->protocol]);
	g_autofree char *timeout =
		g_strdup_printf("grpc-timeout: %ldm", MIN(attempt_ms(settings), 99999999));

	/* Else curl waits a second for "100 Continue" before a large body. */
	list = curl_slist_append(list, "Expect:");
	if (grpc)
		list = curl_slist_append(list, "TE: trailers");
	if (grpc && attempt_ms(settings))
		list = curl_slist_append(list, timeout);
	if (settings->gzip)
		list = curl_slist_append(list,
					 grpc ? "grpc-encoding: gzip" : "Content-Encoding: gzip");
	array_each(const struct otlp_pair, header, settings->headers) {
		/* To curl, "Name:" removes a header and "Name;" sends it empty. */
		g_autofree char *line =
			g_strconcat(header->key, *header->value ? ": " : ";", header->value, NULL);

		list = curl_slist_append(list, line);
	}
	return list;
}

static void choose_protocol(CURL *easy, const struct otlp_settings *settings)
{
	if (settings->protocol != PROTOCOL_GRPC) {
		curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
	} else if (!settings->tls) {
		curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
				 (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
		/* curl 7.88 fails every later request on such a connection (its issue 10634). */
		curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
		curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
	}
	/* gRPC's status follows the body, and curl would stop at the length that a proxy adds. */
	curl_easy_setopt(easy, CURLOPT_IGNORE_CONTENT_LENGTH,
			 (long)(settings->protocol == PROTOCOL_GRPC));
	if (settings->ca_file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file);
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	} else {
		curl_easy_setopt(easy, CURLOPT_CAINFO, authorities_file());
	}
	curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, authorities_file());
	curl_easy_setopt(easy, CURLOPT_SSLCERT, settings->client_cert_file);
	curl_easy_setopt(easy, CURLOPT_SSLKEY, settings->client_key_file);
}

struct transport *transport_new(const struct otlp_settings *settings)
{
	struct transport *transport = g_new0(struct transport, 1);

	if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(transport->easy = curl_easy_init()) ||
	    !(transport->multi = curl_multi_init()))
		g_error("cannot start libcurl");
	CURL *easy = transport->easy;

	transport->settings = settings;
	transport->stop_asked = transport->deadline = transport->stalled_since = NEVER;
	transport->headers = make_headers(settings);
	curl_easy_setopt(easy, CURLOPT_URL, settings->url);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transport->headers);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "waitspan/" WAITSPAN_VERSION " OTLP-Exporter-C");
	curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, attempt_ms(settings));
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transport->error);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transport->reply);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transport->reply);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_BYTES);
	if (settings->loopback)
		curl_easy_setopt(easy, CURLOPT_PROXY, "");
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* A name lookup that hangs must not hold up the deadline. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	choose_protocol(easy, settings);
	return transport;
}

void transport_free(struct transport *transport)
{
	curl_easy_cleanup(transport->easy);
	curl_multi_cleanup(transport->multi);
	curl_slist_free_all(transport->headers);
	curl_global_cleanup();
	g_free(transport);
}

static void bring_forward(_Atomic nanos_t *time, nanos_t wanted)
{
	for (nanos_t old = *time;
	     wanted < old && !atomic_compare_exchange_weak(time, &old, wanted);)
		;
}

void transport_stop_in(struct transport *transport, nanos_t timeout)
{
	nanos_t now = clock_now();

	if (timeout == NEVER)
		return;
	bring_forward(&transport->stop_asked, now);
	bring_forward(&transport->deadline, now + timeout);
	curl_multi_wakeup(transport->multi);
}

/* A request that was stalled before the stop has had that much of its time already. */
static nanos_t deadline_of(const struct transport *transport)
{
	nanos_t deadline = transport->deadline, asked = transport->stop_asked;

	if (deadline == NEVER || transport->stalled_since >= asked)
		return deadline;
	nanos_t credited = deadline - (asked - transport->stalled_since);

	return MIN(deadline, MAX(credited, asked + LAST_CHANCE));
}

bool transport_stopped(struct transport *transport)
{
	return clock_now() >= deadline_of(transport);
}

/* Sleeps until the connection needs attention, the deadline moves or passes, or `until`. */
static void await(struct transport *transport, nanos_t until)
{
	nanos_t deadline = deadline_of(transport);
	nanos_t left_ms = (MIN(until, deadline) - clock_now()) / MILLISECOND + 1;

	curl_multi_poll(transport->multi, NULL, 0, CLAMP(left_ms, 0, INT_MAX), NULL);
}

bool transport_pause(struct transport *transport, nanos_t required, nanos_t backoff)
{
	nanos_t start = clock_now();

	for (;;) {
		nanos_t asked = transport->stop_asked;
		nanos_t until = start + required + (asked != NEVER && asked >= start ? 0 : backoff);

		if (until >= deadline_of(transport))
			return false;
		if (clock_now() >= until)
			return true;
		await(transport, until);
	}
}

static CURLcode perform(struct transport *transport)
{
	int running = 1, queued;

	curl_multi_add_handle(transport->multi, transport->easy);
	while (!curl_multi_perform(transport->multi, &running) && running &&
	       !transport_stopped(transport))
		await(transport, clock_now() + LONGEST_POLL);
	const CURLMsg *done = curl_multi_info_read(transport->multi, &queued);
	CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;

	curl_multi_remove_handle(transport->multi, transport->easy);
	return code;
}

static const char *trust_advice(const struct otlp_settings *settings)
{
	if (!settings->ca_file && !authorities_file())
		return "this host has no file of trusted authorities: install ca-certificates, or "
		       "set OTEL_EXPORTER_OTLP_CERTIFICATE";
	return "use a host name that its certificate has; for a private authority, set "
	       "OTEL_EXPORTER_OTLP_CERTIFICATE";
}

static struct post_result judge_failure(const struct transport *transport, CURLcode code)
{
	const char *text = *transport->error ? transport->error : curl_easy_strerror(code);

	/* Said without curl's timings, so that the same fault reads the same each time. */
	if (code == CURLE_COULDNT_CONNECT)
		text = "cannot connect";
	else if (code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_OPERATION_TIMEDOUT)
		text = "no answer in time";
	return (struct post_result){ OUTCOME_RETRY, .reset = code == CURLE_HTTP2_STREAM,
				     .reason = g_strdup(text),
				     .advice = code == CURLE_PEER_FAILED_VERIFICATION
						       ? trust_advice(transport->settings)
						       : NULL };
}

/* A backend may quote the credentials that it refuses, with or without their "Bearer". */
static char *safe_text(const struct otlp_settings *settings, const char *raw)
{
	g_autoptr(GString) text = g_string_new(raw);

	array_each(const struct otlp_pair, header, settings->headers) {
		const char *space = strrchr(header->value, ' ');

		if (strlen(header->value) >= SHORTEST_SECRET)
			g_string_replace(text, header->value, "***", 0);
		if (space && strlen(space + 1) >= SHORTEST_SECRET)
			g_string_replace(text, space + 1, "***", 0);
	}
	char *printable = text_printable(text->str);

	if (g_utf8_strlen(printable, -1) > MAX_REASON_CHARACTERS)
		*g_utf8_offset_to_pointer(printable, MAX_REASON_CHARACTERS) = '\0';
	return printable;
}

struct post_result transport_post(struct transport *transport, GBytes *body)
{
	struct reply *reply = &transport->reply;
	curl_off_t retry_after = 0;

	*reply = (struct reply){ .grpc = transport->settings->protocol == PROTOCOL_GRPC,
				 .body = g_byte_array_new() };
	*transport->error = '\0';
	if (transport->stalled_since == NEVER)
		transport->stalled_since = clock_now();
	curl_easy_setopt(transport->easy, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(body));
	curl_easy_setopt(transport->easy, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL) ?: "");
	CURLcode code = perform(transport);

	curl_easy_getinfo(transport->easy, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(transport->easy, CURLINFO_RETRY_AFTER, &retry_after);
	reply->retry_after = CLAMP(retry_after, 0, MAX_RETRY_DELAY / SECOND) * SECOND;
	/* A refusal counts even if the server then hung up on the rest of our request. */
	bool answered = !code || reply->oversized || reply->grpc_status || reply->status >= 400;
	struct post_result result = answered ? reply_judge(reply) : judge_failure(transport, code);
	g_autofree char *raw = result.reason;

	result.reason = raw ? safe_text(transport->settings, raw) : NULL;
	if (result.outcome != OUTCOME_RETRY)
		transport->stalled_since = NEVER;
	reply_clear(reply);
	return result;
}

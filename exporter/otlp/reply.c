#include "exporter/otlp/reply.h"

#include <jansson.h>
#include <otlp.pb-c.h>
#include <string.h>

#include "exporter/otlp/body.h"

#define ASK_FOR_CREDENTIALS "give its credentials in OTEL_EXPORTER_OTLP_HEADERS (sudo strips that)"

static void free_message(void *variable)
{
	protobuf_c_message_free_unpacked(*(ProtobufCMessage **)variable, NULL);
}

#define auto_message __attribute__((cleanup(free_message)))

void reply_clear(struct reply *reply)
{
	g_clear_pointer(&reply->body, g_byte_array_unref);
	g_clear_pointer(&reply->content_type, g_free);
	g_clear_pointer(&reply->grpc_status, g_free);
	g_clear_pointer(&reply->grpc_message, g_free);
	g_clear_pointer(&reply->grpc_details, g_free);
}

void reply_add_header(struct reply *reply, const char *line, size_t length)
{
	const struct {
		const char *prefix;
		char **value;
	} wanted[] = {
		{ "content-type:", &reply->content_type },
		{ "grpc-status:", &reply->grpc_status },
		{ "grpc-message:", &reply->grpc_message },
		{ "grpc-status-details-bin:", &reply->grpc_details },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		size_t skip = strlen(wanted[i].prefix);

		if (length < skip || g_ascii_strncasecmp(line, wanted[i].prefix, skip))
			continue;
		g_free(*wanted[i].value);
		*wanted[i].value = g_strstrip(g_strndup(line + skip, length - skip));
	}
}

bool reply_add_body(struct reply *reply, const void *data, size_t size)
{
	reply->oversized |= size > MAX_REPLY_BYTES - reply->body->len;
	if (!reply->oversized)
		g_byte_array_append(reply->body, data, size);
	return !reply->oversized;
}

static bool has_type(const struct reply *reply, const char *type)
{
	return reply->content_type && strcasestr(reply->content_type, type);
}

static struct post_result garbled(void)
{
	return (struct post_result){ OUTCOME_GARBLED, .reason = g_strdup("the reply is not OTLP") };
}

/* OTLP forbids another try, whatever the status. */
static struct post_result oversized(void)
{
	return (struct post_result){ OUTCOME_REFUSED,
				     .reason = g_strdup("the reply is over 4 MiB") };
}

/* A message without rejected spans is a warning. */
static struct post_result accepted(int64_t rejected, const char *message)
{
	struct post_result result = { OUTCOME_ACCEPTED, .rejected = MAX(rejected, 0) };

	if (message && *message)
		result.reason = g_strdup(message);
	else if (result.rejected)
		result.reason = g_strdup("it gave no reason");
	return result;
}

static struct post_result judge_protobuf(const uint8_t *data, size_t size)
{
	auto_message Otlp__Response *response = otlp__response__unpack(NULL, size, data);

	if (!response)
		return garbled();
	const Otlp__PartialSuccess *partial = response->partial_success;

	return partial ? accepted(partial->rejected_spans, partial->error_message)
		       : accepted(0, NULL);
}

static json_t *body_json(const struct reply *reply)
{
	return json_loadb((const char *)reply->body->data, reply->body->len, 0, NULL);
}

static struct post_result judge_json(const struct reply *reply)
{
	json_auto_t *response = body_json(reply);
	json_t *partial = json_object_get(response, "partialSuccess");
	json_t *count = json_object_get(partial, "rejectedSpans");

	if (!response)
		return garbled();
	return accepted(json_is_string(count) ? g_ascii_strtoll(json_string_value(count), NULL, 10)
					      : json_integer_value(count),
			json_string_value(json_object_get(partial, "errorMessage")));
}

static struct post_result judge_http_success(const struct reply *reply)
{
	/* A web server that answers every path with its front page, as Jaeger's does. */
	if (has_type(reply, "html"))
		return (struct post_result){ OUTCOME_REFUSED,
					     .reason = g_strdup("it answers with a web page") };
	if (reply->body->len && has_type(reply, "protobuf"))
		return judge_protobuf(reply->body->data, reply->body->len);
	if (reply->body->len && has_type(reply, "json"))
		return judge_json(reply);
	return accepted(0, NULL);
}

/* The explanation in an HTTP error's body, or NULL. */
static char *http_error_text(const struct reply *reply)
{
	if (has_type(reply, "protobuf")) {
		auto_message Otlp__RpcStatus *status =
			otlp__rpc_status__unpack(NULL, reply->body->len, reply->body->data);

		return status ? g_strdup(status->message) : NULL;
	}
	if (has_type(reply, "json")) {
		json_auto_t *status = body_json(reply);

		return g_strdup(json_string_value(json_object_get(status, "message")));
	}
	return has_type(reply, "text/plain")
		       ? g_strndup((char *)reply->body->data, reply->body->len)
		       : NULL;
}

static char *reason_with(const char *status, char *text)
{
	return text && *g_strstrip(text) ? g_strconcat(status, ": ", text, NULL) : g_strdup(status);
}

static struct post_result judge_http_error(const struct reply *reply)
{
	long code = reply->status;
	g_autofree char *status = g_strdup_printf("HTTP %ld", code);
	g_autofree char *text = http_error_text(reply);
	struct post_result result = { OUTCOME_REFUSED, .reason = reason_with(status, text) };

	if (code == 429 || (code >= 502 && code <= 504)) {
		result.outcome = OUTCOME_RETRY;
		result.delay = CLAMP(reply->retry_after, 0, MAX_RETRY_DELAY);
		result.advice = "the backend is overloaded, or away from behind its proxy";
	} else if (code == 413 || (code == 400 && text && strstr(text, "too large"))) {
		/* The Collector says 400 for a body over its limit. */
		result.outcome = OUTCOME_TOO_LARGE;
	} else if (code == 401 || code == 403) {
		result.advice = ASK_FOR_CREDENTIALS;
	} else if (code / 100 == 3) {
		result.advice = "redirects are not followed: give the URL that it leads to";
	}
	return result;
}

/* The delay of a google.rpc.RetryInfo among the status details, or -1 if there is none. */
static nanos_t grpc_retry_delay(const char *base64)
{
	/* gRPC may leave the padding out, without which GLib would drop the last bytes. */
	g_autofree char *padded = g_strconcat(base64, &"==="[(strlen(base64) + 3) % 4], NULL);
	size_t size;
	g_autofree uint8_t *bytes = g_base64_decode(padded, &size);
	auto_message Otlp__RpcStatus *status = otlp__rpc_status__unpack(NULL, size, bytes);

	for (size_t i = 0; status && i < status->n_details; i++) {
		const Otlp__Any *detail = status->details[i];

		if (!g_str_has_suffix(detail->type_url, "/google.rpc.RetryInfo"))
			continue;
		auto_message Otlp__RetryInfo *info =
			otlp__retry_info__unpack(NULL, detail->value.len, detail->value.data);
		const Otlp__Duration *delay = info ? info->retry_delay : NULL;
		double nanos = delay ? (double)delay->seconds * SECOND + delay->nanos : 0;

		return CLAMP(nanos, 0, MAX_RETRY_DELAY);
	}
	return -1;
}

static const struct {
	const char *name;
	enum post_outcome outcome;
	const char *advice;
} grpc_codes[] = {
	[1] = { "CANCELLED", OUTCOME_RETRY, NULL },
	[2] = { "UNKNOWN", OUTCOME_REFUSED, NULL },
	[3] = { "INVALID_ARGUMENT", OUTCOME_REFUSED, NULL },
	[4] = { "DEADLINE_EXCEEDED", OUTCOME_RETRY, NULL },
	[5] = { "NOT_FOUND", OUTCOME_REFUSED, NULL },
	[6] = { "ALREADY_EXISTS", OUTCOME_REFUSED, NULL },
	[7] = { "PERMISSION_DENIED", OUTCOME_REFUSED, ASK_FOR_CREDENTIALS },
	[8] = { "RESOURCE_EXHAUSTED", OUTCOME_TOO_LARGE, NULL },
	[9] = { "FAILED_PRECONDITION", OUTCOME_REFUSED, NULL },
	[10] = { "ABORTED", OUTCOME_RETRY, NULL },
	[11] = { "OUT_OF_RANGE", OUTCOME_RETRY, NULL },
	[12] = { "UNIMPLEMENTED", OUTCOME_REFUSED, NULL },
	[13] = { "INTERNAL", OUTCOME_REFUSED, NULL },
	[14] = { "UNAVAILABLE", OUTCOME_RETRY, NULL },
	[15] = { "DATA_LOSS", OUTCOME_RETRY, NULL },
	[16] = { "UNAUTHENTICATED", OUTCOME_REFUSED, ASK_FOR_CREDENTIALS },
};

static struct post_result judge_grpc_error(const struct reply *reply, unsigned code)
{
	g_autofree char *status = g_strconcat("gRPC ", grpc_codes[code].name, NULL);
	g_autofree char *text =
		g_uri_unescape_string(reply->grpc_message, NULL) ?: g_strdup(reply->grpc_message);
	nanos_t delay = reply->grpc_details ? grpc_retry_delay(reply->grpc_details) : -1;
	enum post_outcome outcome = grpc_codes[code].outcome;

	return (struct post_result){
		.outcome = outcome == OUTCOME_TOO_LARGE && delay >= 0 ? OUTCOME_RETRY : outcome,
		.delay = MAX(delay, 0),
		.reason = reason_with(status, text),
		.advice = grpc_codes[code].advice,
	};
}

static struct post_result judge_grpc(const struct reply *reply)
{
	guint64 code;

	if (!reply->grpc_status && reply->status != 200)
		return judge_http_error(reply);
	/* To libcurl 8, a stream that is reset with NO_ERROR after its headers has ended well. */
	if (!reply->grpc_status && g_str_has_prefix(reply->content_type ?: "", "application/grpc"))
		return (struct post_result){ OUTCOME_RETRY, .reset = true,
					     .reason = g_strdup("the reply was cut short") };
	if (!reply->grpc_status ||
	    !g_ascii_string_to_unsigned(reply->grpc_status, 10, 0, G_N_ELEMENTS(grpc_codes) - 1,
					&code, NULL))
		return (struct post_result){
			OUTCOME_REFUSED, .reason = g_strdup("the reply has no valid gRPC status")
		};
	if (code)
		return judge_grpc_error(reply, code);
	g_autoptr(GBytes) message = body_unwrap_grpc(reply->body->data, reply->body->len);

	if (!message)
		return reply->body->len ? garbled() : accepted(0, NULL);
	if (g_bytes_get_size(message) > MAX_REPLY_BYTES)
		return oversized();
	return judge_protobuf(g_bytes_get_data(message, NULL), g_bytes_get_size(message));
}

struct post_result reply_judge(const struct reply *reply)
{
	if (reply->oversized)
		return oversized();
	if (reply->grpc)
		return judge_grpc(reply);
	return reply->status / 100 == 2 ? judge_http_success(reply) : judge_http_error(reply);
}

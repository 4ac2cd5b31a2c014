#include "exporter/otlp/sender.h"

#include "base/clock.h"
#include "exporter/otlp/body.h"
#include "exporter/otlp/encode.h"
#include "exporter/otlp/transport.h"

#define FIRST_BACKOFF (100 * MILLISECOND)
#define LAST_BACKOFF (2 * SECOND) /* well inside the time allowed for shutdown */
#define MAX_GARBLED_REPLIES 4
#define SMALLEST_SPLIT ((size_t)32 << 10) /* below this, size is not what a receiver minds */
#define RESETS_TO_BLAME_SIZE 2
#define GUESS_LIFETIME 32 /* requests */
#define NOTICE_PERIOD (30 * SECOND)
#define FIRST_CONTACT_PATIENCE (3 * SECOND)

struct sender {
	const struct otlp_settings *settings;
	struct transport *transport;
	size_t max_bytes; /* lowered when the receiver turns out to take less */
	/* A lower limit, guessed from stream resets. It may be wrong, so it expires. */
	size_t guessed_bytes;
	unsigned guess_requests_left;
	bool reached; /* it has taken something, or told us when to come back */
	bool outage_told;
	nanos_t next_notice;
	char *last_error;
	_Atomic uint64_t exported, dropped;
};

struct sender *sender_new(const struct otlp_settings *settings)
{
	struct sender *sender = g_new0(struct sender, 1);

	sender->settings = settings;
	sender->transport = transport_new(settings);
	sender->max_bytes = MAX_REQUEST_BYTES;
	return sender;
}

void sender_free(struct sender *sender)
{
	transport_free(sender->transport);
	g_free(sender->last_error);
	g_free(sender);
}

/* Gives a notice, unless there was one lately. */
static bool tell(struct sender *sender, const char *what, const char *detail)
{
	nanos_t time = clock_now();

	if (time < sender->next_notice)
		return false;
	g_autofree char *message =
		g_strdup_printf("%s %s: %s", what, sender->settings->shown_url, detail);

	sender->next_notice = time + NOTICE_PERIOD;
	sender->settings->notice(message);
	return true;
}

static char *describe(const struct otlp_settings *settings, const struct post_result *result)
{
	const char *advice = result->outcome == OUTCOME_ACCEPTED ? "the backend's log may say more"
								 : endpoint_advice(settings);

	return g_strdup_printf("%s\n  %s", result->reason, result->advice ?: advice);
}

/* Only a live run has trouble told as it happens; any other is about to end with an error. */
static void note(struct sender *sender, const struct post_result *result)
{
	bool accepted = result->outcome == OUTCOME_ACCEPTED;

	sender->reached |= accepted || result->delay;
	if (accepted && sender->outage_told) {
		sender->outage_told = false;
		sender->settings->notice("export has resumed");
	}
	if (accepted && !result->rejected) {
		if (result->reason)
			tell(sender, "a warning from", result->reason);
		return;
	}
	g_free(sender->last_error);
	sender->last_error = describe(sender->settings, result);
	if (!sender->settings->live || transport_stopped(sender->transport))
		return;
	if (result->outcome == OUTCOME_RETRY && !sender->outage_told)
		sender->outage_told = tell(sender, "holding traces back for", sender->last_error);
	else if (accepted || result->outcome == OUTCOME_REFUSED)
		tell(sender, "spans were refused by", sender->last_error);
}

/* How long one request may be retried. An endpoint that never worked is likely a mistake. */
static nanos_t patience(const struct sender *sender)
{
	const struct otlp_settings *settings = sender->settings;

	if (settings->live && !settings->simple)
		return NEVER;
	if (sender->reached || settings->export_timeout == NEVER)
		return settings->export_timeout;
	return MIN(settings->export_timeout, FIRST_CONTACT_PATIENCE);
}

static void give_up(struct sender *sender)
{
	if (sender->settings->live && sender->settings->simple)
		sender->settings->notice("no more traces will be exported in this run\n"
					 "  the default --export-mode, batch, outlasts an outage");
	transport_stop_in(sender->transport, 0);
}

static struct post_result post_empty(struct transport *transport,
				     const struct otlp_settings *settings)
{
	g_autoptr(GBytes) message =
		otlp_encode(settings, NULL, 0, settings->protocol == PROTOCOL_JSON);
	g_autoptr(GBytes) body =
		body_wrap(message, settings->protocol == PROTOCOL_GRPC, settings->gzip);

	return transport_post(transport, body);
}

/*
 * A gRPC server that finds a request too large part way may only reset the stream, as a proxy that
 * restarts does. Only the first takes an empty request meanwhile.
 */
static bool size_may_be_the_cause(struct sender *sender, const struct post_result *result)
{
	if (!result->reset)
		return false;
	struct post_result probe = post_empty(sender->transport, sender->settings);

	g_free(probe.reason);
	return probe.outcome == OUTCOME_ACCEPTED;
}

/* Posts until there is an outcome that another try would not change, or time is up. */
static struct post_result post_with_retries(struct sender *sender, GBytes *body, bool can_split)
{
	nanos_t started = clock_now();
	int garbled = 0, resets = 0;

	for (nanos_t backoff = FIRST_BACKOFF;; backoff = MIN(2 * backoff, LAST_BACKOFF)) {
		struct post_result result = transport_post(sender->transport, body);

		resets = can_split && size_may_be_the_cause(sender, &result) ? resets + 1 : 0;
		if (resets == RESETS_TO_BLAME_SIZE)
			result.outcome = OUTCOME_TOO_LARGE;
		note(sender, &result);
		g_clear_pointer(&result.reason, g_free);
		garbled = result.outcome == OUTCOME_GARBLED ? garbled + 1 : 0;
		if (result.outcome != OUTCOME_RETRY && (!garbled || garbled == MAX_GARBLED_REPLIES))
			return result;
		/* With jitter, or a cluster's tracers would all return at the same moment. */
		nanos_t pause = (nanos_t)(backoff * g_random_double_range(0.5, 1));

		if (clock_now() - started + result.delay + pause > patience(sender) ||
		    !transport_pause(sender->transport, result.delay, pause)) {
			give_up(sender);
			return result;
		}
	}
}

/* False, with nothing counted, if the spans must go in smaller requests. */
static bool send_request(struct sender *sender, const struct span_ref *spans, size_t count)
{
	const struct otlp_settings *settings = sender->settings;

	if (transport_stopped(sender->transport)) {
		sender->dropped += count;
		return true;
	}
	g_autoptr(GBytes) message =
		otlp_encode(settings, spans, count, settings->protocol == PROTOCOL_JSON);
	size_t size = g_bytes_get_size(message);
	size_t limit = sender->guess_requests_left ? sender->guessed_bytes : sender->max_bytes;

	if (size > limit && count > 1)
		return false;
	g_autoptr(GBytes) body =
		body_wrap(message, settings->protocol == PROTOCOL_GRPC, settings->gzip);
	bool can_split = size > SMALLEST_SPLIT && count > 1;
	struct post_result result = post_with_retries(sender, body, can_split);

	if (result.outcome == OUTCOME_TOO_LARGE && can_split) {
		*(result.reset ? &sender->guessed_bytes : &sender->max_bytes) = size * 3 / 4;
		sender->guess_requests_left = result.reset ? GUESS_LIFETIME : 0;
		return false;
	}
	if (sender->guess_requests_left)
		sender->guess_requests_left--;
	uint64_t lost = result.outcome == OUTCOME_ACCEPTED ? MIN(result.rejected, count) : count;

	sender->exported += count - lost;
	sender->dropped += lost;
	return true;
}

static void send_spans(struct sender *sender, const struct span_ref *spans, size_t count)
{
	if (count <= sender->settings->batch_spans && send_request(sender, spans, count))
		return;
	send_spans(sender, spans, count / 2);
	send_spans(sender, spans + count / 2, count - count / 2);
}

void sender_send(struct sender *sender, struct trace *const *traces, size_t n_traces)
{
	g_autoptr(GArray) spans = otlp_span_refs(traces, n_traces);

	send_spans(sender, (const void *)spans->data, spans->len);
}

const char *sender_last_error(const struct sender *sender)
{
	return sender->last_error;
}

void sender_stop_in(struct sender *sender, nanos_t timeout)
{
	transport_stop_in(sender->transport, timeout);
}

struct sink_counts sender_counts(struct sender *sender)
{
	return (struct sink_counts){ sender->exported, sender->dropped };
}

bool otlp_check(const struct otlp_settings *settings, GError **error)
{
	struct transport *transport = transport_new(settings);
	struct post_result result = post_empty(transport, settings);
	g_autofree char *last_error =
		result.outcome == OUTCOME_ACCEPTED ? NULL : describe(settings, &result);

	g_free(result.reason);
	transport_free(transport);
	return !last_error ||
	       fail(error, "cannot export to %s: %s", settings->shown_url, last_error);
}

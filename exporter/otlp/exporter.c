/* The OTLP sink: a sender, behind a worker in batch mode and called directly in simple mode. */
#include <inttypes.h>

#include "exporter/otlp/sender.h"
#include "exporter/worker.h"

#define MIN_QUEUE_BYTES ((size_t)64 << 20)
#define QUEUE_BYTES_A_SPAN 1024

struct otlp_sink {
	struct sink sink;
	const struct otlp_settings *settings;
	struct sender *sender;
	struct worker *worker; /* NULL in simple mode */
};

static void consume(struct trace *const *traces, size_t n_traces, void *sender)
{
	sender_send(sender, traces, n_traces);
}

static void otlp_add(struct sink *sink, struct trace *trace)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;

	if (self->worker)
		worker_add(self->worker, trace);
	else
		sender_send(self->sender, &trace, 1);
}

static struct sink_counts otlp_counts(struct sink *sink)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;
	struct sink_counts counts = sender_counts(self->sender);

	counts.spans_dropped += self->worker ? worker_spans_dropped(self->worker) : 0;
	return counts;
}

static bool otlp_finish(struct sink *sink, G_GNUC_UNUSED const struct overview *overview,
			GError **error)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;
	const struct otlp_settings *settings = self->settings;

	/* A report takes as long as the backend needs, so long as that makes progress. */
	if (settings->live)
		sender_stop_in(self->sender, settings->shutdown_timeout);
	if (self->worker)
		worker_finish(self->worker);
	struct sink_counts counts = otlp_counts(sink);
	const char *last_error = sender_last_error(self->sender);

	return !counts.spans_dropped ||
	       fail(error, "%" PRIu64 " of %" PRIu64 " spans did not reach %s: %s%s",
		    counts.spans_dropped, counts.spans_dropped + counts.spans_exported,
		    settings->shown_url, last_error ?: "they came faster than it took them",
		    settings->live
			    ? "\n  to lose nothing, record with -o FILE.wspan, and send that "
			      "later with \"waitspan report FILE.wspan --otlp URL\""
			    : "");
}

static void otlp_cancel(struct sink *sink)
{
	sender_stop_in(((struct otlp_sink *)sink)->sender, 0);
}

static void otlp_free(struct sink *sink)
{
	struct otlp_sink *self = (struct otlp_sink *)sink;

	otlp_cancel(sink);
	g_clear_pointer(&self->worker, worker_free);
	sender_free(self->sender);
	g_free(self);
}

struct sink *otlp_sink_new(const struct otlp_settings *settings)
{
	struct otlp_sink *self = g_new0(struct otlp_sink, 1);

	self->sink = (struct sink){
		.add = otlp_add,
		.finish = otlp_finish,
		.counts = otlp_counts,
		.cancel = otlp_cancel,
		.free = otlp_free,
	};
	self->settings = settings;
	self->sender = sender_new(settings);
	if (settings->simple)
		return &self->sink;
	self->worker = worker_start(&(struct worker_options){
		.thread_name = "waitspan-export",
		.max_spans = settings->queue_spans,
		.max_bytes = MAX(MIN_QUEUE_BYTES, settings->queue_spans * QUEUE_BYTES_A_SPAN),
		.batch_spans = settings->batch_spans,
		.batch_bytes = MAX_REQUEST_BYTES,
		.delay = settings->delay,
		.blocking = !settings->live,
		.consume = consume,
		.context = self->sender,
	});
	return &self->sink;
}

#include "exporter/threaded.h"

#include <inttypes.h>

#include "exporter/worker.h"

struct threaded_sink {
	struct sink sink;
	struct sink *inner;
	struct worker *worker;
	char *name;
};

static void consume(struct trace *const *traces, size_t n_traces, void *context)
{
	struct sink *inner = context;

	for (size_t i = 0; i < n_traces; i++)
		inner->add(inner, traces[i]);
}

static void threaded_add(struct sink *sink, struct trace *trace)
{
	worker_add(((struct threaded_sink *)sink)->worker, trace);
}

static bool threaded_finish(struct sink *sink, const struct overview *overview, GError **error)
{
	struct threaded_sink *self = (struct threaded_sink *)sink;

	worker_finish(self->worker);
	if (!self->inner->finish(self->inner, overview, error))
		return false;
	uint64_t dropped = worker_spans_dropped(self->worker);

	return !dropped ||
	       fail(error,
		    "%s lacks %" PRIu64 " spans: traces came faster than they were written\n"
		    "  keep fewer with --max-rate or --slower-than, or record with "
		    "-o FILE.wspan and run \"waitspan report\" on that",
		    self->name, dropped);
}

static struct sink_counts threaded_counts(struct sink *sink)
{
	struct threaded_sink *self = (struct threaded_sink *)sink;
	struct sink_counts counts = { 0 };

	if (self->inner->counts)
		counts = self->inner->counts(self->inner);
	counts.spans_dropped += worker_spans_dropped(self->worker);
	return counts;
}

static void threaded_free(struct sink *sink)
{
	struct threaded_sink *self = (struct threaded_sink *)sink;

	worker_free(self->worker);
	self->inner->free(self->inner);
	g_free(self->name);
	g_free(self);
}

struct sink *threaded_sink_new(struct sink *inner, const char *name, size_t max_bytes)
{
	struct threaded_sink *self = g_new0(struct threaded_sink, 1);

	self->sink = (struct sink){
		.add = threaded_add,
		.finish = threaded_finish,
		.counts = threaded_counts,
		.free = threaded_free,
		.wants_lanes = inner->wants_lanes,
	};
	self->inner = inner;
	self->name = g_strdup(name);
	self->worker = worker_start(&(struct worker_options){
		.thread_name = "waitspan-write",
		.max_bytes = max_bytes,
		.batch_spans = 1,
		.consume = consume,
		.context = inner,
	});
	return &self->sink;
}

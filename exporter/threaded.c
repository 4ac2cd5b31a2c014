#include "exporter/threaded.h"

#include <inttypes.h>

#include "exporter/worker.h"

struct threaded_sink {
	struct sink sink;
	struct sink *inner;
	struct worker *worker;
	char *name;
	GMutex lock; /* for `inner` */
};

static void consume(struct trace *const *traces, size_t n_traces, void *context)
{
	struct threaded_sink *self = context;

	g_mutex_lock(&self->lock);
	for (size_t i = 0; i < n_traces; i++)
		self->inner->add(self->inner, traces[i]);
	g_mutex_unlock(&self->lock);
}

static void threaded_write(struct sink *sink, const struct overview *overview, FILE *file)
{
	struct threaded_sink *self = (struct threaded_sink *)sink;

	g_mutex_lock(&self->lock);
	self->inner->write(self->inner, overview, file);
	g_mutex_unlock(&self->lock);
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
	g_mutex_clear(&self->lock);
	g_free(self->name);
	g_free(self);
}

struct sink *threaded_sink_new(struct sink *inner, const char *name, size_t max_bytes)
{
	struct threaded_sink *self = g_new0(struct threaded_sink, 1);

	self->sink = (struct sink){
		.add = threaded_add,
		.finish = threaded_finish,
		.write = inner->write ? threaded_write : NULL,
		.counts = threaded_counts,
		.free = threaded_free,
		.wants_lanes = inner->wants_lanes,
	};
	g_mutex_init(&self->lock);
	self->inner = inner;
	self->name = g_strdup(name);
	self->worker = worker_start(&(struct worker_options){
		.thread_name = "waitspan-write",
		.max_bytes = max_bytes,
		.batch_spans = 1,
		.consume = consume,
		.context = self,
	});
	return &self->sink;
}

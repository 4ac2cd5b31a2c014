#include "exporter/worker.h"

#include "base/clock.h"
#include "base/queue.h"

struct worker {
	struct worker_options options;
	struct queue *queue;
	/* A trace weighs its bytes, but at least this for each span, so one limit keeps both. */
	size_t span_weight;
	_Atomic uint64_t spans_dropped;
};

/* Consumes the batch that starts with `trace`. Returns the trace that did not fit it, if any. */
static struct trace *consume_batch(struct worker *worker, struct trace *trace)
{
	const struct worker_options *options = &worker->options;
	g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);
	nanos_t due = clock_now() + options->delay;
	size_t spans = 0, bytes = 0;

	do {
		g_ptr_array_add(batch, trace);
		spans += trace->spans->len;
		bytes += trace_bytes(trace);
		bool full = spans >= options->batch_spans || bytes >= options->batch_bytes;

		trace = full ? NULL : queue_pop(worker->queue, due);
	} while (trace && spans + trace->spans->len <= options->batch_spans);
	options->consume((struct trace **)batch->pdata, batch->len, options->context);
	return trace;
}

static void consume_from(void *trace, void *worker)
{
	while (trace)
		trace = consume_batch(worker, trace);
}

static void drop_trace(void *item, void *worker)
{
	g_autoptr(Trace) trace = item;

	((struct worker *)worker)->spans_dropped += trace->spans->len;
}

static int64_t rank_by_duration(const void *trace)
{
	return trace_duration(trace);
}

struct worker *worker_start(const struct worker_options *options)
{
	struct worker *worker = g_new0(struct worker, 1);

	worker->options = *options;
	worker->span_weight = options->max_spans ? options->max_bytes / options->max_spans : 0;
	worker->queue = queue_new(&(struct queue_options){
		.limit = worker->span_weight * options->max_spans ?: options->max_bytes,
		.drop = drop_trace,
		.rank = rank_by_duration,
		.consume = consume_from,
		.thread_name = options->thread_name,
		.context = worker,
		.free_context = g_free,
	});
	return worker;
}

void worker_add(struct worker *worker, struct trace *trace)
{
	size_t weight = MAX(trace_bytes(trace), trace->spans->len * worker->span_weight);

	queue_push(worker->queue, trace_ref(trace), weight,
		   worker->options.blocking ? QUEUE_WAIT : QUEUE_EVICT);
}

void worker_finish(struct worker *worker)
{
	queue_finish(worker->queue, NEVER);
}

uint64_t worker_spans_dropped(struct worker *worker)
{
	return worker->spans_dropped;
}

void worker_free(struct worker *worker)
{
	queue_discard(worker->queue);
	worker_finish(worker);
	queue_free(worker->queue);
}

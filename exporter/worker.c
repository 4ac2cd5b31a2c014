#include "exporter/worker.h"

#include <pthread.h>

#include "base/clock.h"
#include "exporter/backlog.h"

/* POSIX locks and not GLib's, which ThreadSanitizer cannot see. */
struct worker {
	struct worker_options options;
	GThread *thread;
	pthread_mutex_t lock;
	pthread_cond_t work, room;
	struct backlog backlog;
	nanos_t due; /* when the oldest trace has waited long enough */
	bool closing, abandoned;
};

static bool batch_is_full(const struct worker *worker)
{
	return worker->backlog.spans >= worker->options.batch_spans ||
	       worker->backlog.bytes >= worker->options.batch_bytes;
}

/* False once there will be no more. */
static bool await_batch(struct worker *worker)
{
	while (!worker->closing && !batch_is_full(worker)) {
		struct timespec due = { worker->due / SECOND, worker->due % SECOND };

		if (!worker->backlog.spans)
			pthread_cond_wait(&worker->work, &worker->lock);
		else if (clock_now() < worker->due)
			pthread_cond_clockwait(&worker->work, &worker->lock, CLOCK_MONOTONIC, &due);
		else
			break;
	}
	return worker->backlog.spans;
}

static void take_batch(struct worker *worker, GPtrArray *batch)
{
	struct backlog *backlog = &worker->backlog;
	size_t spans = backlog->spans, bytes = backlog->bytes;
	const struct trace *next;

	do {
		g_ptr_array_add(batch, backlog_pop(backlog));
		next = backlog_peek(backlog);
	} while (next && spans - backlog->spans + next->spans->len <= worker->options.batch_spans &&
		 bytes - backlog->bytes < worker->options.batch_bytes);
	pthread_cond_signal(&worker->room);
}

static void *run(void *context)
{
	struct worker *worker = context;
	g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);

	pthread_mutex_lock(&worker->lock);
	while (await_batch(worker)) {
		take_batch(worker, batch);
		pthread_mutex_unlock(&worker->lock);
		worker->options.consume((struct trace **)batch->pdata, batch->len,
					worker->options.context);
		g_ptr_array_set_size(batch, 0);
		pthread_mutex_lock(&worker->lock);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

struct worker *worker_start(const struct worker_options *options)
{
	struct worker *worker = g_new0(struct worker, 1);

	worker->options = *options;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->work, NULL);
	pthread_cond_init(&worker->room, NULL);
	backlog_init(&worker->backlog, options->max_spans, options->max_bytes);
	worker->thread = g_thread_new(options->thread_name, run, worker);
	return worker;
}

void worker_add(struct worker *worker, struct trace *trace)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->options.blocking && !backlog_has_room(&worker->backlog, trace)) {
		worker->due = 0;
		pthread_cond_signal(&worker->work);
		pthread_cond_wait(&worker->room, &worker->lock);
	}
	bool first = !worker->backlog.spans;
	uint64_t dropped = worker->backlog.spans_dropped;

	backlog_push(&worker->backlog, trace);
	if (worker->abandoned)
		backlog_drop_all(&worker->backlog);
	if (first)
		worker->due = clock_now() + worker->options.delay;
	/* A backlog that overflows before it makes a full batch must not sit out the delay. */
	if (worker->backlog.spans_dropped != dropped)
		worker->due = 0;
	if (first || !worker->due || batch_is_full(worker))
		pthread_cond_signal(&worker->work);
	pthread_mutex_unlock(&worker->lock);
}

void worker_finish(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->closing = true;
	pthread_cond_signal(&worker->work);
	pthread_mutex_unlock(&worker->lock);
	if (worker->thread)
		g_thread_join(g_steal_pointer(&worker->thread));
}

void worker_abandon(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->abandoned = true;
	backlog_drop_all(&worker->backlog);
	pthread_cond_signal(&worker->room);
	pthread_mutex_unlock(&worker->lock);
}

uint64_t worker_spans_dropped(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	uint64_t dropped = worker->backlog.spans_dropped;

	pthread_mutex_unlock(&worker->lock);
	return dropped;
}

void worker_free(struct worker *worker)
{
	worker_abandon(worker);
	worker_finish(worker);
	backlog_destroy(&worker->backlog);
	pthread_cond_destroy(&worker->room);
	pthread_cond_destroy(&worker->work);
	pthread_mutex_destroy(&worker->lock);
	g_free(worker);
}

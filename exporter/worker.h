/* A thread that sleeps until traces have gathered in its backlog, and hands them on in batches. */
#pragma once

#include "exporter/sink.h"

struct worker_options {
	const char *thread_name;
	size_t max_spans, max_bytes; /* of the backlog */
	/* A batch is due at either size, or `delay` after its first trace. It holds whole traces.
	 */
	size_t batch_spans, batch_bytes;
	nanos_t delay;
	bool blocking; /* adding to a full backlog waits, rather than drops */
	/* Runs on the worker's thread, one batch at a time. */
	void (*consume)(struct trace *const *traces, size_t n_traces, void *context);
	void *context;
};

struct worker;

struct worker *worker_start(const struct worker_options *options);
/* Abandons what is left, if it was not finished. */
void worker_free(struct worker *worker);

/* Takes a reference. */
void worker_add(struct worker *worker, struct trace *trace);
/* Returns once all that was added is consumed or dropped, and the thread has ended. */
void worker_finish(struct worker *worker);

/* Any thread may call these two. Abandoning drops the backlog, and all that is added later. */
void worker_abandon(struct worker *worker);
uint64_t worker_spans_dropped(struct worker *worker);

/*
 * A thread that hands queued traces on in batches. When its queue is full the fastest traces are
 * dropped, since the slow ones are what the user is after.
 */
#pragma once

#include "exporter/sink.h"

struct worker_options {
	const char *thread_name;
	size_t max_spans, max_bytes; /* that may wait; `max_spans` is 0 for no limit */
	/* A batch holds whole traces. It leaves at either size, or `delay` after it was begun. */
	size_t batch_spans, batch_bytes;
	nanos_t delay;
	bool blocking; /* adding to a full queue waits, rather than drops */
	/* Runs on the worker's thread, one batch at a time. */
	void (*consume)(struct trace *const *traces, size_t n_traces, void *context);
	void *context;
};

struct worker *worker_start(const struct worker_options *options);
/* Drops what still waits, and lets the batch in hand end. */
void worker_free(struct worker *worker);

/* Takes a reference. */
void worker_add(struct worker *worker, struct trace *trace);
/* Returns once all that was added is consumed or dropped. */
void worker_finish(struct worker *worker);

/* Any thread may call this one. */
uint64_t worker_spans_dropped(struct worker *worker);

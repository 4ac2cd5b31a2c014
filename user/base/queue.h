/*
 * A bounded first-in, first-out queue between threads, and optionally the threads that consume it.
 *
 * Each item has a weight: 1 to limit their number, or its bytes to limit their memory. Each push
 * says what should happen if the limit is reached. Items are never NULL. Any thread may make any
 * call, a consumer's too, but for queue_finish() and queue_free(), which are the owner's.
 *
 * A consumer may be stuck in the kernel for good, on a frozen disk or a target's lock. So the owner
 * waits for it only until a deadline, and may then free the queue and go on: the consumer frees
 * the context if it ever comes back.
 */
#pragma once

#include "base/base.h"

typedef void queue_item_fn(void *item, void *context);

struct queue_options {
	size_t limit; /* on the weight that waits. An empty queue takes any one item. */
	/* Takes each item that is refused, evicted or discarded; or NULL. Must not use the queue.
	 */
	queue_item_fn *drop;
	int64_t (*rank)(const void *item); /* for QUEUE_EVICT */

	/* Takes each item, on a thread that gets no signals. NULL if the owner pops them itself. */
	queue_item_fn *consume;
	const char *thread_name; /* at most 15 bytes */
	unsigned max_threads;    /* 1 by default; more start only while all are busy */

	void *context;
	GDestroyNotify
		free_context; /* called once the queue is freed and no consumer runs; or NULL */
};

enum queue_when_full {
	QUEUE_REFUSE,
	QUEUE_WAIT,
	/* Drops the lowest ranks, if those below the newcomer's make enough room. Else refuses. */
	QUEUE_EVICT,
	QUEUE_EXCEED, /* for what must not be lost, and is bounded in some other way */
};

struct queue *queue_new(const struct queue_options *options);

/* Always takes the item. False if it was dropped, because the queue is full or closed. */
bool queue_push(struct queue *queue, void *item, size_t weight, enum queue_when_full when_full);

/*
 * The oldest item. NULL at the deadline, or once the queue is closed and empty. A deadline is a
 * time on clock_now(): 0 doesn't wait, and NEVER waits as long as it takes.
 */
void *queue_pop(struct queue *queue, nanos_t deadline);

/* The weight that waits, without what is being consumed. Takes no lock. */
size_t queue_weight(const struct queue *queue);

/* Refuses all later items. Those that wait can still be popped. */
void queue_close(struct queue *queue);
/* Closes it, and drops those that wait. */
void queue_discard(struct queue *queue);
/* Closes it, and waits for the consumers to take all and return. False if the deadline came first.
 */
bool queue_finish(struct queue *queue, nanos_t deadline);
/* Discards, and never waits: unless queue_finish() succeeded, a consumer may still be running. */
void queue_free(struct queue *queue);

/*
 * A queue that puts events back in time order. They come nearly sorted, so each finds its place
 * from the back, in a step or two. Events of one time stay as they came.
 */
#pragma once

#include "event/event.h"

struct held_event {
	struct event event;
	void *owned; /* what the event points into; or NULL */
	GDestroyNotify release;
};

/* All zero is an empty queue. */
struct reorder_queue {
	struct held_event *slots;
	size_t capacity; /* a power of two */
	size_t first, length;
};

void reorder_push(struct reorder_queue *order, const struct event *event, void *owned,
		  GDestroyNotify release);

/* The earliest, or NULL. Valid until the next push or pop. */
static inline struct held_event *reorder_first(const struct reorder_queue *order)
{
	return order->length ? &order->slots[order->first] : NULL;
}

void reorder_pop(struct reorder_queue *order);
void reorder_clear(struct reorder_queue *order);

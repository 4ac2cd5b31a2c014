#include "drain/reorder.h"

#define FIRST_CAPACITY 1024
#define USUAL_CAPACITY 32768 /* more is given back once the backlog is gone */

static struct held_event *slot(const struct reorder_queue *order, size_t i)
{
	return &order->slots[(order->first + i) & (order->capacity - 1)];
}

static void resize(struct reorder_queue *order, size_t capacity)
{
	struct held_event *slots = g_new(struct held_event, capacity);

	for (size_t i = 0; i < order->length; i++)
		slots[i] = *slot(order, i);
	g_free(order->slots);
	*order = (struct reorder_queue){ .slots = slots,
					 .capacity = capacity,
					 .length = order->length };
}

void reorder_push(struct reorder_queue *order, const struct event *event, void *owned,
		  GDestroyNotify release)
{
	if (order->length == order->capacity)
		resize(order, MAX(2 * order->capacity, FIRST_CAPACITY));

	size_t i = order->length++;

	for (; i > 0 && slot(order, i - 1)->event.time > event->time; i--)
		*slot(order, i) = *slot(order, i - 1);
	*slot(order, i) = (struct held_event){ *event, owned, release };
}

void reorder_pop(struct reorder_queue *order)
{
	struct held_event *held = slot(order, 0);

	if (held->owned)
		held->release(held->owned);
	order->first = (order->first + 1) & (order->capacity - 1);
	order->length--;
	if (order->capacity > USUAL_CAPACITY && order->length < order->capacity / 8)
		resize(order, order->capacity / 2);
}

void reorder_clear(struct reorder_queue *order)
{
	while (order->length)
		reorder_pop(order);
	g_free(order->slots);
	*order = (struct reorder_queue){ 0 };
}

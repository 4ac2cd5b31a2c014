/*
 * Where a message has got to. A hit that sends one is tied to its thread's next write, and so to a
 * connection; the other end of that, if it is traced, says whether the bytes have come and been
 * read.
 */
#pragma once

#include "model/state.h"

#define MAX_ENDPOINTS 65536 /* of further connections, nothing is known */

/* One direction of a connection, at the traced process that receives it. */
struct endpoint {
	uint64_t key; /* the receiver's `incoming` */
	struct process *process;
	uint32_t reader; /* the thread that read from it last, or 0 */
	nanos_t read_at;
	nanos_t unread_since; /* 0 if no bytes were unread at `listed_at`, or they have been read */
	nanos_t listed_at;
	uint32_t read_to; /* TCP's position after the last read */
	bool is_server;
};

/* Comes after the hit has been given its request and its keys. */
void endpoints_add_hit(struct call *call, const struct event *event);
void endpoints_add_send(struct timeline *timeline, const struct event *event);
void endpoints_add_receive(struct model *model, struct timeline *timeline,
			   const struct event *event);
void endpoints_add_unread(struct model *model, struct timeline *timeline,
			  const struct event *event);
/* The thread has idled, so its next write and its last read have nothing to do with its hits. */
void endpoints_add_block(struct timeline *timeline);
void endpoints_add_exit(struct timeline *timeline);

static inline const struct endpoint *endpoints_find(const struct model *model, uint64_t key)
{
	return key ? table_get(&model->endpoints, key) : NULL;
}

/* Whether bytes lie in it now, as far as the last listing tells. */
bool endpoint_has_unread(const struct endpoint *endpoint);

void endpoints_sweep(struct model *model);
void endpoints_clear(struct model *model);

/*
 * A client waits from when its bytes arrive until the last of the reply is written. This finds both
 * moments in a server's socket events: for a root whose line asks for them, and with no probes for
 * each exchange on a connection.
 *
 * Nothing marks a reply's last write. So a request that has been answered stays open, and each
 * further write moves its end, until the client sends again or the connection has been quiet.
 */
#pragma once

#include "model/state.h"

/* Past it, a new connection's requests end at their first write, or are not seen. */
#define MAX_CONNECTIONS 65536

/* With `may_guess`, a client's bytes begin a request. */
void replies_add_receive(struct model *model, struct timeline *timeline, const struct event *event,
			 bool may_guess);
/* The request that is being served or answered on a client's connection; or NULL. */
struct request *replies_request_on(const struct model *model, uint64_t outgoing);
void replies_add_send(struct model *model, struct timeline *timeline, const struct event *event);
/* The thread has blocked, of its own accord or not. */
void replies_add_wait(struct model *model, struct timeline *timeline, const struct wait *wait);

/* Ties a new root to the bytes that its thread has just read, if any. */
void replies_start_root(struct model *model, struct request *request,
			const struct probe_line *line);
/* Before an `end` on this thread ends the request: the thread's next write may be the reply. */
void replies_expect(struct model *model, struct timeline *timeline, struct request *request);
/* No such write will come. */
void replies_give_up(struct model *model, struct timeline *timeline);

/* A client's socket has no room, so that client can't have had all of its reply. */
void replies_add_full_socket(struct model *model, struct timeline *timeline,
			     const struct event *event);

/* A reply's last write that the kernel held back ends when it was sent. */
void replies_add_hold_up(struct model *model, const struct event *event);

/* Closes the requests whose replies are over, and forgets quiet connections. */
void replies_sweep(struct model *model);
void replies_clear(struct model *model);

/*
 * A database's locks belong to its clients' sessions, and the kernel knows nothing of them. A
 * profile says when a thread waits for one, and its inspections say whose it is. This gives such a
 * wait the thread that serves that session as its holder, so that paths treat it as any other lock.
 */
#pragma once

#include "model/state.h"

void sessions_add_hit(const struct model *model, struct timeline *timeline,
		      const struct event *event);
void sessions_add_inspection(struct model *model, struct timeline *timeline,
			     const struct event *event);
/* For a thread whose `awaits_lock` is set. */
void sessions_mark_wait(struct timeline *timeline, struct wait *wait);

/* Whether they are one process, or children of one. Two servers may use the same ids. */
bool sessions_share_server(const struct process *a, const struct process *b);

/* The session that the thread served in that context, and its statement; 0 and NULL if unknown. */
uint64_t sessions_id(const struct timeline *timeline, const struct context *context);
const char *sessions_statement(const struct timeline *timeline, const struct context *context);
/* What the request was found to be waiting for in that wait, of its own thread; or NULL. */
const struct blocker *sessions_blocker(const struct request *outermost,
				       const struct timeline *timeline, const struct wait *wait);

/*
 * A request's life. A root opens it. It closes when nothing of it is pending: its roots have ended
 * and its calls have returned. At the next tick it is delivered, and then released.
 */
#pragma once

#include "model/state.h"

struct request *lifecycle_open_root(struct model *model, struct timeline *timeline,
				    enum call_kind kind, nanos_t now, struct request *parent);
/* Moves an outermost request's start back. */
void lifecycle_backdate(struct model *model, struct request *outermost, nanos_t start);
/* Makes the call one of the request's. `handoff` may be NULL. */
void lifecycle_adopt(struct model *model, struct request *request, struct call *call,
		     const struct handoff *handoff);
/* From `now` the thread carries the request, or none, even outside any call. */
void lifecycle_carry(struct model *model, struct timeline *timeline, struct request *request,
		     const struct handoff *handoff, nanos_t now);

/* `last` is the hit that ended it, or NULL. With no timeline, it is unfinished. */
void lifecycle_end_root(struct model *model, struct request *request, struct timeline *timeline,
			struct call *last, nanos_t now);
/* The call has its final `end` and `ending`; `timeline` is where that happened. */
void lifecycle_call_over(struct model *model, struct call *call, struct timeline *timeline);
void lifecycle_process_exited(struct model *model, const struct process *process);

/* Between these two it stays open, though it may have ended. */
void lifecycle_keep_open(struct request *outermost);
void lifecycle_let_close(struct model *model, struct request *outermost);

/* Closes it now; if it has not ended, as unfinished or as lost. */
void lifecycle_close(struct model *model, struct request *outermost);
/* Closes it without counting or delivering it. */
void lifecycle_abandon(struct model *model, struct request *outermost);
/* Whether it has been open for too long to be merely in flight. */
bool lifecycle_is_overdue(const struct model *model, const struct request *outermost);

void lifecycle_expire(struct model *model);
/* The stream is over: closes what has ended or is overdue, and abandons the rest. */
void lifecycle_finish(struct model *model);
void lifecycle_deliver(struct model *model, nanos_t until);
void lifecycle_release(struct model *model, struct request *outermost);

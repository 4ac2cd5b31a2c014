/* Whom a thread waits for, where no wake-up has said so: the wait is open, or was given up. */
#pragma once

#include "model/intervals.h"

/* By its system call, the lock's own bytes or its stack. A join is no lock. */
bool holders_is_lock(const struct timeline *timeline, const struct wait *wait);

/*
 * Whether the waker's interval shows that it had no part yet in what the waiter was waiting for.
 * That is so if it ended the wait from a request like the waiter's own, and was here waiting for
 * that request: as a pooled thread does, or in any way if the waiter's span says `held=in_request`.
 */
bool holders_came_later(const struct context *waiter, const struct wait *wait, nanos_t woken,
			const struct interval *wakers);

/* The thread that the lock named, or that is being joined; or NULL. */
const struct timeline *holders_owner(const struct interval *blocked);

/*
 * A guess, for an open wait on a futex: of the few threads that have ended waits there, the only
 * one that is not idle now, and has not woken this thread in vain since `since`. Or NULL.
 */
const struct timeline *holders_usual_waker(const struct model *model,
					   const struct interval *blocked, nanos_t since);

/* Whether a profile says that the span around this wait only lets time pass. */
bool holders_is_timer(const struct interval *blocked);

/* Whether the thread's last calls of the span that has this wait ended with timeouts alone. */
bool holders_usually_times_out(const struct interval *blocked);

/*
 * A guess, for an open wait in a `held=in_request` span: of the server's threads that are in the
 * span around it too, the only one that is not waiting likewise. Or NULL. Where that span is the
 * root, only a thread of this process that is in a further span counts.
 */
const struct timeline *holders_by_elimination(const struct model *model,
					      const struct interval *blocked);

/*
 * The one thread that has the name in the hit's `next`; or NULL. One that has idled since then had
 * emptied its queue, so the request is somewhere else.
 */
const struct timeline *holders_named_consumer(const struct model *model, const struct call *call,
					      nanos_t since, nanos_t now);

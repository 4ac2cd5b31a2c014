/*
 * Who has woken threads from each futex of late.
 *
 * A lock can change hands many times while one thread sleeps on it. But each unlock wakes some
 * waiter, so the wake-ups of the others say who had it when. And where a wait is still open, those
 * who ended the earlier ones are the only hint of whom it is for.
 */
#pragma once

#include "model/state.h"

#define MAX_FUTEXES 8192        /* further ones have no history */
#define MAX_FUTEX_WAKE_UPS 8192 /* of one; the older half is forgotten */
#define MAX_USUAL_WAKERS 4

struct futex_wake_up {
	nanos_t time;
	uint64_t futex;
	uint32_t waker;
};

void futexes_add_wait(struct model *model, const struct timeline *timeline,
		      const struct wait *wait);

/* The last time before `when` that any thread was woken from the wait's lock; or NULL. */
const struct futex_wake_up *futexes_unlock_before(const struct model *model,
						  const struct timeline *timeline,
						  const struct wait *wait, nanos_t when);

/* All who have ended waits on that futex, if they are few and it has happened often. Returns how
 * many. */
unsigned futexes_usual_wakers(const struct model *model, const struct timeline *timeline,
			      const struct wait *wait, uint32_t wakers[MAX_USUAL_WAKERS]);

/* Forgets the wake-ups before `horizon`, and the futexes that are out of use. */
void futexes_sweep(struct model *model, nanos_t horizon);
void futexes_clear(struct model *model);

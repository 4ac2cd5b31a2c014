/*
 * The overhead guard's reckoning: from samples of what the probes cost each thread, which probes
 * must go. It has no clock and touches no probe.
 */
#pragma once

#include "plan/hooks.h"

#define MIN_DUTY 0.01

struct guard;

/* `limit` is the share of a CPU that probes may take from any one thread. */
struct guard *guard_new(double limit);
void guard_free(struct guard *guard);

void guard_charge(struct guard *guard, uint32_t tid, struct hook *hook, nanos_t cost);

struct verdict {
	GPtrArray *removals; /* of struct hook, a thread's hottest first; the caller frees it */
	double duty;         /* lower than before if removals alone can't do it */
	double worst_load;   /* the share that the worst-off thread lost */
};

/* Judges the charges since the last review, which were run up in `probed_for` of probing. */
struct verdict guard_review(struct guard *guard, nanos_t probed_for, double duty);

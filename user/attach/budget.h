/*
 * The guard's arithmetic: from samples of what hits cost, how much time the targets lose, and so
 * which probes must go. It has no clock and touches no probe.
 *
 * Two kinds of loss are held to the limit. A thread loses the time of its own hits, and that of the
 * turns on a crowded CPU which they use up. The targets together lose the hits' share of their CPU
 * time, which shows a pool whose threads each lose little because they take turns.
 */
#pragma once

#include "plan/hooks.h"

struct cost_sample {
	nanos_t time;
	nanos_t elapsed, cpu_time, preempted; /* since the thread's last */
	uint32_t tid;
	struct hook *hook; /* charged with K_COST_PER_SAMPLE */
};

struct budget;

/* `limit` is the share of the time that may be lost, and `duty` the share in which probes are in.
 */
struct budget *budget_new(double limit, double duty, nanos_t now);
/* Has the limit hold over this long, in place of under a second. */
void budget_set_window(struct budget *budget, nanos_t window);
void budget_free(struct budget *budget);

void budget_charge(struct budget *budget, const struct cost_sample *sample);

/* Forgets what was charged, as probes go back in. */
void budget_restart(struct budget *budget, nanos_t now);

/* Leaves out a time in which the probes were out for some other reason than their cost. */
void budget_skip(struct budget *budget, nanos_t length);

struct budget_verdict {
	GPtrArray *removals; /* of struct hook, the costliest first; the caller frees it */
	bool must_pause;     /* what can't be removed is over the limit by itself */
	double worst_share;  /* of its time that the worst off lost while it was being charged */
};

/* While probes are in. Hooks that it says to remove are no longer charged for what is past. */
struct budget_verdict budget_review(struct budget *budget, nanos_t now);

/* After a pause: whether it has lasted long enough to bring the average back under the limit. */
bool budget_is_repaid(const struct budget *budget, nanos_t now);

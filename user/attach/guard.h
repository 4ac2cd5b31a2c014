/*
 * The thread that takes probes out when they would do harm, and lets them back in when that is
 * over: when they cost too much, between the turns of a duty cycle, while a file is written to, and
 * while a debugger holds a target. It has a ring of its own and waits for no target, so neither a
 * backlog of events nor a slow symbol table can hold it up.
 */
#pragma once

#include "attach/leases.h"

struct guard_options {
	struct kernel *kernel;
	const struct hooks *hooks;
	struct link_table *links;
	struct leases *leases;
	struct notices *notices;
	double limit; /* the share of their time that the targets may lose; 1 is no limit */
	double duty;  /* the share of the time in which probes are in */
	bool allows_debuggers;
	bool is_light; /* the probes are left on for weeks, so their turns are long and few */
};

struct guard;

struct guard *guard_start(const struct guard_options *options);
/* Waits for its thread. */
void guard_free(struct guard *guard);

/* These are for any thread, and never wait. */

/* Has it look again now, since probes have gone in. */
void guard_wake(struct guard *guard);
/* Has it take every probe out for good. */
void guard_stop(struct guard *guard);
/* Has it take the probes out and give up the leases, or undo that. */
void guard_suspend(struct guard *guard, bool is_suspended);
bool guard_is_suspended(const struct guard *guard);

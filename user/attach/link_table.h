/*
 * Which hooks each process should have, and the links that keep them there. Every link is for one
 * process, so that no other ever gets a breakpoint.
 *
 * Taking probes out must never wait, and putting them in may. So any thread can pause probes or
 * take a hook out, which is in effect at once, while only the probe manager's thread adds to the
 * table and opens links, in link_table_update().
 */
#pragma once

#include "attach/inherited.h"
#include "attach/stuck.h"
#include "base/notices.h"

/* Why all probes are out. */
enum pause_reason {
	PAUSE_STARTING = 1 << 0, /* the breakpoints go in, but hits don't count yet */
	PAUSE_COSTLY = 1 << 1,
	PAUSE_DUTY = 1 << 2,
	PAUSE_DEBUGGED = 1 << 3,
	PAUSE_SUSPENDED = 1 << 4,
	PAUSE_STOPPING = 1 << 5,
};

struct link_table_options {
	struct kernel *kernel;
	struct hooks *hooks;
	struct inherited *inherited;
	struct stuck_finder *stuck;
	struct notices *notices;
	bool force; /* any number of classic probes */

	/* These are called under the table's lock, from any thread. */
	void (*on_probe_state)(uint32_t probe, bool active, void *context);
	void (*on_update_due)(void *context);
	void *context;
};

struct link_table;

/* It begins with PAUSE_STARTING. */
struct link_table *link_table_new(const struct link_table_options *options);
/* After PAUSE_STOPPING. */
void link_table_free(struct link_table *table);

/* For any thread. */

void link_table_pause(struct link_table *table, enum pause_reason reason, bool is_paused);
void link_table_set_costly(struct link_table *table, struct hook *hook, bool is_costly);
void link_table_set_file_busy(struct link_table *table, uint64_t file_id, bool is_busy);

/* Since when hits count; NEVER while they don't. */
nanos_t link_table_probing_since(struct link_table *table);

/* Whether the kernel has yet to let go of a link that is no longer wanted. */
bool link_table_is_closing(struct link_table *table);

/*
 * Looks for a stuck process, and makes sure that our death can't hang the host behind it. The user
 * is told of one that the check before found too, or that the last check finds.
 */
void link_table_check_stuck(struct link_table *table, bool is_last);

/* Forked children that ran for a while without their probes. */
struct late_children {
	unsigned n_late, n_missed; /* the second never got them */
	nanos_t total_delay, longest_delay;
};

struct late_children link_table_late_children(struct link_table *table);

/* For the probe manager's thread. */

/* Adds those of the hooks that the process lacks. It gets none before `not_before`. */
bool link_table_add(struct link_table *table, pid_t pid, const GPtrArray *hooks, nanos_t not_before,
		    GError **error);
/* The child should have what its parent has. `layout` is theirs, or NULL. */
void link_table_fork(struct link_table *table, pid_t parent, pid_t child,
		     const struct inherited_layout *layout, nanos_t forked_at);
void link_table_remove_process(struct link_table *table, pid_t pid);
void link_table_remove_file(struct link_table *table, uint64_t file_id);

/*
 * Opens the links that are missing, and returns when it should be called again. A link that fails
 * is tried again later; `error` is set for the first.
 */
nanos_t link_table_update(struct link_table *table, GError **error);

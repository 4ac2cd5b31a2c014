/* Which hooks are in which process, and the links that keep them there. One thread at a time. */
#pragma once

#include "base/notices.h"
#include "plan/hooks.h"

/* Each takes the kernel about a tenth of a second to remove, one after another. */
#define MAX_CLASSIC_SITES 100

struct attacher;

struct attacher *attacher_new(struct hooks *hooks, struct notices *notices, bool force);
/* Removes every probe, and waits for that. */
void attacher_free(struct attacher *attacher);

/* Says that a process is traced. Do so for all that are known before attaching to any. */
void attacher_add(struct attacher *attacher, pid_t pid);
void attacher_forget(struct attacher *attacher, pid_t pid);

/* Finds which files other processes map, ahead of an attach with `may_fork`. It needs no kernel. */
void attacher_survey(struct attacher *attacher);

/*
 * Attaches those hooks that the process doesn't have yet. A probe for one process misses the first
 * calls of its children, so with `may_fork`, files that nobody else maps are probed for everyone.
 * A process that has gone is no error.
 */
bool attacher_attach(struct attacher *attacher, pid_t pid, const GPtrArray *hooks, bool may_fork,
		     GError **error);

/*
 * Gives a child what its parent has, but for the helpers that see unwinding. Those are mostly in
 * libc, and each attach there holds up every fork on the host: leave them until the child has
 * lasted.
 */
bool attacher_inherit(struct attacher *attacher, pid_t parent, pid_t child, GError **error);

/*
 * Takes a file's probes out of all but the traced processes; false if they are in no others.
 * Attach each process again between the two calls: the second swaps the old links for the new.
 */
bool attacher_begin_confining(struct attacher *attacher, struct binary *binary);
void attacher_end_confining(struct attacher *attacher);

/* A classic probe ends with the thread that it was attached to. Moves those to another. */
void attacher_outlive_threads(struct attacher *attacher);

/* Takes the removed hooks' breakpoints out. The others miss no hit meanwhile, and repeat none. */
void attacher_prune(struct attacher *attacher);

/* Waits until the kernel has let go of every probe that was taken out. */
void attacher_await_removals(struct attacher *attacher);

/* Takes every breakpoint out, or puts them back. */
void attacher_set_paused(struct attacher *attacher, bool is_paused);

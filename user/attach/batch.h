/*
 * Hooks of one file that share a link in one process. A link can't be changed, and is slow to
 * close, so each batch has a gate: the kernel side heeds only the link whose generation the gate
 * holds. One store so swaps a link for another, and no hit is missed or repeated.
 */
#pragma once

#include "attach/links.h"
#include "plan/hooks.h"

struct batch {
	pid_t pid;
	pid_t thread;     /* alive when it was linked; a classic link ends with that thread */
	GPtrArray *hooks; /* never empty */
	uint16_t gate;
	struct link *link; /* or NULL */

	/* Whose breakpoints the process has, by a link or from its parent, and since when. */
	uint64_t placed; /* as from batch_wanted() */
	nanos_t placed_at;
	nanos_t not_before; /* no link is opened sooner */
};

struct gates {
	uint16_t next;
	bool in_use[K_MAX_GATES];
	uint8_t generations[K_MAX_GATES];
};

/* With no link yet. NULL if no gate is free. */
struct batch *batch_new(struct gates *gates, pid_t pid, GPtrArray *hooks);
/* It must have no link. */
void batch_free(struct gates *gates, struct batch *batch);

static inline struct hook *batch_first(const struct batch *batch)
{
	return batch->hooks->pdata[0];
}

/* A hash of the set of its hooks that should be in; 0 for none. */
uint64_t batch_wanted(const struct batch *batch);

/* A link that is open, but not yet heeded. */
struct opened_link {
	struct batch *batch;
	struct link *link; /* NULL if it failed */
	int cause;
	uint64_t placed;
	pid_t thread;
};

/* May wait for the kernel. It changes nothing in the batch. */
struct opened_link batch_open(struct batch *batch, struct gates *gates, struct kernel *kernel,
			      const struct hooks *hooks);
/* Returns the link that it replaces, or NULL. */
struct link *batch_switch(const struct opened_link *opened, const struct gates *gates,
			  struct kernel *kernel);

/*
 * Hooks of one file that share a link. A link can't be changed, and is slow to close, so each has
 * a gate: the kernel side heeds only the link whose generation the gate holds.
 */
#pragma once

#include "plan/hooks.h"

struct batch {
	pid_t pid;    /* or EVERY_PROCESS */
	pid_t thread; /* the one that was alive when it was linked, whose exit a link may not
			 outlast */
	GPtrArray *hooks;
	GArray *link; /* NULL while paused */
	uint16_t gate;
	bool is_shut; /* its breakpoints are in, and its hits ignored */
};

/* What all batches share. */
struct gates;

struct gates *gates_new(struct hooks *hooks);
/* Each waits until the kernel has let go of every probe that was taken out. */
void gates_await_removals(struct gates *gates);
void gates_free(struct gates *gates);

/* With no link yet. NULL if no gate is free. */
struct batch *batch_new(struct gates *gates, pid_t pid, GPtrArray *hooks, bool is_shut);
void batch_free(struct gates *gates, struct batch *batch);

/* Replaces its link with one for the hooks that remain. Returns 0 or an errno value. */
int batch_relink(struct gates *gates, struct batch *batch, bool is_paused);
void batch_set_shut(struct gates *gates, struct batch *batch, bool is_shut);

bool batch_has_removed_hook(const struct batch *batch);

/*
 * Everything that has been planned for probing, and its rules and ops in the kernel's tables.
 * One thread at a time adds hooks, and nothing is ever taken out; any thread may read them.
 */
#pragma once

#include "attach/kernel.h"
#include "binary/plan.h"
#include "spec/profile.h"

/* A profile's line, as it applies to one function. */
struct use {
	const struct profile *profile;
	const struct spec_line *line;
};

/* The sites that go in and out together: a probe's, or a helper's that shows where calls end. */
struct hook {
	struct binary *binary;
	const char *name;
	/* No two hooks with one identity are attached to a process. */
	const void *identity;
	uint32_t first_site, n_sites;
	bool is_essential;   /* a root, an end or keyed: without it, requests fall apart */
	bool sees_unwinding; /* a helper on longjmp or on catching an exception */
	bool follows_tails;  /* its callers are probed if it leaves by a jump */
	int is_removed;      /* atomic */
	nanos_t attached_at; /* for a helper that was added while tracing */

	struct probe *probe;             /* NULL for a helper */
	const struct function *function; /* the probe's */
	bool is_clone;
	const struct spec_field **fields; /* those of the probe */
};

struct site_place {
	struct hook *hook;
	uint64_t offset, semaphore;
};

struct hooks {
	struct kernel *kernel;
	struct kernel draft; /* stands in for it while it loads: only options, rules and ops */
	struct site_place *places; /* beside the kernel's rules */
	uint32_t n_sites, n_ops;
	struct probe **probes;
	int n_probes; /* atomic */
	GPtrArray *all;

	GMutex lock;
	GHashTable *return_sites; /* under the lock */
};

/* Hooks can be added at once, and attached after hooks_install(). */
struct hooks *hooks_new(const struct kernel_options *options);
void hooks_install(struct hooks *hooks, struct kernel *kernel);
void hooks_free(struct hooks *hooks);

/* The sites of a function, for these uses of it. Errors are as from plan_function(). */
GArray *hooks_plan(const struct function *function, const GArray *uses, GError **error);

/* `uses` is a GArray of struct use, and `sites` is from hooks_plan(). */
struct hook *hooks_add_probe(struct hooks *hooks, const struct function *function,
			     const GArray *uses, const GArray *sites, bool with_source,
			     GError **error);

/* NULL if the tables are full. `name` must outlive it. */
struct hook *hooks_add_helper(struct hooks *hooks, struct binary *binary, const char *name,
			      const struct site *site, enum rule_exit exit);

/* Takes effect at once, though the breakpoints stay until their link is replaced. */
void hooks_mute(struct hooks *hooks, struct hook *hook);

/*
 * What is known of the place where a call into `callee` returns, which is given relative to that
 * file's bias. `*hook` is the helper that probes it, or NULL. False if nothing has been noted.
 */
bool hooks_find_return(struct hooks *hooks, const struct binary *callee, uint64_t address,
		       struct hook **hook);
void hooks_note_return(struct hooks *hooks, const struct binary *callee, uint64_t address,
		       struct hook *hook);

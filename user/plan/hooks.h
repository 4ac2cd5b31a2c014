/*
 * The table of everything that is planned for probing. A site is one probed instruction, with the
 * rule that the BPF program follows there. A hook is the sites that go in and out together: a
 * probe's, or a helper's that shows where calls end.
 *
 * One thread at a time adds and retires hooks. Any thread may read them: a hook is never freed, and
 * a retired one is used again only once every record of its hits has been decoded.
 */
#pragma once

#include <pthread.h>

#include "binary/plan.h"
#include "bpf/probes.h"
#include "plan/compile.h"

/* Why a hook's breakpoints should not be in. */
enum hook_out {
	HOOK_COSTLY = 1 << 0,
	HOOK_FILE_BUSY = 1 << 1, /* its file is being written to */
	HOOK_RETIRED = 1 << 2,
};

struct hook {
	char *name;
	char *symbol; /* NULL for a helper, like the next two */
	struct probe *probe;
	const struct spec_field **fields;
	GArray *suppositions; /* these two as in its program; NULL for a helper */
	char *omission;
	bool is_clone;
	bool is_essential;   /* a root, an end or keyed: without it, requests fall apart */
	bool sees_unwinding; /* a helper on longjmp or on catching an exception */
	bool follows_tails;  /* its callers are probed if it leaves by a jump */

	struct binary *binary;    /* NULL once it is retired; for the planning thread only */
	_Atomic uint64_t file_id; /* binary_id() of that */
	uint64_t identity;        /* a process gets no two hooks with the same */
	uint32_t first_site, n_sites, first_op, n_ops;

	_Atomic unsigned out;        /* enum hook_out */
	_Atomic nanos_t attached_at; /* for a helper that was added while tracing */
	bool is_installed;           /* its rules and ops are in the kernel's tables */

	uint64_t kind; /* once retired, it can serve for a hook of this kind in another file */
	nanos_t retired_at;
};

struct probe_site {
	struct hook *_Atomic hook; /* set last: another thread reads it before the rest */
	uint64_t offset, semaphore;
	struct site_rule rule;
};

struct hooks {
	uint32_t capacity; /* of sites, and of ops */
	struct probe_site *sites;
	struct op *ops;
	uint32_t n_sites, n_ops;
	struct probe **probes;
	_Atomic int n_probes;
	_Atomic nanos_t decoded_until; /* set by the draining thread */

	GPtrArray *all;
	GHashTable *retired; /* by kind: a GQueue of hooks, the oldest first */
	pthread_mutex_t lock;
	GHashTable *returns, *moved; /* under the lock */
};

struct hooks *hooks_new(uint32_t capacity);
void hooks_free(struct hooks *hooks);

/* The sites of a function, for these uses of it. Errors are as from plan_function(). */
GArray *hooks_plan(const struct function *function, const GArray *uses, GError **error);

/* `uses` is a GArray of struct use, and `sites` is from hooks_plan(). */
struct hook *hooks_add_probe(struct hooks *hooks, const struct function *function,
			     const GArray *uses, const GArray *sites, bool with_source,
			     GError **error);

/* NULL if the table is full. */
struct hook *hooks_add_helper(struct hooks *hooks, struct binary *binary, const char *name,
			      const struct site *site, enum rule_exit exit);

/* Lets go of a file that no target maps any more. `in_file` is its hooks, which are in no process.
 */
void hooks_retire(struct hooks *hooks, uint64_t file_id, const GPtrArray *in_file, nanos_t now);

/*
 * Whether `rest` is a .part clone of `head`. Callers that inlined the head enter the rest directly;
 * an entry straight after the head's own is the same call, which the head's exits will end.
 */
bool hook_continues(const struct hook *rest, const struct hook *head);

/* The names of functions that some process has moved to where no probe reaches. */
void hooks_note_moved(struct hooks *hooks, const char *name);
bool hooks_is_moved(struct hooks *hooks, const char *name);

enum return_watch {
	RETURN_PROBED,
	RETURN_UNPROBED,
	RETURN_WANTED, /* unprobed, and met for the first time: the caller should ask for a probe */
};

/* Whether we will see a call return that has left `callee` by a jump. `address` lacks its bias. */
enum return_watch hooks_watch_return(struct hooks *hooks, const struct hook *callee,
				     uint64_t address, nanos_t time);
/* `helper` probes the place where a call into that file returns. It may be NULL. */
void hooks_note_return(struct hooks *hooks, uint64_t callee_file, uint64_t address,
		       struct hook *helper);

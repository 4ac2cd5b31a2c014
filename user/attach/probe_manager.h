/*
 * Keeps probes where they belong, and only there, while the targets fork, exec and load libraries.
 * Its thread does whatever may wait for a target or a file; the guard's takes probes out. The
 * draining thread sends it tasks and takes its updates, and never waits for either.
 */
#pragma once

#include "attach/kernel.h"
#include "binary/unwind.h"
#include "plan/resolver.h"

struct probe_manager_options {
	struct kernel *kernel;
	struct hooks *hooks;
	struct chooser *chooser;
	struct resolver *resolver;
	struct binary_cache *binaries;
	struct unwinder *unwinder;
	struct notices *notices;
	const char *cgroup; /* whose newcomers are traced too; or NULL */
	const char *name;   /* the same for a glob of programs' names */
	bool has_probes;
	bool expects_children;
	bool force;
	double max_overhead, duty;

	/* Called once nothing more will be read of a process that has exited. */
	void (*on_exited)(pid_t pid, void *context);
	void *context;
};

enum probe_task_kind {
	TASK_FORKED,   /* `pid`, from `parent`, at `time` */
	TASK_REMAPPED, /* `pid` is new to us, has called exec, or has mapped code */
	TASK_EXITED,
	TASK_RETURN, /* probe where a call into the file `callee` returns in `pid` */
	TASK_WAKE_UP,
};

struct probe_task {
	enum probe_task_kind kind;
	pid_t pid, parent;
	bool is_traced; /* otherwise it is only followed, and gets no probes */
	nanos_t time;
	uint64_t callee, return_address, bias;
};

/* Either a profile has named a process, or a probe has stopped or resumed. */
struct probe_update {
	pid_t pid;                     /* 0 for a probe */
	const struct profile *profile; /* that names its service, as fitted to its build */
	char *instance;
	nanos_t time;
	struct probe_state_event state;
};

void probe_update_free(void *update);

struct probe_manager;

struct probe_manager *probe_manager_new(const struct probe_manager_options *options);

/* Puts in the breakpoints of the first processes, a GArray of struct target. Hits don't count yet.
 */
bool probe_manager_attach(struct probe_manager *manager, const GArray *targets, GError **error);
/* Hits count from now on. The options' parts now belong to the threads. */
void probe_manager_start(struct probe_manager *manager);

void probe_manager_send(struct probe_manager *manager, struct probe_task task);
/* NULL if there is none. */
struct probe_update *probe_manager_take_update(struct probe_manager *manager);

/* Suspending waits, for up to five seconds, until the probes are out and the leases given up. */
void probe_manager_suspend(struct probe_manager *manager, bool is_suspended);

/* Begins to take every probe out. It never waits. */
void probe_manager_stop(struct probe_manager *manager);

/*
 * Waits until they are out, and says how many children were probed late. False if its thread is
 * stuck behind a target: it and the options' parts must then be left as they are.
 */
bool probe_manager_free(struct probe_manager *manager);

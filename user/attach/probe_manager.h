/*
 * The thread that keeps the probes where they belong while the targets fork, exec and load
 * libraries, and that runs the duty cycle. The draining thread sends it errands, and takes news.
 */
#pragma once

#include "attach/attacher.h"
#include "drain/stacks.h"
#include "plan/resolver.h"

struct probe_manager_options {
	struct hooks *hooks;
	struct resolver *resolver;
	struct attacher *attacher;
	struct binary_cache *binaries;
	struct unwinder *unwinder;
	struct stacks *stacks;
	struct notices *notices;
	const char *cgroup; /* whose newcomers are traced too; or NULL */
	bool has_probes;
	bool expects_children;
	double duty;
};

enum probe_task_kind {
	TASK_FORKED,   /* `pid`, from `parent` */
	TASK_REMAPPED, /* `pid` is new to us, has called exec, or has mapped code */
	TASK_EXITED,
	TASK_RETURN, /* probe where a call into `callee` returns in `pid` */
	TASK_PRUNE,
	TASK_DUTY,
	TASK_STOP,
};

struct probe_task {
	enum probe_task_kind kind;
	pid_t pid, parent;
	bool is_traced; /* otherwise it is only followed, and gets no probes */
	const struct binary *callee;
	uint64_t return_address, bias;
	double duty;
};

/* Either a profile has named a process, or the duty cycle has turned. */
struct probe_update {
	pid_t pid; /* 0 for the duty cycle */
	const char *service;
	char *instance;
	nanos_t time;
	bool is_probing;
};

void probe_update_free(void *news);

struct probe_manager;

struct probe_manager *probe_manager_new(const struct probe_manager_options *options);
void probe_manager_free(struct probe_manager *manager);

/* For each target, before probe_manager_start(), which hands the options' parts to the thread. */
bool probe_manager_attach(struct probe_manager *manager, const struct target *target,
			  GError **error);
void probe_manager_start(struct probe_manager *manager);

void probe_manager_send(struct probe_manager *manager, struct probe_task errand);

/* NULL if there is none. */
struct probe_update *probe_manager_take_update(struct probe_manager *manager);

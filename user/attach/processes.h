/*
 * What each traced process has mapped, and so which hooks it should have, as processes fork, exec,
 * load libraries and exit. It lets go of a file once none maps it. For the probe manager's thread.
 */
#pragma once

#include "attach/leases.h"
#include "binary/unwind.h"
#include "plan/resolver.h"

struct processes_options {
	struct hooks *hooks;
	struct chooser *chooser;
	struct resolver *resolver;
	struct binary_cache *binaries;
	struct unwinder *unwinder;
	struct notices *notices;
	bool is_light;
	bool has_probes;
	bool force; /* probe a program that may be about to copy its code */

	struct link_table *links;
	struct inherited *inherited;
	struct leases *leases;
	struct stuck_finder *stuck;
	/* A profile names the process. Takes `instance`, which may be NULL. */
	void (*on_label)(pid_t pid, const struct profile *profile, char *instance, void *context);
	void *context;
};

struct processes;

struct processes *processes_new(const struct processes_options *options);
void processes_free(struct processes *processes);

/* Gives the link table the hooks for a process with these modules. */
bool processes_add(struct processes *processes, pid_t pid, GArray *modules, GError **error);

bool processes_has(const struct processes *processes, pid_t pid);

void processes_fork(struct processes *processes, pid_t parent, pid_t child, nanos_t forked_at);
/* It is only noted, for processes_run(). One that is not traced gets no probes. */
void processes_note_remapped(struct processes *processes, pid_t pid, bool is_traced);
void processes_remove(struct processes *processes, pid_t pid);
/* For when exits may have gone unreported. */
void processes_remove_exited(struct processes *processes);

/* Probes the place where a call into that file returns, which `pid` has shown us. */
void processes_probe_return(struct processes *processes, pid_t pid, uint64_t callee_file,
			    uint64_t callee_bias, uint64_t return_address);

/* Does what is due, and returns when more will be. */
nanos_t processes_run(struct processes *processes);

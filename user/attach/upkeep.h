/* Knows what each process maps, and keeps its probes in step. It belongs to the follower. */
#pragma once

#include "attach/probe_manager.h"

struct upkeep;

/* Borrows the options. It pushes a `struct probe_update` for each process that a profile names. */
struct upkeep *upkeep_new(const struct probe_manager_options *options, GAsyncQueue *news);
void upkeep_free(struct upkeep *upkeep);

bool upkeep_attach(struct upkeep *upkeep, pid_t pid, GArray *modules, GError **error);

/* One for each errand about a process. A remapping is only noted, for upkeep_run(). */
void upkeep_inherit(struct upkeep *upkeep, pid_t parent, pid_t child);
void upkeep_note_remapped(struct upkeep *upkeep, pid_t pid, bool is_traced);
void upkeep_forget(struct upkeep *upkeep, pid_t pid);
void upkeep_probe_return(struct upkeep *upkeep, const struct probe_task *errand);

/* Does what is due, and returns when more will be. */
nanos_t upkeep_run(struct upkeep *upkeep);

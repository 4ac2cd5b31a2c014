/*
 * The table by which the kernel side knows the breakpoints that a forked child has from its parent
 * (bpf/inherited.bpf.h). It is kept by memory layout, which a family shares until one calls exec.
 * For one thread.
 */
#pragma once

#include "attach/kernel.h"
#include "binary/modules.h"
#include "plan/hooks.h"
#include "proc/procfs.h"

struct inherited;
struct inherited_layout;

struct inherited *inherited_new(struct kernel *kernel, const struct hooks *hooks);
void inherited_free(struct inherited *inherited);

/* Every hit on the host then costs a little more, so it waits until a fork is likely. */
void inherited_enable(struct inherited *inherited);

/* These count references. */
struct inherited_layout *inherited_layout(struct inherited *inherited,
					  const struct process_layout *found);
struct inherited_layout *inherited_layout_ref(struct inherited_layout *layout);
void inherited_layout_unref(struct inherited *inherited, struct inherited_layout *layout);

/* Enters the sites of those hooks whose files are among the modules. */
void inherited_add(struct inherited *inherited, struct inherited_layout *layout,
		   const GPtrArray *hooks, const GArray *modules);
void inherited_remove_file(struct inherited *inherited, uint64_t file_id);

/* Whether a child that was forked then, with this hook's breakpoints, has its hits seen. */
bool inherited_covers(const struct inherited *inherited, const struct inherited_layout *layout,
		      const struct hook *hook, nanos_t forked_at);

/*
 * Processes that are stuck with their memory map locked, as on a frozen file system.
 *
 * To put a breakpoint in or take one out, the kernel locks the map of every process that has the
 * file mapped, and holds up every fork on the host until it is done. Behind a stuck process that
 * would be for good. So we look for one first, in a way that can't wait for it.
 */
#pragma once

#include "attach/kernel.h"
#include "binary/binary.h"

struct stuck_finder;

/* With `force`, it never finds any. */
struct stuck_finder *stuck_finder_new(struct kernel *kernel, bool force);
void stuck_finder_free(struct stuck_finder *finder);

/* A GArray of struct locked_task, nearly always empty. If not, it took 40 ms. For any thread. */
GArray *stuck_find(struct stuck_finder *finder);

/* What tells who may have a file mapped. The map of a stuck process can't be read. */
struct file_reach {
	uint64_t inode;
	bool is_library;
};

struct file_reach stuck_reach_of(const struct binary *binary);

/* A task among `stuck` that may have this file mapped, or NULL. */
const struct locked_task *stuck_blocker(const GArray *stuck, struct file_reach file);

/*
 * Starts a process that keeps copies of these descriptors of links until none of `stuck` is stuck
 * any longer. Ours can then be closed, or we be killed, and the kernel has nothing to take out yet.
 */
void stuck_keep_links(struct stuck_finder *finder, const GArray *stuck, GArray *fds);
/* Whether this process ever has, so that links of its own may outlive it. */
bool stuck_has_kept_links(void);

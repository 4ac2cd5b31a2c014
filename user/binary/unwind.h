/*
 * Turns copied stacks into named frames, without frame pointers. It has binaries of its own, which
 * it keeps open until their processes are forgotten, so it works just after a process has exited.
 *
 * unwinder_watch(), _inherit(), _forget() and _sweep() may be called from any thread, and never
 * wait for an unwind. The rest belongs to one thread.
 */
#pragma once

#include <sys/types.h>

#include "event/event.h"

typedef struct unwinder Unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unwinder, unwinder_free)

/*
 * Notes what the process has mapped now: call at attach, and after an exec. It takes about a
 * millisecond. An unwind does it by itself for a new process or library, if it still can.
 */
void unwinder_watch(struct unwinder *unwinder, pid_t pid);

/* After a fork: the child has its parent's mappings. Reads no file. */
void unwinder_inherit(struct unwinder *unwinder, pid_t parent, pid_t child);

/* Call once no stack of this process is left to unwind. */
void unwinder_forget(struct unwinder *unwinder, pid_t pid);

/* Closes the files that no process maps any more. */
void unwinder_sweep(struct unwinder *unwinder);

/* Starts reading the kernel's symbols, so that the first stack doesn't wait a tenth of a second. */
void unwinder_prepare(struct unwinder *unwinder);

struct stack_copy {
	pid_t pid;
	uint64_t ip, sp, bp;
	const void *bytes; /* from `sp` upwards */
	size_t size;
};

/* Each fills `frames`, innermost first, and returns how many. It stops where it would be guessing.
 */
size_t unwind_user(struct unwinder *unwinder, const struct stack_copy *stack, struct frame *frames,
		   size_t max_frames);
size_t unwind_kernel(struct unwinder *unwinder, const uint64_t *addresses, size_t n_addresses,
		     struct frame *frames, size_t max_frames);

/* A reference to the process's modules, whose binaries belong to the unwinding thread; or NULL. */
GArray *unwinder_modules(struct unwinder *unwinder, pid_t pid);

/* Frames hold references to their names, which so outlive the files and the unwinder. */
void unwind_release_frames(struct frame *frames, size_t n_frames);

/* The thread that turns stack records into named frames. */
#pragma once

#include "attach/kernel.h"
#include "binary/unwind.h"

/* Shared by whoever waits for it and the thread; released with stack_job_unref(). */
struct stack_job {
	int done;         /* atomic; the frames are valid once it is set */
	int is_abandoned; /* atomic; nobody waits for it any longer */
	uint32_t n_frames;
	struct frame *frames;
	struct stack_record *record;
};

struct stack_job *stack_job_new(const struct stack_record *record);
void stack_job_unref(void *job);

struct stacks;

struct stacks *stacks_new(struct kernel *kernel, struct unwinder *unwinder);
void stacks_free(struct stacks *stacks);

/* False if too many are waiting already. */
bool stacks_resolve(struct stacks *stacks, struct stack_job *job);

/* Drops what is known of a process, after its stacks that are still queued. For any thread. */
void stacks_forget(struct stacks *stacks, pid_t pid);

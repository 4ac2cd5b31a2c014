/* The jobs that read a target: unwinding a stack, copying a lock, and looking a process up. */
#pragma once

#include "bpf/events.h"
#include "drain/workers.h"

/* What they need of the kernel side. Called on workers' threads. */
struct kernel_calls {
	/* Whether the thread in that slot is still in the wait that began at `start`. */
	bool (*is_still_waiting)(void *context, uint32_t slot, nanos_t start);
	void (*put_lock_copy)(void *context, uint32_t slot, const struct lock_copy *copy);
	void *context;
};

struct stack_job {
	struct job job;
	struct kernel_calls kernel;
	struct stack_record *record; /* the worker's, once it is submitted */
	uint32_t n_frames;
	struct frame *frames;
};

struct stack_job *stack_job_new(const struct stack_record *record,
				const struct kernel_calls *kernel);

/* Its result goes to the kernel side. */
struct job *lock_job_new(const struct lock_record *record, pid_t pid,
			 const struct kernel_calls *kernel);

struct process_job {
	struct job job;
	char *executable, *container_id; /* each may be NULL */
};

/* `earlier` is the look-up from before an exec, in case the process is gone by now; or NULL. */
struct process_job *process_job_new(pid_t pid, const struct process_job *earlier);

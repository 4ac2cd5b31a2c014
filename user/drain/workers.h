/*
 * Threads for what the draining thread must never do: read a target's memory, its files, or its
 * entries in /proc. Any of those can wait for as long as the target is stuck.
 *
 * One worker runs all the jobs, in order. If a job leaves it blocked, that job is given up and a
 * stand-in takes the rest. Until the worker is back, no job may touch that process.
 */
#pragma once

#include "base/notices.h"
#include "binary/unwind.h"

#define WORKER_MAX_JOBS 1024
#define WORKER_MAX_THREADS 8 /* the last touches no process, and so can't get stuck */
#define WORKER_PATIENCE (500 * MILLISECOND)

/* The first member of a larger structure, which its owner and the worker share. */
struct job {
	pid_t pid; /* the process that it would touch; or 0 */
	/* `unwinder` is the worker's own, or NULL in a pool that has none. */
	void (*run)(struct job *job, struct unwinder *unwinder);
	void (*clear)(struct job *job); /* or NULL */

	bool may_touch;            /* for `run` to obey */
	_Atomic bool is_done;      /* its results may be read */
	_Atomic bool is_abandoned; /* they may never come, and it need not be run */
	_Atomic unsigned references;
};

/* `size` bytes that start with a copy of `head`, and are otherwise zero. */
void *job_new(size_t size, const struct job *head);
void *job_ref(void *job);
void job_unref(void *job);

/* The first worker borrows `unwinder`, which may be NULL. A stand-in makes its own. */
struct workers *workers_new(const char *thread_name, struct unwinder *unwinder,
			    struct notices *notices);

/* False if a worker is still stuck: the unwinder, and all that jobs use, must then stay. */
bool workers_free(struct workers *workers);

/* These three belong to one thread, and never wait. */

/* Takes a reference of its own. False, and the job is abandoned, if too many are waiting. */
bool workers_submit(struct workers *workers, struct job *job);
/* Call often: it notices workers that have got stuck or come back. */
void workers_review(struct workers *workers, nanos_t now);
/* Has the stand-ins' unwinders forget a process. The probe manager updates the first one. */
void workers_note_remapped(struct workers *workers, pid_t pid);

/* Has the first unwinder forget a process, after the jobs that wait. For any thread. */
void workers_forget(struct workers *workers, pid_t pid);

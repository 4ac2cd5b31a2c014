/* The processes and threads that a light capture's stream has defined. */
#pragma once

#include "base/table.h"
#include "event/event.h"

struct watched_process {
	uint32_t pid;
	unsigned n_threads;
	char *label;         /* "osd.3", or else its name */
	struct table series; /* its struct latency_series, by the address of a request's name */
	nanos_t timed_since; /* every request that it has begun since then is timed; or NEVER */
};

struct watched_thread {
	struct watched_process *process;
	uint64_t call_key;   /* of the request that is its outermost call; or 0 */
	uint64_t call_frame; /* of that call */
};

/* All zero is empty. */
struct watched_tasks {
	struct table processes, threads;
	uint64_t n_starts; /* of processes whose parent is not among them */
};

/* Takes the events that define and end them. */
void watched_add_event(struct watched_tasks *tasks, const struct event *event);
/* Hits have been missed, so no process is timed until its next request. */
void watched_untime(struct watched_tasks *tasks);
/* A GArray of every process's id, which begins with `first` if that is one. */
GArray *watched_pids(const struct watched_tasks *tasks, uint32_t first);
void watched_clear(struct watched_tasks *tasks);

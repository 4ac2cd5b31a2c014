/* The BPF object: what this kernel offers it, loading it, and its hooks other than uprobes. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "bpf/events.h"
#include "event/thread_sample.h"

/* Each is found by looking for it or trying it, never from the kernel's version. */
struct kernel_features {
	bool uprobe_multi; /* with a process filter that covers every thread */
	bool socket_events;
	bool disk_events, dirtying_events;
	bool reclaim_events, file_fault_events;
	bool sched_exit;
	bool inherited_hits;          /* in a child that has no link yet: see bpf/inherited.bpf.h */
	bool user_reads_can_deadlock; /* the exception: see kernel_version.h */
	int64_t preempt_count_offset; /* 0 if interrupts can't be told from the tasks they hit */
};

/* Fails, with the remedy, where nothing can be traced: no rights, no BTF, too old a kernel. */
bool kernel_detect(struct kernel_features *features, GError **error);

struct kernel_options {
	struct kernel_features features;
	size_t ring_bytes;
	uint32_t max_sites;   /* and as many ops; 0 for no uprobes */
	uint32_t max_threads; /* 0 is K_MAX_THREADS */
	bool is_light;    /* no hooks but those that follow tasks; kernel_sample_threads() works */
	bool is_deferred; /* the hooks wait for kernel_hook() */
	bool sockets;
	bool requests_are_calls; /* so waits outside any call rarely deserve a stack */
};

struct kernel {
	struct kernel_options options;
	int ring_fd, guard_ring_fd, uprobe_fd, inherited_sites_fd, locked_tasks_fd;
	bool samples_cpu;
	/* These are the BPF programs' own memory. */
	struct bpf_counters *counters;
	struct site_rule *rules;
	struct op *ops;
	struct thread_sample *samples;
	uint8_t *gates;
	bool *probing, *has_only_roots;
	bool *may_wake_reader; /* the next urgent record wakes ring_await(), and clears this */

	struct waitspan_bpf *object;
	GPtrArray *clocks; /* of struct bpf_link */
};

/* Nothing is traced until kernel_want() and a scan. */
struct kernel *kernel_load(const struct kernel_options *options, GError **error);
void kernel_unload(struct kernel *kernel);

/* Attaches the hooks, if the options deferred that. */
bool kernel_hook(struct kernel *kernel, GError **error);

/* Of one that is deferred: undoes all that a forked child, which has exited, did with it. */
bool kernel_reset(struct kernel *kernel);

/* Brings `samples` up to date, and returns how many there are. */
size_t kernel_sample_threads(struct kernel *kernel);

/* False if this kernel can't. */
bool kernel_watch_inherited_hits(struct kernel *kernel);

/* Has the next scan start tracing this process. For any thread. */
void kernel_want(struct kernel *kernel, pid_t pid);

/* Visits every task, and reports the open waits. Returns how many are traced, or -1. */
int64_t kernel_scan_tasks(struct kernel *kernel);

/* The two of drain's `struct kernel_calls`. For any thread. */
bool kernel_still_waiting(void *kernel, uint32_t slot, nanos_t start);
void kernel_put_lock_copy(void *kernel, uint32_t slot, const struct lock_copy *copy);

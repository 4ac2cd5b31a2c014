/*
 * What one thread was at when it was looked at, which takes no hook on the scheduler. The BPF
 * programs share this file, so it includes nothing.
 */
#pragma once

enum sampled_state {
	SAMPLED_RUNNING, /* or waiting for a CPU */
	SAMPLED_SLEEPING,
	SAMPLED_UNINTERRUPTIBLE,
	SAMPLED_STOPPED,
};

struct thread_sample {
	unsigned tid, pid; /* `tid` is 0 where there is no thread */
	/*
	 * Stands for the place where it waits: its name, its system call, and the depth of its
	 * stack. The threads of a pool share their sites. For one that runs, the name alone counts.
	 */
	unsigned long long site;
	unsigned switches; /* how often it has blocked */
	unsigned io_calls; /* its reads and writes, where the kernel counts them */
	unsigned state;
};

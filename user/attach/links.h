/* Uprobes in the kernel: one uprobe_multi link for many sites, or else a classic probe for each. */
#pragma once

#include "attach/stuck.h"

/* BPF_TRACE_UPROBE_MULTI, which libbpf 1.1 and the headers of Linux 6.1 don't know. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)
/* In one process. Each takes the kernel about a tenth of a second to remove, one after another. */
#define MAX_CLASSIC_SITES 100

struct link_request {
	const struct binary *binary;
	pid_t pid; /* never 0, which to the kernel means every process */
	unsigned n_sites;
	const uint64_t *offsets, *semaphores, *cookies;
};

/* `program` is any uprobe program loaded with ATTACH_UPROBE_MULTI. */
bool uprobe_multi_works(int program);

/* The descriptors that keep the probes in place. Whoever closes them frees it with g_free(). */
struct link {
	uint64_t file_id;
	struct file_reach reach;
	unsigned n_fds;
	int fds[];
};

/* NULL, with errno set, on failure. */
struct link *link_open(const struct kernel *kernel, const struct link_request *request);
const char *link_remedy(int cause);

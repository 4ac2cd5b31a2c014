/* Uprobes in the kernel: one uprobe_multi link for many sites, or else a classic probe for each. */
#pragma once

#include "attach/kernel.h"

/* BPF_TRACE_UPROBE_MULTI, which libbpf 1.1 and the headers of Linux 6.1 don't know. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)
#define EVERY_PROCESS 0

struct link_request {
	const char *path;
	pid_t pid; /* or EVERY_PROCESS */
	unsigned n_sites;
	const uint64_t *offsets, *semaphores, *cookies;
};

/* `program` is any uprobe program loaded with ATTACH_UPROBE_MULTI. */
bool uprobe_multi_works(int program);

/* A GArray of the descriptors that keep the probes in place; or NULL, with errno set. */
GArray *link_open(const struct kernel *kernel, const struct link_request *request);
const char *link_remedy(int cause);

/* The kernel takes a tenth of a second to close one, so many are closed at once, on other threads.
 */
struct link_closer;

struct link_closer *link_closer_new(void);
void link_close(struct link_closer *closer, GArray *link);
/* Waits for all of them. */
void link_closer_free(struct link_closer *closer);

#include "attach/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_ENOTSUPP 524 /* meant to stay inside the kernel, so libc has no name for it */
#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"
#define SEMAPHORE_SHIFT 32 /* in a classic probe's config */

/* The part of union bpf_attr for this kind of link. The kernel wants the padding zeroed. */
struct multi_attributes {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, flags, pid, padding;
};

static int open_multi(int program, const char *path, const struct link_request *request)
{
	struct multi_attributes attributes = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)request->offsets,
		.semaphores = (uintptr_t)request->semaphores,
		.cookies = (uintptr_t)request->cookies,
		.count = request->n_sites,
		.pid = request->pid,
	};

	return syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/*
 * A kernel that has such links gets as far as objecting that "/" is no file. At first their filter
 * matched one thread rather than a process; the fix for that also began to refuse a negative id.
 */
bool uprobe_multi_works(int program)
{
	struct link_request request = { .n_sites = 1, .offsets = &(uint64_t){ 0 } };

	if (open_multi(program, "/", &request) >= 0 || errno != EBADF)
		return false;
	request.pid = -1;
	return open_multi(program, "/", &request) < 0 && errno == EINVAL;
}

static int open_classic(int program, const struct link_request *request, unsigned site)
{
	g_autofree char *type = NULL;

	if (!g_file_get_contents(UPROBE_PMU_TYPE, &type, NULL, NULL)) {
		errno = ENOSYS;
		return -1;
	}

	struct perf_event_attr probe = {
		.type = strtoul(type, NULL, 10),
		.size = sizeof(probe),
		.config = request->semaphores[site] << SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)binary_attach_path(request->binary),
		.probe_offset = request->offsets[site],
	};
	int event =
		syscall(SYS_perf_event_open, &probe, request->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		return -1;

	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[site]);
	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);

	close(event); /* the link holds it */
	if (link < 0)
		errno = -link;
	return link;
}

struct link *link_open(const struct kernel *kernel, const struct link_request *request)
{
	bool is_multi = kernel->options.features.uprobe_multi;
	unsigned n_fds = is_multi ? 1 : request->n_sites;
	g_autofree struct link *link = g_malloc(sizeof(*link) + n_fds * sizeof(int));

	g_assert(request->pid > 0);
	*link = (struct link){ binary_id(request->binary), stuck_reach_of(request->binary), 0 };
	while (link->n_fds < n_fds) {
		int fd = is_multi ? open_multi(kernel->uprobe_fd,
					       binary_attach_path(request->binary), request)
				  : open_classic(kernel->uprobe_fd, request, link->n_fds);
		int cause = errno;

		if (fd < 0) {
			while (link->n_fds)
				close(link->fds[--link->n_fds]);
			errno = cause;
			return NULL;
		}
		link->fds[link->n_fds++] = fd;
	}
	return g_steal_pointer(&link);
}

const char *link_remedy(int cause)
{
	if (cause == EMFILE)
		return "raise the limit on open files (ulimit -n), or trace fewer processes";
	if (cause == EPERM || cause == EACCES)
		return "run with sudo: on this kernel uprobes need CAP_SYS_ADMIN";
	if (cause == ENOMEM)
		return "free some memory, or raise the limit of this process's cgroup";
	if (cause == KERNEL_ENOTSUPP || cause == ENOEXEC)
		return "the kernel can't step one of its instructions: probe a caller instead";
	if (cause == EIO)
		return "its file system takes no probes: run a copy from another";
	if (cause == EINVAL || cause == E2BIG)
		return "another tracer may have a probe there that conflicts: end it first";
	return "the kernel needs CONFIG_UPROBE_EVENTS";
}

#include "attach/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOSING_THREADS 64
#define KERNEL_ENOTSUPP 524 /* meant to stay inside the kernel, so libc has no name for it */
#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"
#define SEMAPHORE_SHIFT 32 /* in a classic probe's config */

/* The part of union bpf_attr for this kind of link. The kernel wants the padding zeroed. */
struct multi_attributes {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, flags, pid, padding;
};

static int open_multi(int program, const struct link_request *request)
{
	struct multi_attributes attributes = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)request->path,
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
	struct link_request request = { .path = "/", .n_sites = 1, .offsets = &(uint64_t){ 0 } };

	if (open_multi(program, &request) >= 0 || errno != EBADF)
		return false;
	request.pid = -1;
	return open_multi(program, &request) < 0 && errno == EINVAL;
}

static bool keep(GArray *link, int fd)
{
	if (fd >= 0)
		g_array_append_val(link, fd);
	return fd >= 0;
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
		.uprobe_path = (uintptr_t)request->path,
		.probe_offset = request->offsets[site],
	};
	bool everywhere = request->pid == EVERY_PROCESS;
	/* A system-wide event needs a CPU, though the program then runs on all of them. */
	int event = syscall(SYS_perf_event_open, &probe, everywhere ? -1 : request->pid,
			    everywhere ? 0 : -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		return -1;

	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[site]);
	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);

	close(event); /* the link holds it */
	if (link < 0)
		errno = -link;
	return link;
}

GArray *link_open(const struct kernel *kernel, const struct link_request *request)
{
	g_autoptr(GArray) link = g_array_new(false, false, sizeof(int));
	bool opened = true;

	if (kernel->options.features.uprobe_multi)
		opened = keep(link, open_multi(kernel->uprobe_fd, request));
	else
		for (unsigned i = 0; opened && i < request->n_sites; i++)
			opened = keep(link, open_classic(kernel->uprobe_fd, request, i));
	if (opened)
		return g_steal_pointer(&link);

	int cause = errno;

	array_each(int, fd, link)
		close(*fd);
	errno = cause;
	return NULL;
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

static void close_one(void *fd, void *unused G_GNUC_UNUSED)
{
	close(GPOINTER_TO_INT(fd) - 1);
}

struct link_closer *link_closer_new(void)
{
	return (struct link_closer *)g_thread_pool_new(close_one, NULL, CLOSING_THREADS, false,
						       NULL);
}

void link_close(struct link_closer *closer, GArray *link)
{
	array_each(int, fd, link)
		g_thread_pool_push((GThreadPool *)closer, GINT_TO_POINTER(*fd + 1), NULL);
	g_array_unref(link);
}

void link_closer_free(struct link_closer *closer)
{
	g_thread_pool_free((GThreadPool *)closer, false, true);
}

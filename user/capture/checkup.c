#include "capture/checkup.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "attach/kernel_version.h"
#include "attach/links.h"
#include "binary/modules.h"
#include "proc/procfs.h"

#define INITIAL_PID_NAMESPACE "pid:[4026531836]"

void add_finding(GArray *findings, enum finding_grade grade, const char *subject,
		 const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	struct finding finding = { grade, subject, g_strdup_vprintf(format, arguments) };

	va_end(arguments);
	g_array_append_val(findings, finding);
}

static void grade(GArray *findings, const char *subject, bool is_good, const char *if_good,
		  const char *otherwise)
{
	add_finding(findings, is_good ? FINDING_GOOD : FINDING_LIMITED, subject, "%s",
		    is_good ? if_good : otherwise);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* The first function is enough: either all addresses are hidden, or none. */
static bool sees_kernel_symbols(void)
{
	g_autoptr(GIOChannel) file = g_io_channel_new_file("/proc/kallsyms", "r", NULL);

	for (char *line;
	     file && g_io_channel_read_line(file, &line, NULL, NULL, NULL) == G_IO_STATUS_NORMAL;) {
		g_autofree char *owned = line;
		char *type;
		bool has_address = strtoull(owned, &type, 16);

		if (g_str_has_prefix(type, " T "))
			return has_address;
	}
	return false;
}

static void check_rights(GArray *findings)
{
	g_autofree char *namespace = g_file_read_link("/proc/self/ns/pid", NULL);
	g_autoptr(GError) error = NULL;

	if (!procfs_check(&error))
		add_finding(findings, FINDING_FATAL, "processes", "%s", error->message);
	else
		grade(findings, "processes", !g_strcmp0(namespace, INITIAL_PID_NAMESPACE),
		      "all of the host's are visible",
		      "only those of this PID namespace can be traced\n"
		      "for the others, share the host's: docker run --pid=host");
	grade(findings, "other users",
	      has_capability(CAP_SYS_PTRACE) &&
		      (has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE)),
	      "their processes can be read",
	      "only your own processes can be traced\n"
	      "for the others, run with sudo, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	grade(findings, "kernel stacks", sees_kernel_symbols(), "their functions are named",
	      "/proc/kallsyms hides its addresses, so kernel frames have no names\n"
	      "run with sudo, or with CAP_SYSLOG; kernel.kptr_restrict must be below 2");
}

/* Probes our own entry point, which will never run again. Returns 0 or an errno value. */
static int try_uprobe(const struct kernel *kernel, const struct binary *program)
{
	uint64_t offset = 0, zero = 0;

	binary_code_offset(program, binary_entry_point(program), &offset);

	struct link_request request = { program, getpid(), 1, &offset, &zero, &zero };
	g_autofree struct link *link = link_open(kernel, &request);

	if (!link)
		return errno;
	close(link->fds[0]);
	return 0;
}

static void check_probes(GArray *findings, const struct kernel *kernel)
{
	g_autoptr(BinaryCache) cache = binary_cache_new();
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) modules = modules_of_process(cache, getpid(), &error);

	if (!modules) {
		add_finding(findings, FINDING_FATAL, "probes", "%s", error->message);
		return;
	}

	int cause = try_uprobe(kernel, g_array_index(modules, struct module, 0).binary);

	if (cause)
		add_finding(findings, FINDING_LIMITED, "probes",
			    "no function can be probed, though waits are seen: %s\n%s",
			    g_strerror(cause), link_remedy(cause));
	else
		grade(findings, "probes", kernel->options.features.uprobe_multi,
		      "uprobe_multi: thousands attach and detach at once",
		      "classic: each site takes about 0.1 s to detach, so over " G_STRINGIFY(
			      MAX_CLASSIC_SITES) " need --force");
}

static void check_features(GArray *findings, const struct kernel *kernel)
{
	const struct kernel_features *features = &kernel->options.features;

	grade(findings, "wakers", features->preempt_count_offset,
	      "tasks are told from the interrupts that hit them",
	      "none is named, so a path ends at its first wait\n"
	      "the kernel needs CONFIG_FAIR_GROUP_SCHED, and per-CPU variables in its BTF");
	grade(findings, "forks", features->inherited_hits,
	      "a child's calls are seen from its start",
	      "a child misses the calls of its first milliseconds, until its probes are in");
	grade(findings, "sockets", features->socket_events, "requests are followed over them",
	      "no tracepoints: a request is followed over a socket only by keys and wake-ups");
	grade(findings, "disks", features->disk_events && features->dirtying_events,
	      "reasons: device, neighbour, own_load, journal, dirty_pages, io_limit",
	      "no block or writeback tracepoints: no device, neighbour, own_load or io_limit");
	grade(findings, "memory", features->reclaim_events && features->file_fault_events,
	      "reasons: reclaim, thrashing, major_fault with its file, fork, unmap",
	      features->reclaim_events
		      ? "reasons: reclaim, thrashing, fork, unmap; major_fault, with its file only "
			"if that thread began the read"
		      : "no memory cgroups: no thrashing, and reclaim only from stacks");
	grade(findings, "network", features->socket_events,
	      "reasons: retransmit, receive_window, nagle, connect",
	      "reasons: connect; retransmit and receive_window only if they last a second; no "
	      "nagle");
	grade(findings, "wait stacks", features->sched_exit, "taken for each long wait",
	      "user frames only for threads that have lately had another long wait");
	grade(findings, "user stacks", !features->user_reads_can_deadlock, "copied and unwound",
	      "not copied, since that could deadlock this kernel: most have one "
	      "frame\n" KERNEL_VERSION_REMEDY);
	grade(findings, "CPU stacks", kernel->samples_cpu, "sampled 99 times a second",
	      "perf_event_open is refused, so time on a CPU names no function");
}

static void check_kernel(GArray *findings)
{
	struct kernel_options options = { .ring_bytes = K_PAGE_SIZE,
					  .max_sites = 1,
					  .sockets = true };
	g_autoptr(GError) error = NULL;
	struct kernel *kernel =
		kernel_detect(&options.features, &error) ? kernel_load(&options, &error) : NULL;
	struct utsname system;

	uname(&system);
	if (!kernel) {
		add_finding(findings, FINDING_FATAL, "kernel", "Linux %s: %s", system.release,
			    error->message);
		return;
	}
	add_finding(findings, FINDING_GOOD, "kernel", "Linux %s loads the BPF programs",
		    system.release);
	check_probes(findings, kernel);
	check_features(findings, kernel);
	kernel_unload(kernel);
}

static void clear_finding(void *finding)
{
	g_free(((struct finding *)finding)->text);
}

GArray *checkup(void)
{
	GArray *findings = g_array_new(false, false, sizeof(struct finding));

	g_array_set_clear_func(findings, clear_finding);
	check_kernel(findings);
	check_rights(findings);
	return findings;
}

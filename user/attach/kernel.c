#include "attach/kernel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/links.h"
#include "waitspan.skel.h"

#define SAMPLES_PER_SECOND 99
/* Long enough for the next scan, and too short for the id to go to another process. */
#define WANTED_FOR (3 * SECOND)
#define COMPLAINT_BYTES 1500

/* libbpf's callback has no context. */
static GString *complaints;

static int collect_complaint(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_WARN)
		g_string_append_vprintf(complaints, format, arguments);
	return 0;
}

/* The coarse clock moves once a jiffy. */
static nanos_t jiffy_length(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return resolution.tv_nsec;
}

static void size_tables(struct waitspan_bpf *object, const struct kernel_options *options)
{
	uint32_t max_threads = options->max_threads ?: K_MAX_THREADS;

	object->rodata->max_threads = max_threads;
	bpf_map__set_max_entries(object->maps.threads, max_threads);
	bpf_map__set_max_entries(object->maps.slots, max_threads);
	bpf_map__set_max_entries(object->maps.free_slots, max_threads);
	bpf_map__set_max_entries(object->maps.wanted, max_threads / 2);
	bpf_map__set_max_entries(object->maps.samples, options->is_light ? max_threads : 1);
}

static bool is_light_program(const struct waitspan_bpf *object, const struct bpf_program *program)
{
	return program == object->progs.on_new_task || program == object->progs.on_exec ||
	       program == object->progs.on_rename || program == object->progs.on_task_exit ||
	       program == object->progs.on_hit || program == object->progs.on_inherited_hit ||
	       program == object->progs.scan_tasks || program == object->progs.list_locked_tasks ||
	       program == object->progs.sample_threads;
}

static void choose_weight(struct waitspan_bpf *object, bool is_light)
{
	struct bpf_program *program;

	object->rodata->is_light = is_light;
	bpf_program__set_autoload(object->progs.on_task_exit, is_light);
	bpf_program__set_autoload(object->progs.sample_threads, is_light);
	bpf_object__for_each_program(program, object->obj) if (is_light &&
							       !is_light_program(object, program))
		bpf_program__set_autoload(program, false);
}

static void configure(struct waitspan_bpf *object, const struct kernel_options *options)
{
	const struct kernel_features *features = &options->features;
	bool sockets = options->sockets && features->socket_events;

	object->rodata->preempt_count_offset = features->preempt_count_offset;
	object->rodata->has_sched_exit = features->sched_exit;
	object->rodata->has_file_faults = features->file_fault_events;
	object->rodata->user_reads_can_deadlock = features->user_reads_can_deadlock;
	object->rodata->trace_sockets = sockets;
	object->rodata->has_data_ready = features->socket_events;
	object->rodata->jiffy_ns = jiffy_length();
	object->rodata->requests_are_calls = options->requests_are_calls;
	object->rodata->address_salt = (uint64_t)g_random_int() << 32 | g_random_int();

	bpf_map__set_max_entries(object->maps.ring, options->ring_bytes);
	bpf_map__set_max_entries(object->maps.rules, MAX(options->max_sites, 1));
	bpf_map__set_max_entries(object->maps.ops, MAX(options->max_sites, 1));

	bpf_program__set_autoload(object->progs.on_switched, features->sched_exit);
	bpf_program__set_autoload(object->progs.on_data_ready, features->socket_events);
	bpf_program__set_autoload(object->progs.on_send, sockets);
	bpf_program__set_autoload(object->progs.on_receive, sockets);
	bpf_program__set_autoload(object->progs.on_disk_completion, features->disk_events);
	bpf_program__set_autoload(object->progs.on_disk_submission, features->disk_events);
	bpf_program__set_autoload(object->progs.on_disk_request, features->disk_events);
	bpf_program__set_autoload(object->progs.on_dirtying, features->dirtying_events);
	bpf_program__set_autoload(object->progs.on_reclaim, features->reclaim_events);
	bpf_program__set_autoload(object->progs.on_reclaim_done, features->reclaim_events);
	bpf_program__set_autoload(object->progs.on_page_cached, features->reclaim_events);
	bpf_program__set_autoload(object->progs.on_file_fault, features->file_fault_events);
	bpf_program__set_autoload(object->progs.on_hit, options->max_sites > 0);
	bpf_program__set_autoload(object->progs.on_inherited_hit,
				  options->max_sites && features->inherited_hits);
	bpf_program__set_autoattach(object->progs.on_inherited_hit, false);
	bpf_map__set_max_entries(object->maps.inherited_sites, MAX(options->max_sites, 1));
	if (features->uprobe_multi)
		bpf_program__set_expected_attach_type(object->progs.on_hit, ATTACH_UPROBE_MULTI);
	size_tables(object, options);
	choose_weight(object, options->is_light);
}

static size_t array_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *map_array(const struct bpf_map *map)
{
	void *memory = mmap(NULL, array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* A CPU that is offline refuses, and so may a sandbox; stacks of long runs are all that is lost. */
static void start_clock(struct kernel *kernel, int cpu)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(clock),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = SECOND / SAMPLES_PER_SECOND,
		.exclude_idle = 1,
	};
	int fd = syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return;

	struct bpf_link *link =
		bpf_program__attach_perf_event(kernel->object->progs.on_cpu_clock, fd);

	if (link)
		g_ptr_array_add(kernel->clocks, link);
	else
		close(fd);
}

static bool hook(struct kernel *kernel)
{
	struct waitspan_bpf *object = kernel->object;

	if (waitspan_bpf__attach(object))
		return false;
	object->data->hooked_at = clock_now();
	kernel->locked_tasks_fd = bpf_link__fd(object->links.list_locked_tasks);
	for (int cpu = 0; !kernel->options.is_light && cpu < libbpf_num_possible_cpus(); cpu++)
		start_clock(kernel, cpu);
	kernel->samples_cpu = kernel->clocks->len > 0;
	return true;
}

static bool start(struct kernel *kernel)
{
	struct waitspan_bpf *object = kernel->object = waitspan_bpf__open();

	if (!object)
		return false;
	configure(object, &kernel->options);
	if (waitspan_bpf__load(object) || (!kernel->options.is_deferred && !hook(kernel)))
		return false;
	kernel->ring_fd = bpf_map__fd(object->maps.ring);
	kernel->uprobe_fd = bpf_program__fd(object->progs.on_hit);
	kernel->guard_ring_fd = bpf_map__fd(object->maps.guard_ring);
	kernel->inherited_sites_fd = bpf_map__fd(object->maps.inherited_sites);
	kernel->counters = &object->bss->counters;
	kernel->gates = object->bss->gates;
	kernel->probing = &object->bss->probing;
	kernel->has_only_roots = &object->bss->has_only_roots;
	kernel->may_wake_reader = &object->bss->may_wake_reader;
	kernel->rules = map_array(object->maps.rules);
	kernel->ops = map_array(object->maps.ops);
	kernel->samples = map_array(object->maps.samples);
	return kernel->rules && kernel->ops && kernel->samples;
}

static void explain_refusal(int cause, GError **error)
{
	const char *end = complaints->str + complaints->len - MIN(complaints->len, COMPLAINT_BYTES);

	if (cause == EPERM)
		(void)fail(error, "not permitted to load BPF programs: tracing needs root\n"
				  "  run it with sudo; in a container, add --privileged");
	else if (cause == ENOMEM)
		(void)fail(error, "not enough memory for the BPF maps\n"
				  "  raise the memory limit of this process's cgroup");
	else
		(void)fail(error,
			   "the kernel refused the BPF programs: %s\n"
			   "  please report this, with the output of \"uname -r\" and the "
			   "following\n%s",
			   g_strerror(cause), end);
}

struct kernel *kernel_load(const struct kernel_options *options, GError **error)
{
	struct kernel *kernel = g_new0(struct kernel, 1);

	kernel->options = *options;
	kernel->clocks = g_ptr_array_new();
	complaints = g_string_new(NULL);
	libbpf_set_print(collect_complaint);

	bool started = start(kernel);

	if (!started)
		explain_refusal(errno, error);
	libbpf_set_print(NULL);
	g_string_free(g_steal_pointer(&complaints), true);
	if (!started) {
		kernel_unload(kernel);
		return NULL;
	}
	return kernel;
}

bool kernel_hook(struct kernel *kernel, GError **error)
{
	return !kernel->options.is_deferred || hook(kernel) ||
	       fail(error, "the kernel refused the BPF programs' hooks: %s", g_strerror(errno));
}

size_t kernel_sample_threads(struct kernel *kernel)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (bpf_prog_test_run_opts(bpf_program__fd(kernel->object->progs.sample_threads), &run))
		return 0;
	return MIN(run.retval, bpf_map__max_entries(kernel->object->maps.samples));
}

void kernel_unload(struct kernel *kernel)
{
	for (unsigned i = 0; i < kernel->clocks->len; i++)
		bpf_link__destroy(kernel->clocks->pdata[i]);
	g_ptr_array_unref(kernel->clocks);
	if (kernel->rules)
		munmap(kernel->rules, array_bytes(kernel->object->maps.rules));
	if (kernel->ops)
		munmap(kernel->ops, array_bytes(kernel->object->maps.ops));
	if (kernel->samples)
		munmap(kernel->samples, array_bytes(kernel->object->maps.samples));
	waitspan_bpf__destroy(kernel->object);
	g_free(kernel);
}

bool kernel_watch_inherited_hits(struct kernel *kernel)
{
	struct waitspan_bpf *object = kernel->object;

	if (kernel->options.features.inherited_hits)
		object->links.on_inherited_hit =
			bpf_program__attach(object->progs.on_inherited_hit);
	return object->links.on_inherited_hit;
}

void kernel_want(struct kernel *kernel, pid_t pid)
{
	nanos_t until = clock_now() + WANTED_FOR;

	bpf_map_update_elem(bpf_map__fd(kernel->object->maps.wanted), &pid, &until, BPF_ANY);
}

int64_t kernel_scan_tasks(struct kernel *kernel)
{
	int fd = bpf_iter_create(bpf_link__fd(kernel->object->links.scan_tasks));
	char nothing;
	ssize_t result;

	if (fd < 0)
		return -1;
	kernel->counters->traced_threads = 0;
	do
		result = read(fd, &nothing, sizeof(nothing));
	while (result < 0 && (errno == EAGAIN || errno == EINTR));
	close(fd);
	return result < 0 ? -1 : (int64_t)kernel->counters->traced_threads;
}

void kernel_put_lock_copy(void *context, uint32_t slot, const struct lock_copy *copy)
{
	const struct kernel *kernel = context;

	bpf_map_update_elem(bpf_map__fd(kernel->object->maps.lock_copies), &slot, copy, BPF_ANY);
}

bool kernel_still_waiting(void *context, uint32_t slot, nanos_t start)
{
	const struct kernel *kernel = context;
	struct thread_state thread;

	return !bpf_map_lookup_elem(bpf_map__fd(kernel->object->maps.threads), &slot, &thread) &&
	       (nanos_t)thread.waiting_since == start;
}

#include <errno.h>
#include <malloc.h>
#include <sys/resource.h>

#include "attach/kernel_version.h"
#include "attach/loader.h"
#include "attach/stuck.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/parts.h"
#include "capture/targets.h"
#include "proc/process.h"
#include "proc/procfs.h"

#define LARGE_BLOCK_BYTES (128 << 10)
/* The kernel's tables can't grow, and a glob may match a whole program. */
#define TABLE_SIZE (1 << 15)
#define GLOB_TABLE_SIZE (1 << 19)
/* Processes that capture_fire() probes itself. The rest are traced, and probed as newcomers. */
#define MAX_PROBED_AT_ONCE 6
#define MAX_RING_BYTES ((size_t)1 << 30)

/* Links and binaries each hold a descriptor. A command has been started by now, with its own limit.
 */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static uint32_t table_size(const GPtrArray *profiles)
{
	for (unsigned i = 0; i < profiles->len; i++)
		array_each(struct spec_line, line, ((struct profile *)profiles->pdata[i])->lines)
			if (line->target == TARGET_NAME && lookup_is_glob(line->function))
				return GLOB_TABLE_SIZE;
	return profiles->len ? TABLE_SIZE : 0;
}

static void choose_mode(struct capture *capture, const GArray *targets,
			const struct kernel_features *features)
{
	struct start_event *start = &capture->start;

	start->mode = MODE_SPANS;
	for (unsigned i = 0; i < capture->profiles->len; i++) {
		start->keyed |= profile_has_keys(capture->profiles->pdata[i]);
		if (profile_has_role(capture->profiles->pdata[i], ROLE_ROOT))
			start->mode = MODE_ROOTS;
	}

	bool wants_sockets = !start->keyed &&
			     (!capture->profiles->len || !features->socket_events) &&
			     targets_use_sockets(targets, capture->command.pid);

	if (!capture->profiles->len)
		start->mode = wants_sockets && features->socket_events ? MODE_SOCKETS : MODE_STALLS;
	if (wants_sockets && !features->socket_events)
		notice_once(
			capture->notices,
			"this kernel has no socket tracepoints (Linux 6.3 does), so requests are "
			"not followed over sockets");
	if (!features->preempt_count_offset)
		notice_once(capture->notices,
			    "on this kernel an interrupt can't be told from the task "
			    "that it hits, so no waker is named");
	if (features->user_reads_can_deadlock)
		notice_once(capture->notices,
			    "copying a user stack could deadlock this kernel, so most stacks have "
			    "one user frame\n  " KERNEL_VERSION_REMEDY);
}

/* Without keys, a root that waits for an end stays with its thread after its call. */
static bool requests_are_calls(const GPtrArray *profiles)
{
	for (unsigned i = 0; i < profiles->len; i++)
		if (profile_has_role(profiles->pdata[i], ROLE_END) &&
		    !profile_has_keys(profiles->pdata[i]))
			return false;
	return profiles->len > 0;
}

/* uprobe_multi looks for a process's memory in its main thread; a classic probe takes any. */
static bool any_lacks_main_thread(const struct capture_options *options)
{
	for (size_t i = 0; i < options->n_pids; i++)
		if (!procfs_has_exited(options->pids[i]) &&
		    process_live_thread(options->pids[i]) != options->pids[i])
			return true;
	return false;
}

static void complete_kernel_options(struct kernel_options *wanted, const struct capture *capture,
				    const struct capture_options *options)
{
	size_t ring_bytes =
		CLAMP(options->ring_bytes ?: DEFAULT_RING_BYTES, K_PAGE_SIZE, MAX_RING_BYTES);

	wanted->features.uprobe_multi &=
		!options->classic_probes && !any_lacks_main_thread(options);
	wanted->features.inherited_hits &= wanted->features.uprobe_multi;
	wanted->ring_bytes = (size_t)1 << g_bit_storage(ring_bytes - 1);
	wanted->max_sites = table_size(capture->profiles);
	wanted->max_threads = options->max_threads;
	wanted->is_light = options->is_light;
	wanted->features.socket_events &= !options->is_light;
	wanted->sockets = capture->start.mode != MODE_STALLS;
	wanted->requests_are_calls = requests_are_calls(capture->profiles);
}

static bool expects_children(const struct capture_options *options, const GArray *targets)
{
	return !options->n_pids || targets->len > options->n_pids;
}

static void name_by_instance(struct target *target, const struct profile *profile)
{
	g_auto(GStrv) arguments = procfs_arguments(target->pid);
	char *instance =
		arguments ? profile_instance(profile, (const char *const *)arguments) : NULL;

	if (instance) {
		g_free(target->name);
		target->name = instance;
	}
}

static bool plan_target(struct capture *capture, struct target *target, GError **error)
{
	log_debug("target: %s (%d)", target->name, target->pid);
	const struct resolution *resolution =
		resolver_resolve(capture->resolver, target->modules, error);

	if (resolution && resolution->service)
		name_by_instance(target, resolution->service);
	return resolution;
}

/* All that needs no kernel. Every mistake in the profiles is found before any target is touched. */
static bool plan(struct capture *capture, const struct kernel_options *wanted,
		 const GArray *targets, GError **error)
{
	capture->hooks = hooks_new(wanted->max_sites);
	capture->unwinder = unwinder_new();
	capture->chooser =
		chooser_new(capture->profiles, targets, capture->binaries, capture->notices);
	capture->resolver = resolver_new(capture->hooks, capture->chooser, capture->notices,
					 !wanted->features.uprobe_multi);
	array_each(struct target, target, targets) {
		if (!plan_target(capture, target, error))
			return false;
		if (!wanted->is_deferred && !wanted->is_light)
			unwinder_watch(capture->unwinder, target->pid);
	}
	return chooser_check(capture->chooser, targets, error);
}

static bool install(struct capture *capture, struct kernel *kernel, GError **error)
{
	capture->kernel = kernel;
	log_debug("loaded the BPF programs: %s probes, a ring of %zu KiB, socket events %s",
		  kernel->options.features.uprobe_multi ? "uprobe_multi" : "classic",
		  kernel->options.ring_bytes >> 10,
		  kernel->options.sockets && kernel->options.features.socket_events ? "on" : "off");
	capture->ring = ring_open(kernel->ring_fd, kernel->options.ring_bytes, error);
	return capture->ring != NULL;
}

static void forget_process(pid_t pid, void *stacks)
{
	workers_forget(stacks, pid);
}

static void build_attaching(struct capture *capture, const struct capture_options *options,
			    const GArray *targets)
{
	capture->manager = probe_manager_new(&(struct probe_manager_options){
		.hooks = capture->hooks,
		.resolver = capture->resolver,
		.kernel = capture->kernel,
		.chooser = capture->chooser,
		.binaries = capture->binaries,
		.unwinder = capture->unwinder,
		.on_exited = forget_process,
		.context = capture->decoder.stacks,
		.force = options->force,
		.max_overhead = options->max_overhead ?: DEFAULT_MAX_OVERHEAD,
		.notices = capture->notices,
		.cgroup = options->cgroup,
		.name = options->name,
		.has_probes = capture->profiles->len > 0,
		.expects_children = expects_children(options, targets),
		.duty = options->duty ?: 1,
	});
}

static void send_task(struct probe_task task, void *capture)
{
	probe_manager_send(((struct capture *)capture)->manager, task);
}

static void build_draining(struct capture *capture)
{
	decoder_init(&capture->decoder, &(struct decoder_options){
						.hooks = capture->hooks,
						.profiles = capture->profiles,
						.unwinder = capture->unwinder,
						.notices = capture->notices,
						.counters = capture->kernel->counters,
						.max_threads = capture->options.max_threads,
						.kernel = { kernel_still_waiting,
							    kernel_put_lock_copy, capture->kernel },
						.send_task = send_task,
						.context = capture,
					});
}

/* Beside a target that has probes, the silence of one that has none would pass for health. */
static void describe_unprobed(const struct capture *capture, const GArray *targets, GString *text)
{
	array_each(const struct target, target, targets) {
		if (!capture->hooks->n_probes || !target_is_named(&capture->options, target))
			continue;

		const struct resolution *resolution =
			resolver_resolve(capture->resolver, target->modules, NULL);

		if (resolution && !resolution->hooks->len)
			g_string_append_printf(text, "; %s (%d) has no probes", target->name,
					       target->pid);
	}
}

/* With no root, or no probe at all, a server's sockets are what shows its requests. */
static void choose_by_sockets(struct capture *capture, const GArray *targets)
{
	bool has_sockets = capture->kernel->options.features.socket_events;

	*capture->kernel->has_only_roots = capture->start.mode == MODE_ROOTS;
	array_each(const struct target, target, targets) {
		const struct resolution *resolution =
			has_sockets && capture->hooks->n_probes
				? resolver_resolve(capture->resolver, target->modules, NULL)
				: NULL;

		if (resolution && target->pid != capture->command.pid &&
		    (!resolution->hooks->len || capture->start.mode == MODE_SPANS)) {
			thread_table_use_sockets(&capture->decoder.threads, target->pid);
			*capture->kernel->has_only_roots = false;
		}
	}
}

static char *describe(const struct capture *capture, const GArray *targets)
{
	GString *text = g_string_new(NULL);
	int n_probes = capture->hooks->n_probes;

	targets_describe(targets, text);
	for (unsigned i = 0; i < capture->profiles->len; i++) {
		const struct profile *profile = capture->profiles->pdata[i];

		if (!g_str_equal(profile->name, "command line"))
			g_string_append_printf(text, ", profile %s", profile->name);
	}
	if (capture->options.is_light && !n_probes)
		g_string_append(text, ", no probes: sampling its threads");
	else if (capture->start.mode == MODE_SOCKETS)
		g_string_append(text, ", no probes: requests are read from its sockets");
	else if (capture->start.mode == MODE_STALLS)
		g_string_append(text, ", no probes: showing its threads' stalls");
	else
		g_string_append_printf(text, ", %d probe%s", n_probes, n_probes == 1 ? "" : "s");
	describe_unprobed(capture, targets, text);
	if (!capture->kernel->options.is_deferred)
		targets_describe_absent(&capture->options, targets, text);
	return g_string_free(text, false);
}

static bool begin(struct capture *capture, const GArray *targets, GError **error)
{
	array_each(struct target, target, targets)
		kernel_want(capture->kernel, target->pid);
	capture->start_time = clock_now();

	int64_t n_threads = kernel_scan_tasks(capture->kernel);

	if (n_threads < 0)
		return fail(error, "cannot walk the kernel's tasks: %s", g_strerror(errno));
	probe_manager_start(capture->manager);
	capture->start.description = capture->description;
	capture->start.host_name = g_get_host_name();
	capture->has_targets = true;
	/* The second scan finds what was forked while the probes went in. */
	capture->next_scan = capture->start_time + TICK_PERIOD;
	return true;
}

static GArray *find_targets(struct capture *capture, const struct capture_options *options,
			    struct loader *loader, GError **error)
{
	/* A command is not started in vain, nor forked beside another thread. */
	if (!procfs_check(error) ||
	    (options->command && (!loader_wait(loader, error) ||
				  !command_start(&capture->command, options->command, error))))
		return NULL;
	raise_file_limit();
	return targets_find(options, capture->command.pid, capture->binaries, error);
}

static void choose_profiles(struct capture *capture, const GArray *targets)
{
	const struct capture_options *options = &capture->options;

	capture->profiles =
		options->profiles && (options->profiles->len || options->without_profiles)
			? g_ptr_array_ref(options->profiles)
			: chooser_built_in_profiles(targets);
	for (unsigned i = capture->profiles->len; options->is_light && i--;)
		if (!profile_reduce_to_tripwire(capture->profiles->pdata[i]))
			g_ptr_array_remove_index(capture->profiles, i);
}

/* Loads and plans. Returns the targets, or NULL. */
static GArray *prepare(struct capture *capture, const struct capture_options *options,
		       bool is_deferred, GError **error)
{
	g_auto(Loader) loader = { .options.is_deferred = is_deferred };

	/* Left to rise, it lets the loading thread's arena keep 12 MB that no trim frees. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	loader_detect(&loader);
	capture->options = *options;
	capture->notices = notices_new(options->notice);
	capture->binaries = binary_cache_new();

	g_autoptr(GArray) targets = find_targets(capture, options, &loader, error);

	if (!loader_wait(&loader, error) || !targets)
		return NULL;
	capture->awaits_newcomers = options->name || (options->cgroup && options->is_light);
	choose_profiles(capture, targets);
	if (!options->is_light)
		choose_mode(capture, targets, &loader.options.features);
	complete_kernel_options(&loader.options, capture, options);
	loader_load(&loader);

	bool is_planned = plan(capture, &loader.options, targets, error);

	/* Not sooner: its thread would take a CPU from loading and planning. */
	if (is_planned && !is_deferred && !options->is_light)
		unwinder_prepare(capture->unwinder);
	if (!loader_wait(&loader, error) || !is_planned ||
	    !install(capture, g_steal_pointer(&loader.kernel), error))
		return NULL;
	return g_steal_pointer(&targets);
}

static bool attach(struct capture *capture, const GArray *targets, GError **error)
{
	capture->description = describe(capture, targets);
	build_draining(capture);
	choose_by_sockets(capture, targets);
	build_attaching(capture, &capture->options, targets);
	return probe_manager_attach(capture->manager, targets, error) &&
	       begin(capture, targets, error);
}

struct capture *capture_open(const struct capture_options *options, GError **error)
{
	g_autoptr(Capture) capture = g_new0(struct capture, 1);
	g_autoptr(GArray) targets = prepare(capture, options, false, error);

	return targets && attach(capture, targets, error) ? g_steal_pointer(&capture) : NULL;
}

struct capture *capture_arm(const struct capture_options *options, GError **error)
{
	g_autoptr(Capture) capture = g_new0(struct capture, 1);
	g_autoptr(GArray) targets = prepare(capture, options, true, error);

	if (!targets)
		return NULL;
	binary_cache_shed(capture->binaries);
	return g_steal_pointer(&capture);
}

bool capture_rearm(struct capture *capture)
{
	return kernel_reset(capture->kernel);
}

bool capture_left_nothing(void)
{
	return !stuck_has_kept_links();
}

/* The stream, and so the recording and its page, say what was not seen. */
static void note_head_start(struct capture *capture, unsigned n_later, nanos_t since)
{
	GString *text = g_string_new(capture->description);

	capture->start.head_start = CLAMP(capture->start_time - since, 1, MAX_AMOUNT);
	if (n_later)
		g_string_append_printf(text, "; %u more processes", n_later);
	g_string_append_printf(text, "; began %s or more into a wait, and saw nothing before",
			       duration_text(capture->start.head_start));
	g_free(capture->description);
	capture->start.description = capture->description = g_string_free(text, false);
}

bool capture_fire(struct capture *capture, const GArray *pids, nanos_t since, nanos_t threshold,
		  GError **error)
{
	log_debug("attaching, %s into a wait", duration_text(clock_now() - since));
	if (!kernel_hook(capture->kernel, error))
		return false;
	log_debug("the hooks are attached");

	g_autoptr(GArray) targets = targets_among(pids, MAX_PROBED_AT_ONCE, capture->binaries);

	if (!targets->len)
		return fail(error, "every target has exited");
	array_each(struct target, target, targets)
		if (!plan_target(capture, target, error))
			return false;
	array_each(pid_t, pid, pids)
		kernel_want(capture->kernel, *pid);
	if (!attach(capture, targets, error))
		return false;
	note_head_start(capture, pids->len - targets->len, since);
	capture->start.threshold = threshold;
	unwinder_prepare(capture->unwinder);
	return true;
}

void capture_close(struct capture *capture)
{
	command_abandon(&capture->command);
	if (capture->manager && !probe_manager_free(capture->manager))
		return;
	notices_tell_counts(capture->notices);
	if (!decoder_clear(&capture->decoder))
		return;
	g_clear_pointer(&capture->unwinder, unwinder_free);
	g_clear_pointer(&capture->resolver, resolver_free);
	g_clear_pointer(&capture->hooks, hooks_free);
	g_clear_pointer(&capture->chooser, chooser_free);
	g_clear_pointer(&capture->profiles, g_ptr_array_unref);
	g_clear_pointer(&capture->ring, ring_close);
	g_clear_pointer(&capture->kernel, kernel_unload);
	binary_cache_free(capture->binaries);
	notices_free(capture->notices);
	g_free(capture->description);
	g_free(capture);
}

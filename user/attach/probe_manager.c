#include "attach/probe_manager.h"

#include <unistd.h>

#include "attach/guard.h"
#include "attach/processes.h"
#include "attach/suppositions.h"
#include "base/owner.h"
#include "base/queue.h"

#define SCAN_PERIOD SECOND
/* A light capture spends one part in this many on looking for newcomers, unless a restart is
 * likely. */
#define LIGHT_SEARCH_PACE 2000
#define LONGEST_SEARCH_PERIOD (10 * SECOND)
#define RESTART_LIKELY_FOR (60 * SECOND)
#define MAX_TASKS 65536
#define TASKS_PER_UPDATE 256
#define SUSPEND_PATIENCE (5 * SECOND)
#define EXIT_PATIENCE_SECONDS 1

struct probe_manager {
	struct probe_manager_options with;
	struct stuck_finder *stuck;
	struct inherited *inherited;
	struct link_table *links;
	struct leases *leases;
	struct processes *processes;
	struct guard *_Atomic guard; /* NULL until it starts, or without probes */

	struct owner owner; /* of `processes`, and of adding to `links` */
	pthread_t thread;
	bool has_thread;
	GHashTable *forked; /* a set of pids: a target's children, whose exits are no restart */
	GHashTable *named;  /* another: those that had the name at the last search; or NULL */
	nanos_t next_search, hurry_until;
	struct queue *tasks, *updates;
	_Atomic bool is_stopping, has_dropped_tasks;
};

void probe_update_free(void *update)
{
	g_free(((struct probe_update *)update)->instance);
	g_free(update);
}

static void drop_update(void *update, void *context G_GNUC_UNUSED)
{
	probe_update_free(update);
}

static void drop_task(void *task, void *context G_GNUC_UNUSED)
{
	g_free(task);
}

/* It needs no limit: each update follows from a task, or is one of the guard's few a second. */
static void push_update(struct probe_manager *manager, struct probe_update update)
{
	queue_push(manager->updates, g_memdup2(&update, sizeof(update)), 1, QUEUE_EXCEED);
}

static void on_label(pid_t pid, const struct profile *profile, char *instance, void *manager)
{
	push_update(manager,
		    (struct probe_update){ .pid = pid, .profile = profile, .instance = instance });
}

static void on_probe_state(uint32_t probe, bool active, void *context)
{
	struct probe_manager *manager = context;

	if (manager->is_stopping)
		return;
	push_update(manager,
		    (struct probe_update){ .time = clock_now(), .state = { probe, active } });
	if (manager->guard && active && probe == ALL_PROBES)
		guard_wake(manager->guard);
}

static void on_update_due(void *context)
{
	struct probe_manager *manager = context;

	if (!queue_weight(manager->tasks))
		probe_manager_send(manager, (struct probe_task){ .kind = TASK_WAKE_UP });
}

static void run_task(struct probe_manager *manager, const struct probe_task *task)
{
	owner_check(&manager->owner);
	switch (task->kind) {
	case TASK_FORKED:
		if (g_hash_table_size(manager->forked) < K_MAX_THREADS)
			g_hash_table_add(manager->forked, GINT_TO_POINTER(task->pid));
		if (manager->with.has_probes)
			processes_fork(manager->processes, task->parent, task->pid, task->time);
		break;
	case TASK_REMAPPED:
		processes_note_remapped(manager->processes, task->pid, task->is_traced);
		break;
	case TASK_EXITED:
		if (!g_hash_table_remove(manager->forked, GINT_TO_POINTER(task->pid)))
			manager->hurry_until = clock_now() + RESTART_LIKELY_FOR;
		processes_remove(manager->processes, task->pid);
		manager->with.on_exited(task->pid, manager->with.context);
		break;
	case TASK_RETURN:
		processes_probe_return(manager->processes, task->pid, task->callee, task->bias,
				       task->return_address);
		break;
	case TASK_WAKE_UP:
		break;
	}
}

/* At the first search, only their probes tell the targets from those that have started since. */
static void tell_of_newcomers(struct probe_manager *manager, const GArray *members)
{
	g_autoptr(GHashTable) earlier = manager->named;

	manager->named = g_hash_table_new(NULL, NULL);
	array_each(const pid_t, pid, members) {
		bool is_new = !processes_has(manager->processes, *pid) &&
			      (earlier ? !g_hash_table_contains(earlier, GINT_TO_POINTER(*pid))
				       : manager->with.has_probes);
		g_autofree char *name = is_new ? procfs_name(*pid) : NULL;

		g_hash_table_add(manager->named, GINT_TO_POINTER(*pid));
		if (name)
			notice_once(manager->with.notices, "%s (%d) has started, and is traced too",
				    name, *pid);
	}
}

static void find_newcomers(struct probe_manager *manager)
{
	nanos_t start = clock_now();

	if (start < manager->next_search && start >= manager->hurry_until)
		return;

	g_autoptr(GArray) members = manager->with.cgroup
					    ? procfs_cgroup_members(manager->with.cgroup, NULL)
				    : manager->with.name ? procfs_named(manager->with.name)
							 : NULL;

	if (!members)
		return;
	if (manager->with.name)
		tell_of_newcomers(manager, members);
	array_each(pid_t, pid, members)
		kernel_want(manager->with.kernel, *pid);
	if (manager->with.kernel->options.is_light && members->len)
		manager->next_search = start + MIN((clock_now() - start) * LIGHT_SEARCH_PACE,
						   LONGEST_SEARCH_PERIOD);
}

static void *run(void *data)
{
	struct probe_manager *manager = data;
	nanos_t next_scan = clock_now() + SCAN_PERIOD;

	owner_check(&manager->owner);
	while (!manager->is_stopping) {
		if (clock_now() >= next_scan) {
			find_newcomers(manager);
			suppositions_check(manager->with.hooks, manager->with.kernel,
					   manager->with.notices);
			next_scan = clock_now() + SCAN_PERIOD;
		}
		if (manager->has_dropped_tasks && !queue_weight(manager->tasks)) {
			manager->has_dropped_tasks = false;
			processes_remove_exited(manager->processes);
		}

		nanos_t links_due = link_table_update(manager->links, NULL);
		nanos_t scans_due = processes_run(manager->processes);
		nanos_t due = MIN(next_scan, MIN(links_due, scans_due));
		struct probe_task *task;

		/* All that wait, so that a child that has exited already is never linked. */
		for (int i = 0;
		     i < TASKS_PER_UPDATE && (task = queue_pop(manager->tasks, i ? 0 : due)); i++) {
			run_task(manager, task);
			g_free(task);
		}
	}
	owner_release(&manager->owner);
	return NULL;
}

struct probe_manager *probe_manager_new(const struct probe_manager_options *options)
{
	struct probe_manager *manager = g_new0(struct probe_manager, 1);

	manager->with = *options;
	manager->forked = g_hash_table_new(NULL, NULL);
	manager->tasks =
		queue_new(&(struct queue_options){ .limit = MAX_TASKS, .drop = drop_task });
	manager->updates = queue_new(&(struct queue_options){ .drop = drop_update });
	manager->stuck = stuck_finder_new(options->kernel, options->force);
	manager->inherited = inherited_new(options->kernel, options->hooks);
	manager->links = link_table_new(&(struct link_table_options){
		.kernel = options->kernel,
		.hooks = options->hooks,
		.inherited = manager->inherited,
		.stuck = manager->stuck,
		.notices = options->notices,
		.force = options->force,
		.on_probe_state = on_probe_state,
		.on_update_due = on_update_due,
		.context = manager,
	});
	manager->leases = leases_new(manager->links, options->notices);
	manager->processes = processes_new(&(struct processes_options){
		.hooks = options->hooks,
		.chooser = options->chooser,
		.resolver = options->resolver,
		.binaries = options->binaries,
		.unwinder = options->unwinder,
		.notices = options->notices,
		.is_light = options->kernel->options.is_light,
		.has_probes = options->has_probes,
		.force = options->force,
		.links = manager->links,
		.inherited = manager->inherited,
		.leases = manager->leases,
		.stuck = manager->stuck,
		.on_label = on_label,
		.context = manager,
	});
	return manager;
}

static bool check_for_debugger(const struct target *target, GError **error)
{
	pid_t debugger = procfs_debugger(target->pid);

	/* We hold a command ourselves, until its probes are in. */
	if (!debugger || debugger == getpid())
		return true;
	return fail(
		error,
		"a debugger (%d) holds %s (%d), and could put one of our breakpoints back after we "
		"have gone, which kills it\n"
		"  detach it first; if it sets no breakpoints, as strace, pass --force",
		debugger, target->name, target->pid);
}

bool probe_manager_attach(struct probe_manager *manager, const GArray *targets, GError **error)
{
	g_autoptr(GError) failure = NULL;

	owner_check(&manager->owner);
	if (!manager->with.has_probes)
		return true;
	if (manager->with.expects_children)
		inherited_enable(manager->inherited);
	array_each(const struct target, target, targets)
		if ((!manager->with.force && !check_for_debugger(target, error)) ||
		    !processes_add(manager->processes, target->pid, target->modules, error))
			return false;
	link_table_update(manager->links, &failure);
	if (failure)
		g_propagate_error(error, g_error_copy(failure));
	return !failure;
}

void probe_manager_start(struct probe_manager *manager)
{
	link_table_pause(manager->links, PAUSE_STARTING, false);
	if (manager->with.has_probes)
		manager->guard = guard_start(&(struct guard_options){
			.kernel = manager->with.kernel,
			.hooks = manager->with.hooks,
			.links = manager->links,
			.leases = manager->leases,
			.notices = manager->with.notices,
			.limit = manager->with.max_overhead,
			.duty = manager->with.duty,
			.allows_debuggers = manager->with.force,
			.is_light = manager->with.kernel->options.is_light,
		});
	owner_release(&manager->owner);
	if (pthread_create(&manager->thread, NULL, run, manager))
		g_error("cannot start a thread");
	pthread_setname_np(manager->thread, "waitspan-probes");
	manager->has_thread = true;
}

void probe_manager_send(struct probe_manager *manager, struct probe_task task)
{
	if (queue_push(manager->tasks, g_memdup2(&task, sizeof(task)), 1, QUEUE_REFUSE))
		return;
	manager->has_dropped_tasks = true;
	notice_limit(manager->with.notices,
		     "processes start faster than they can be probed, so one goes without");
}

struct probe_update *probe_manager_take_update(struct probe_manager *manager)
{
	return queue_weight(manager->updates) ? queue_pop(manager->updates, 0) : NULL;
}

void probe_manager_suspend(struct probe_manager *manager, bool is_suspended)
{
	nanos_t deadline = clock_now() + SUSPEND_PATIENCE;

	if (!manager->guard)
		return;
	guard_suspend(manager->guard, is_suspended);
	while (is_suspended && !guard_is_suspended(manager->guard) && clock_now() < deadline)
		g_usleep(5 * MILLISECOND / MICROSECOND);
}

static void tell_of_late_children(struct probe_manager *manager)
{
	struct late_children late = link_table_late_children(manager->links);

	if (!late.n_late && !late.n_missed)
		return;
	notice_once(manager->with.notices,
		    "new processes missed their first calls: %u got probes late (after %.0f ms on "
		    "average, "
		    "%.0f at most), and %u got none",
		    late.n_late, (double)late.total_delay / MAX(late.n_late, 1) / MILLISECOND,
		    (double)late.longest_delay / MILLISECOND, late.n_missed);
}

void probe_manager_stop(struct probe_manager *manager)
{
	if (manager->is_stopping)
		return;
	manager->is_stopping = true;
	on_update_due(manager);
	if (manager->guard)
		guard_stop(manager->guard);
	else
		link_table_pause(manager->links, PAUSE_STOPPING, true);
}

static bool join(pthread_t thread)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += EXIT_PATIENCE_SECONDS;
	return !pthread_timedjoin_np(thread, NULL, &deadline);
}

bool probe_manager_free(struct probe_manager *manager)
{
	probe_manager_stop(manager);
	if (manager->guard)
		guard_free(manager->guard);
	if (manager->has_thread && !join(manager->thread))
		return false;
	/* What was forked just before the end is counted too. */
	for (struct probe_task *task; (task = queue_pop(manager->tasks, 0)); g_free(task))
		if (task->kind == TASK_FORKED)
			run_task(manager, task);
	tell_of_late_children(manager);
	suppositions_check(manager->with.hooks, manager->with.kernel, manager->with.notices);
	processes_free(manager->processes);
	link_table_free(manager->links);
	leases_free(manager->leases);
	inherited_free(manager->inherited);
	stuck_finder_free(manager->stuck);
	g_hash_table_unref(manager->forked);
	g_clear_pointer(&manager->named, g_hash_table_unref);
	queue_free(manager->tasks);
	queue_free(manager->updates);
	g_free(manager);
	return true;
}

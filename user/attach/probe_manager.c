#include "attach/probe_manager.h"

#include "attach/upkeep.h"
#include "proc/procfs.h"

#define DUTY_PERIOD SECOND
#define CGROUP_PERIOD SECOND
#define MAX_ERRANDS 65536

struct probe_manager {
	struct probe_manager_options with;
	GThread *thread;
	GAsyncQueue *errands, *news;
	int is_stopping; /* atomic */

	struct upkeep *upkeep;
	nanos_t next_cgroup_scan, next_turn;
	bool is_paused;
};

void probe_update_free(void *news)
{
	g_free(((struct probe_update *)news)->instance);
	g_free(news);
}

static void tell(struct probe_manager *manager, struct probe_update news)
{
	g_async_queue_push(manager->news, g_memdup2(&news, sizeof(news)));
}

bool probe_manager_attach(struct probe_manager *manager, const struct target *target,
			  GError **error)
{
	return upkeep_attach(manager->upkeep, target->pid, target->modules, error);
}

static void turn(struct probe_manager *manager)
{
	bool *probing = manager->with.hooks->kernel->probing;
	double duty = manager->with.duty;

	manager->is_paused = !manager->is_paused;
	if (manager->is_paused) {
		*probing = false;
		tell(manager, (struct probe_update){ .time = clock_now(), .is_probing = false });
		/* A fixed period could keep missing work that is periodic itself. */
		manager->next_turn =
			clock_now() + (1 - duty) * DUTY_PERIOD * g_random_double_range(0.75, 1.25);
		attacher_set_paused(manager->with.attacher, true);
	} else {
		attacher_set_paused(manager->with.attacher, false);
		tell(manager, (struct probe_update){ .time = clock_now(), .is_probing = true });
		*probing = true;
		manager->next_turn = clock_now() + duty * DUTY_PERIOD;
	}
}

static void scan_cgroup(struct probe_manager *manager)
{
	g_autoptr(GArray) members = procfs_cgroup_members(manager->with.cgroup, NULL);

	if (members)
		array_each(pid_t, pid, members)
			kernel_want(manager->with.hooks->kernel, *pid);
	manager->next_cgroup_scan = clock_now() + CGROUP_PERIOD;
}

static void run_errand(struct probe_manager *manager, const struct probe_task *errand)
{
	switch (errand->kind) {
	case TASK_FORKED:
		upkeep_inherit(manager->upkeep, errand->parent, errand->pid);
		break;
	case TASK_REMAPPED:
		upkeep_note_remapped(manager->upkeep, errand->pid, errand->is_traced);
		break;
	case TASK_EXITED:
		upkeep_forget(manager->upkeep, errand->pid);
		break;
	case TASK_RETURN:
		upkeep_probe_return(manager->upkeep, errand);
		break;
	case TASK_PRUNE:
		attacher_prune(manager->with.attacher);
		break;
	case TASK_DUTY:
		manager->with.duty = errand->duty;
		if (!manager->is_paused)
			turn(manager);
		break;
	case TASK_STOP:
		break;
	}
}

/* Does what is due, and returns when more will be. */
static nanos_t keep_schedule(struct probe_manager *manager)
{
	if (clock_now() >= manager->next_turn)
		turn(manager);
	if (clock_now() >= manager->next_cgroup_scan)
		scan_cgroup(manager);

	nanos_t due = upkeep_run(manager->upkeep);

	return MIN(due, MIN(manager->next_turn, manager->next_cgroup_scan));
}

static void *follow(void *data)
{
	struct probe_manager *manager = data;

	while (!g_atomic_int_get(&manager->is_stopping)) {
		nanos_t patience = keep_schedule(manager) - clock_now();
		g_autofree struct probe_task *errand = g_async_queue_timeout_pop(
			manager->errands, CLAMP(patience, 0, 60 * SECOND) / MICROSECOND + 1);

		if (errand)
			run_errand(manager, errand);
	}
	return NULL;
}

struct probe_manager *probe_manager_new(const struct probe_manager_options *options)
{
	struct probe_manager *manager = g_new0(struct probe_manager, 1);

	manager->with = *options;
	manager->errands = g_async_queue_new_full(g_free);
	manager->news = g_async_queue_new_full(probe_update_free);
	manager->upkeep = upkeep_new(&manager->with, manager->news);
	return manager;
}

void probe_manager_start(struct probe_manager *manager)
{
	const struct probe_manager_options *with = &manager->with;

	manager->next_cgroup_scan = with->cgroup ? clock_now() + CGROUP_PERIOD : NEVER;
	manager->next_turn = with->duty < 1 && with->has_probes
				     ? clock_now() + (nanos_t)(with->duty * DUTY_PERIOD)
				     : NEVER;
	manager->thread = g_thread_new("probes", follow, manager);
}

void probe_manager_send(struct probe_manager *manager, struct probe_task errand)
{
	if (errand.pid && g_async_queue_length(manager->errands) >= MAX_ERRANDS)
		notice_once(manager->with.notices,
			    "processes start faster than they can be probed: some get no probes");
	else
		g_async_queue_push(manager->errands, g_memdup2(&errand, sizeof(errand)));
}

struct probe_update *probe_manager_take_update(struct probe_manager *manager)
{
	return g_async_queue_try_pop(manager->news);
}

void probe_manager_free(struct probe_manager *manager)
{
	g_atomic_int_set(&manager->is_stopping, true);
	probe_manager_send(manager, (struct probe_task){ .kind = TASK_STOP });
	if (manager->thread)
		g_thread_join(manager->thread);
	g_async_queue_unref(manager->errands);
	g_async_queue_unref(manager->news);
	upkeep_free(manager->upkeep);
	g_free(manager);
}

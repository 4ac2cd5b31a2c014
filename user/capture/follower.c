#include "capture/follower.h"

#include "capture/procfs.h"
#include "capture/upkeep.h"

#define DUTY_PERIOD SECOND
#define CGROUP_PERIOD SECOND
#define MAX_ERRANDS 65536

struct follower {
	struct follower_options with;
	GThread *thread;
	GAsyncQueue *errands, *news;
	int is_stopping; /* atomic */

	struct upkeep *upkeep;
	nanos_t next_cgroup_scan, next_turn;
	bool is_paused;
};

void news_free(void *news)
{
	g_free(((struct news *)news)->instance);
	g_free(news);
}

static void tell(struct follower *follower, struct news news)
{
	g_async_queue_push(follower->news, g_memdup2(&news, sizeof(news)));
}

bool follower_attach(struct follower *follower, const struct target *target, GError **error)
{
	return upkeep_attach(follower->upkeep, target->pid, target->modules, error);
}

static void turn(struct follower *follower)
{
	bool *probing = follower->with.hooks->kernel->probing;
	double duty = follower->with.duty;

	follower->is_paused = !follower->is_paused;
	if (follower->is_paused) {
		*probing = false;
		tell(follower, (struct news){ .time = kernel_now(), .is_probing = false });
		/* A fixed period could keep missing work that is periodic itself. */
		follower->next_turn =
			kernel_now() + (1 - duty) * DUTY_PERIOD * g_random_double_range(0.75, 1.25);
		attacher_set_paused(follower->with.attacher, true);
	} else {
		attacher_set_paused(follower->with.attacher, false);
		tell(follower, (struct news){ .time = kernel_now(), .is_probing = true });
		*probing = true;
		follower->next_turn = kernel_now() + duty * DUTY_PERIOD;
	}
}

static void scan_cgroup(struct follower *follower)
{
	g_autoptr(GArray) members = procfs_cgroup_members(follower->with.cgroup, NULL);

	if (members)
		array_each(pid_t, pid, members)
			kernel_want(follower->with.hooks->kernel, *pid);
	follower->next_cgroup_scan = kernel_now() + CGROUP_PERIOD;
}

static void run_errand(struct follower *follower, const struct follower_errand *errand)
{
	switch (errand->kind) {
	case ERRAND_FORKED:
		upkeep_inherit(follower->upkeep, errand->parent, errand->pid);
		break;
	case ERRAND_REMAPPED:
		upkeep_note_remapped(follower->upkeep, errand->pid, errand->is_traced);
		break;
	case ERRAND_EXITED:
		upkeep_forget(follower->upkeep, errand->pid);
		break;
	case ERRAND_RETURN:
		upkeep_probe_return(follower->upkeep, errand);
		break;
	case ERRAND_PRUNE:
		attacher_prune(follower->with.attacher);
		break;
	case ERRAND_DUTY:
		follower->with.duty = errand->duty;
		if (!follower->is_paused)
			turn(follower);
		break;
	case ERRAND_STOP:
		break;
	}
}

/* Does what is due, and returns when more will be. */
static nanos_t keep_schedule(struct follower *follower)
{
	if (kernel_now() >= follower->next_turn)
		turn(follower);
	if (kernel_now() >= follower->next_cgroup_scan)
		scan_cgroup(follower);

	nanos_t due = upkeep_run(follower->upkeep);

	return MIN(due, MIN(follower->next_turn, follower->next_cgroup_scan));
}

static void *follow(void *data)
{
	struct follower *follower = data;

	while (!g_atomic_int_get(&follower->is_stopping)) {
		nanos_t patience = keep_schedule(follower) - kernel_now();
		g_autofree struct follower_errand *errand = g_async_queue_timeout_pop(
			follower->errands, CLAMP(patience, 0, 60 * SECOND) / MICROSECOND + 1);

		if (errand)
			run_errand(follower, errand);
	}
	return NULL;
}

struct follower *follower_new(const struct follower_options *options)
{
	struct follower *follower = g_new0(struct follower, 1);

	follower->with = *options;
	follower->errands = g_async_queue_new_full(g_free);
	follower->news = g_async_queue_new_full(news_free);
	follower->upkeep = upkeep_new(&follower->with, follower->news);
	return follower;
}

void follower_start(struct follower *follower)
{
	const struct follower_options *with = &follower->with;

	follower->next_cgroup_scan = with->cgroup ? kernel_now() + CGROUP_PERIOD : NEVER;
	follower->next_turn = with->duty < 1 && with->has_probes
				      ? kernel_now() + (nanos_t)(with->duty * DUTY_PERIOD)
				      : NEVER;
	follower->thread = g_thread_new("follower", follow, follower);
}

void follower_send(struct follower *follower, struct follower_errand errand)
{
	if (errand.pid && g_async_queue_length(follower->errands) >= MAX_ERRANDS)
		notice_once(follower->with.notices,
			    "processes start faster than they can be probed: some get no probes");
	else
		g_async_queue_push(follower->errands, g_memdup2(&errand, sizeof(errand)));
}

struct news *follower_take_news(struct follower *follower)
{
	return g_async_queue_try_pop(follower->news);
}

void follower_free(struct follower *follower)
{
	g_atomic_int_set(&follower->is_stopping, true);
	follower_send(follower, (struct follower_errand){ .kind = ERRAND_STOP });
	if (follower->thread)
		g_thread_join(follower->thread);
	g_async_queue_unref(follower->errands);
	g_async_queue_unref(follower->news);
	upkeep_free(follower->upkeep);
	g_free(follower);
}

#include "capture/follower.h"

#include <malloc.h>

#include "capture/leases.h"
#include "capture/procfs.h"
#include "capture/targets.h"

#define DUTY_PERIOD SECOND
#define CGROUP_PERIOD SECOND
/* A compiler in the target maps code all the time: spend one part in this many on looking. */
#define RESCAN_PACE 5
#define MAX_LEARNT_RETURNS 256
#define MAX_ERRANDS 65536
#define CHILDHOOD SECOND
/* What untraced processes may lose to our breakpoints: a few milliseconds, all told. */
#define MAX_STRAY_HITS 1000
/* Symbols are most of our heap, and are needed again only for a new program or library. */
#define KEEP_SYMBOLS_FOR (5 * SECOND)

struct child {
	pid_t pid;
	nanos_t grown_at;
};

struct follower {
	struct follower_options with;
	GThread *thread;
	GAsyncQueue *errands, *news;
	int is_stopping; /* atomic */

	GHashTable *modules;  /* of each traced process, by pid */
	GHashTable *remapped; /* by pid: whether it is traced */
	struct leases *leases;
	GQueue children; /* of struct child, which lack what attacher_inherit() leaves out */
	nanos_t next_rescan, next_cgroup_scan, next_turn, next_review, next_shedding;
	bool is_paused;
	unsigned n_learnt_returns;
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

static void complain(struct follower *follower, const GError *error)
{
	notice_once(follower->with.notices, "a process goes without probes: %s", error->message);
}

/* A file that was only touched, say, is still in use, and is probed anew. */
static void review_leases(struct follower *follower)
{
	GHashTableIter each;
	void *pid;

	if (!leases_review(follower->leases))
		return;
	g_hash_table_iter_init(&each, follower->modules);
	while (g_hash_table_iter_next(&each, &pid, NULL))
		g_hash_table_insert(follower->remapped, pid, GINT_TO_POINTER(true));
}

static bool attach(struct follower *follower, pid_t pid, GArray *modules, GError **error)
{
	const struct resolution *resolution =
		resolver_resolve(follower->with.resolver, modules, error);

	if (!resolution)
		return false;
	g_hash_table_insert(follower->modules, GINT_TO_POINTER(pid), g_array_ref(modules));
	review_leases(follower);
	if (resolution->service) {
		g_auto(GStrv) arguments = procfs_arguments(pid);
		struct news news = { .pid = pid, .service = resolution->service->service };

		if (arguments)
			news.instance = profile_instance(resolution->service,
							 (const char *const *)arguments);
		tell(follower, news);
	}

	bool may_fork = resolution->hooks->len &&
			(follower->with.expects_children || program_imports(modules, "fork"));

	return attacher_attach(follower->with.attacher, pid, resolution->hooks, may_fork, error);
}

bool follower_attach(struct follower *follower, const struct target *target, GError **error)
{
	return attach(follower, target->pid, target->modules, error);
}

static void rescan(struct follower *follower, pid_t pid, bool is_traced)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) modules = NULL;

	/* If that fails, it has mostly just exited. */
	if (is_traced && follower->with.has_probes)
		modules = modules_of_process(follower->with.binaries, pid, NULL);
	if (modules && !attach(follower, pid, modules, &error))
		complain(follower, error);
	unwinder_watch(follower->with.unwinder, pid);
}

static void rescan_all(struct follower *follower)
{
	nanos_t start = kernel_now();
	g_autoptr(GHashTable) remapped = follower->remapped;
	GHashTableIter each;
	void *pid, *is_traced;

	follower->remapped = g_hash_table_new(NULL, NULL);
	g_hash_table_iter_init(&each, remapped);
	while (g_hash_table_iter_next(&each, &pid, &is_traced))
		rescan(follower, GPOINTER_TO_INT(pid), is_traced);
	follower->next_shedding = MIN(follower->next_shedding, start + KEEP_SYMBOLS_FOR);
	follower->next_rescan = start + MIN((kernel_now() - start) * RESCAN_PACE, SECOND / 4);
}

/* Another process has started a file that is probed for everyone, and is paying for it. */
static void confine(struct follower *follower, struct binary *binary)
{
	GHashTableIter each;
	void *pid, *modules;

	if (!attacher_begin_confining(follower->with.attacher, binary))
		return;
	g_hash_table_iter_init(&each, follower->modules);
	while (g_hash_table_iter_next(&each, &pid, &modules)) {
		g_autoptr(GError) error = NULL;
		const struct resolution *resolution =
			resolver_resolve(follower->with.resolver, modules, &error);

		if (!resolution || !attacher_attach(follower->with.attacher, GPOINTER_TO_INT(pid),
						    resolution->hooks, false, &error))
			complain(follower, error);
	}
	attacher_end_confining(follower->with.attacher);
	notice_once(follower->with.notices,
		    "an untraced process runs %s too, and is now spared its probes\n"
		    "  from here on, a target's child is probed a moment after it is forked",
		    binary_path(binary));
}

static void review(struct follower *follower)
{
	const struct hooks *hooks = follower->with.hooks;
	struct counters *counters = hooks->kernel->counters;

	follower->next_review = kernel_now() + LEASE_PERIOD;
	review_leases(follower);
	attacher_outlive_threads(follower->with.attacher);
	if (counters->stray_hits < MAX_STRAY_HITS)
		return;
	confine(follower, hooks->places[counters->stray_site].hook->binary);
	counters->stray_hits = 0;
}

static void shed(struct follower *follower)
{
	binary_cache_shed(follower->with.binaries);
	malloc_trim(0);
	follower->next_shedding = NEVER;
}

static void inherit(struct follower *follower, pid_t parent, pid_t child)
{
	GArray *modules = g_hash_table_lookup(follower->modules, GINT_TO_POINTER(parent));
	g_autoptr(GError) error = NULL;

	if (modules)
		g_hash_table_insert(follower->modules, GINT_TO_POINTER(child),
				    g_array_ref(modules));
	if (g_hash_table_contains(follower->remapped, GINT_TO_POINTER(parent)))
		g_hash_table_insert(follower->remapped, GINT_TO_POINTER(child),
				    GINT_TO_POINTER(true));
	if (follower->with.has_probes)
		g_queue_push_tail(&follower->children,
				  g_memdup2(&(struct child){ child, kernel_now() + CHILDHOOD },
					    sizeof(struct child)));
	if (!attacher_inherit(follower->with.attacher, parent, child, &error))
		complain(follower, error);
}

static void forget(struct follower *follower, pid_t pid)
{
	g_hash_table_remove(follower->modules, GINT_TO_POINTER(pid));
	g_hash_table_remove(follower->remapped, GINT_TO_POINTER(pid));
	attacher_forget(follower->with.attacher, pid);
	stacks_forget(follower->with.stacks, pid);
}

static bool maps_file(const GArray *modules, const struct binary *binary)
{
	array_each(struct module, module, modules)
		if (module->binary == binary)
			return true;
	return false;
}

/* What is noted of a return address holds for every process, so each gets the probe. */
static void probe_return(struct follower *follower, const struct follower_errand *errand)
{
	const GArray *modules =
		g_hash_table_lookup(follower->modules, GINT_TO_POINTER(errand->pid));
	const struct module *caller =
		modules ? modules_find(modules, errand->return_address) : NULL;

	if (!caller || follower->n_learnt_returns++ >= MAX_LEARNT_RETURNS)
		return;

	struct hook *hook = resolver_return_hook(follower->with.resolver, caller->binary,
						 errand->return_address - caller->bias);
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();
	GHashTableIter each;
	void *pid, *mapped;

	if (!hook)
		return;
	g_ptr_array_add(hooks, hook);
	g_hash_table_iter_init(&each, follower->modules);
	while (g_hash_table_iter_next(&each, &pid, &mapped))
		if (maps_file(mapped, hook->binary) &&
		    !attacher_attach(follower->with.attacher, GPOINTER_TO_INT(pid), hooks, false,
				     NULL))
			return;
	hook->attached_at = kernel_now();
	hooks_note_return(follower->with.hooks, errand->callee,
			  errand->return_address - errand->bias, hook);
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
		inherit(follower, errand->parent, errand->pid);
		break;
	case ERRAND_REMAPPED:
		if (errand->is_traced)
			attacher_add(follower->with.attacher, errand->pid);
		g_hash_table_insert(follower->remapped, GINT_TO_POINTER(errand->pid),
				    GINT_TO_POINTER(errand->is_traced));
		break;
	case ERRAND_EXITED:
		forget(follower, errand->pid);
		break;
	case ERRAND_RETURN:
		probe_return(follower, errand);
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

/* Returns when the next one will be grown. */
static nanos_t rescan_grown_children(struct follower *follower)
{
	struct child *child;

	while ((child = g_queue_peek_head(&follower->children)) &&
	       child->grown_at <= kernel_now()) {
		if (g_hash_table_contains(follower->modules, GINT_TO_POINTER(child->pid)))
			g_hash_table_insert(follower->remapped, GINT_TO_POINTER(child->pid),
					    GINT_TO_POINTER(true));
		g_free(g_queue_pop_head(&follower->children));
	}
	return child ? child->grown_at : NEVER;
}

/* Does what is due, and returns when more will be. */
static nanos_t keep_schedule(struct follower *follower)
{
	nanos_t next_child = rescan_grown_children(follower);

	if (kernel_now() >= follower->next_turn)
		turn(follower);
	if (kernel_now() >= follower->next_cgroup_scan)
		scan_cgroup(follower);
	if (kernel_now() >= follower->next_review)
		review(follower);
	if (kernel_now() >= follower->next_shedding)
		shed(follower);
	if (g_hash_table_size(follower->remapped) && kernel_now() >= follower->next_rescan)
		rescan_all(follower);

	nanos_t due = MIN(next_child, MIN(follower->next_turn, follower->next_cgroup_scan));

	due = MIN(due, MIN(follower->next_review, follower->next_shedding));

	return g_hash_table_size(follower->remapped) ? MIN(due, follower->next_rescan) : due;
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
	follower->leases = leases_new(options->hooks, options->attacher, options->notices);
	follower->errands = g_async_queue_new_full(g_free);
	follower->news = g_async_queue_new_full(news_free);
	follower->modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	follower->remapped = g_hash_table_new(NULL, NULL);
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
	g_queue_clear_full(&follower->children, g_free);
	leases_free(follower->leases);
	g_hash_table_unref(follower->modules);
	g_hash_table_unref(follower->remapped);
	g_free(follower);
}

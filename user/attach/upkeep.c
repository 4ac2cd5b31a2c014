#include "attach/upkeep.h"

#include <malloc.h>

#include "attach/leases.h"
#include "capture/targets.h"
#include "proc/procfs.h"

/* A compiler in the target maps code all the time: spend one part in this many on looking. */
#define RESCAN_PACE 5
#define MAX_LEARNT_RETURNS 256
#define CHILDHOOD SECOND
/* What untraced processes may lose to our breakpoints: a few milliseconds, all told. */
#define MAX_STRAY_HITS 1000
/* Symbols are most of our heap, and are needed again only for a new program or library. */
#define KEEP_SYMBOLS_FOR (5 * SECOND)

struct child {
	pid_t pid;
	nanos_t grown_at;
};

struct upkeep {
	const struct probe_manager_options *with;
	GAsyncQueue *news;
	GHashTable *modules;  /* of each traced process, by pid */
	GHashTable *remapped; /* by pid: whether it is traced */
	struct leases *leases;
	GQueue children; /* of struct child, which lack what attacher_inherit() leaves out */
	nanos_t next_rescan, next_review, next_shedding;
	unsigned n_learnt_returns;
};

static void complain(struct upkeep *upkeep, const GError *error)
{
	notice_once(upkeep->with->notices, "a process goes without probes: %s", error->message);
}

/*
 * Comes between planning hooks and attaching them, so that none goes into a file that has changed.
 * One that was only touched, say, is still in use, and is probed anew.
 */
static void review_leases(struct upkeep *upkeep)
{
	GHashTableIter each;
	void *pid;

	if (!leases_review(upkeep->leases))
		return;
	g_hash_table_iter_init(&each, upkeep->modules);
	while (g_hash_table_iter_next(&each, &pid, NULL))
		g_hash_table_insert(upkeep->remapped, pid, GINT_TO_POINTER(true));
}

bool upkeep_attach(struct upkeep *upkeep, pid_t pid, GArray *modules, GError **error)
{
	const struct resolution *resolution =
		resolver_resolve(upkeep->with->resolver, modules, error);

	if (!resolution)
		return false;
	g_hash_table_insert(upkeep->modules, GINT_TO_POINTER(pid), g_array_ref(modules));
	review_leases(upkeep);
	if (resolution->service) {
		g_auto(GStrv) arguments = procfs_arguments(pid);
		struct probe_update news = { .pid = pid, .service = resolution->service->service };

		if (arguments)
			news.instance = profile_instance(resolution->service,
							 (const char *const *)arguments);
		g_async_queue_push(upkeep->news, g_memdup2(&news, sizeof(news)));
	}

	bool may_fork = resolution->hooks->len &&
			(upkeep->with->expects_children || program_imports(modules, "fork"));

	return attacher_attach(upkeep->with->attacher, pid, resolution->hooks, may_fork, error);
}

static void rescan(struct upkeep *upkeep, pid_t pid, bool is_traced)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) modules = NULL;

	/* If that fails, it has mostly just exited. */
	if (is_traced && upkeep->with->has_probes)
		modules = modules_of_process(upkeep->with->binaries, pid, NULL);
	if (modules && !upkeep_attach(upkeep, pid, modules, &error))
		complain(upkeep, error);
	unwinder_watch(upkeep->with->unwinder, pid);
}

static void rescan_all(struct upkeep *upkeep)
{
	nanos_t start = clock_now();
	g_autoptr(GHashTable) remapped = upkeep->remapped;
	GHashTableIter each;
	void *pid, *is_traced;

	upkeep->remapped = g_hash_table_new(NULL, NULL);
	g_hash_table_iter_init(&each, remapped);
	while (g_hash_table_iter_next(&each, &pid, &is_traced))
		rescan(upkeep, GPOINTER_TO_INT(pid), is_traced);
	upkeep->next_shedding = MIN(upkeep->next_shedding, start + KEEP_SYMBOLS_FOR);
	upkeep->next_rescan = start + MIN((clock_now() - start) * RESCAN_PACE, SECOND / 4);
}

/* Another process has started a file that is probed for everyone, and is paying for it. */
static void confine(struct upkeep *upkeep, struct binary *binary)
{
	GHashTableIter each;
	void *pid, *modules;

	if (!attacher_begin_confining(upkeep->with->attacher, binary))
		return;
	g_hash_table_iter_init(&each, upkeep->modules);
	while (g_hash_table_iter_next(&each, &pid, &modules)) {
		g_autoptr(GError) error = NULL;
		const struct resolution *resolution =
			resolver_resolve(upkeep->with->resolver, modules, &error);

		review_leases(upkeep);
		if (!resolution || !attacher_attach(upkeep->with->attacher, GPOINTER_TO_INT(pid),
						    resolution->hooks, false, &error))
			complain(upkeep, error);
	}
	attacher_end_confining(upkeep->with->attacher);
	notice_once(upkeep->with->notices,
		    "an untraced process runs %s too, and is now spared its probes\n"
		    "  from here on, a target's child is probed a moment after it is forked",
		    binary_path(binary));
}

static void review(struct upkeep *upkeep)
{
	const struct hooks *hooks = upkeep->with->hooks;
	struct counters *counters = hooks->kernel->counters;

	upkeep->next_review = clock_now() + LEASE_PERIOD;
	review_leases(upkeep);
	attacher_outlive_threads(upkeep->with->attacher);
	if (counters->stray_hits < MAX_STRAY_HITS)
		return;
	confine(upkeep, hooks->places[counters->stray_site].hook->binary);
	counters->stray_hits = 0;
}

static void shed(struct upkeep *upkeep)
{
	binary_cache_shed(upkeep->with->binaries);
	malloc_trim(0);
	upkeep->next_shedding = NEVER;
}

void upkeep_inherit(struct upkeep *upkeep, pid_t parent, pid_t child)
{
	GArray *modules = g_hash_table_lookup(upkeep->modules, GINT_TO_POINTER(parent));
	g_autoptr(GError) error = NULL;

	if (modules)
		g_hash_table_insert(upkeep->modules, GINT_TO_POINTER(child), g_array_ref(modules));
	if (g_hash_table_contains(upkeep->remapped, GINT_TO_POINTER(parent)))
		g_hash_table_insert(upkeep->remapped, GINT_TO_POINTER(child),
				    GINT_TO_POINTER(true));
	if (upkeep->with->has_probes)
		g_queue_push_tail(&upkeep->children,
				  g_memdup2(&(struct child){ child, clock_now() + CHILDHOOD },
					    sizeof(struct child)));
	if (!attacher_inherit(upkeep->with->attacher, parent, child, &error))
		complain(upkeep, error);
}

void upkeep_forget(struct upkeep *upkeep, pid_t pid)
{
	g_hash_table_remove(upkeep->modules, GINT_TO_POINTER(pid));
	g_hash_table_remove(upkeep->remapped, GINT_TO_POINTER(pid));
	attacher_forget(upkeep->with->attacher, pid);
	stacks_forget(upkeep->with->stacks, pid);
}

static bool maps_file(const GArray *modules, const struct binary *binary)
{
	array_each(struct module, module, modules)
		if (module->binary == binary)
			return true;
	return false;
}

/* What is noted of a return address holds for every process, so each gets the probe. */
void upkeep_probe_return(struct upkeep *upkeep, const struct probe_task *errand)
{
	const GArray *modules = g_hash_table_lookup(upkeep->modules, GINT_TO_POINTER(errand->pid));
	const struct module *caller =
		modules ? modules_find(modules, errand->return_address) : NULL;

	if (!caller || upkeep->n_learnt_returns++ >= MAX_LEARNT_RETURNS)
		return;

	struct hook *hook = resolver_return_hook(upkeep->with->resolver, caller->binary,
						 errand->return_address - caller->bias);
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();
	GHashTableIter each;
	void *pid, *mapped;

	if (!hook)
		return;
	review_leases(upkeep);
	g_ptr_array_add(hooks, hook);
	g_hash_table_iter_init(&each, upkeep->modules);
	while (g_hash_table_iter_next(&each, &pid, &mapped))
		if (maps_file(mapped, hook->binary) &&
		    !attacher_attach(upkeep->with->attacher, GPOINTER_TO_INT(pid), hooks, false,
				     NULL))
			return;
	hook->attached_at = clock_now();
	hooks_note_return(upkeep->with->hooks, errand->callee,
			  errand->return_address - errand->bias, hook);
}

/* Returns when the next one will be grown. */
static nanos_t rescan_grown_children(struct upkeep *upkeep)
{
	struct child *child;

	while ((child = g_queue_peek_head(&upkeep->children)) && child->grown_at <= clock_now()) {
		if (g_hash_table_contains(upkeep->modules, GINT_TO_POINTER(child->pid)))
			g_hash_table_insert(upkeep->remapped, GINT_TO_POINTER(child->pid),
					    GINT_TO_POINTER(true));
		g_free(g_queue_pop_head(&upkeep->children));
	}
	return child ? child->grown_at : NEVER;
}

void upkeep_note_remapped(struct upkeep *upkeep, pid_t pid, bool is_traced)
{
	if (is_traced)
		attacher_add(upkeep->with->attacher, pid);
	g_hash_table_insert(upkeep->remapped, GINT_TO_POINTER(pid), GINT_TO_POINTER(is_traced));
}

nanos_t upkeep_run(struct upkeep *upkeep)
{
	nanos_t next_child = rescan_grown_children(upkeep);

	if (clock_now() >= upkeep->next_review)
		review(upkeep);
	if (clock_now() >= upkeep->next_shedding)
		shed(upkeep);
	if (g_hash_table_size(upkeep->remapped) && clock_now() >= upkeep->next_rescan)
		rescan_all(upkeep);

	nanos_t due = MIN(next_child, MIN(upkeep->next_review, upkeep->next_shedding));

	return g_hash_table_size(upkeep->remapped) ? MIN(due, upkeep->next_rescan) : due;
}

struct upkeep *upkeep_new(const struct probe_manager_options *options, GAsyncQueue *news)
{
	struct upkeep *upkeep = g_new0(struct upkeep, 1);

	upkeep->with = options;
	upkeep->news = news;
	upkeep->leases = leases_new(options->hooks, options->attacher, options->notices);
	upkeep->modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	upkeep->remapped = g_hash_table_new(NULL, NULL);
	return upkeep;
}

void upkeep_free(struct upkeep *upkeep)
{
	g_queue_clear_full(&upkeep->children, g_free);
	leases_free(upkeep->leases);
	g_hash_table_unref(upkeep->modules);
	g_hash_table_unref(upkeep->remapped);
	g_free(upkeep);
}

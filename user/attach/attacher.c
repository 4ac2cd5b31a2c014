#include "attach/attacher.h"

#include <errno.h>
#include <sys/stat.h>

#include "attach/batch.h"
#include "attach/links.h"
#include "base/compare.h"
#include "proc/process.h"
#include "proc/procfs.h"

/* A link goes in and out whole, so dropping one hot probe redoes this many. */
#define SITES_PER_LINK 2048
#define MAPPED_INODES_LIFETIME SECOND

/* A process; or, as EVERY_PROCESS, all of them. */
struct host {
	GHashTable *identities;
	GPtrArray *batches;
};

struct attacher {
	struct hooks *hooks;
	struct notices *notices;
	struct gates *gates;
	bool is_classic, force, is_paused;

	GHashTable *hosts;      /* by pid */
	GHashTable *everywhere; /* by binary: whether it is probed for everyone, once decided */
	GHashTable *mapped_inodes;
	nanos_t mapped_at;
	const struct binary *confining;
};

static struct hook *hook_at(const GPtrArray *hooks, unsigned i)
{
	return hooks->pdata[i];
}

static int relink(struct attacher *attacher, struct batch *batch)
{
	int cause = batch_relink(attacher->gates, batch, attacher->is_paused);

	/* The kernel takes such a link, and then finds no process to put its breakpoints in. */
	if (!attacher->is_classic && batch->link && batch->thread != batch->pid)
		notice_once(attacher->notices,
			    "the main thread of process %d has exited, so its calls are missed\n"
			    "  trace it with --classic-probes",
			    batch->pid);
	return cause;
}

static unsigned count_probe_sites(const GPtrArray *hooks)
{
	unsigned n = 0;

	for (unsigned i = 0; i < hooks->len; i++)
		if (hook_at(hooks, i)->probe)
			n += hook_at(hooks, i)->n_sites;
	return n;
}

/* Empty once its hooks have been removed. */
static bool is_in_file(const struct batch *batch, const struct binary *binary)
{
	return batch->hooks->len && hook_at(batch->hooks, 0)->binary == binary;
}

static GPtrArray *all_batches(const struct attacher *attacher)
{
	GPtrArray *batches = g_ptr_array_new();
	GHashTableIter each;
	struct host *host;

	g_hash_table_iter_init(&each, attacher->hosts);
	while (g_hash_table_iter_next(&each, NULL, (void **)&host))
		g_ptr_array_extend(batches, host->batches, NULL, NULL);
	return batches;
}

/* Without those that are about to be replaced. */
static unsigned count_held_sites(const struct attacher *attacher)
{
	g_autoptr(GPtrArray) batches = all_batches(attacher);
	unsigned n = 0;

	for (unsigned i = 0; i < batches->len; i++) {
		const struct batch *batch = batches->pdata[i];

		if (batch->pid != EVERY_PROCESS || !is_in_file(batch, attacher->confining))
			n += count_probe_sites(batch->hooks);
	}
	return n;
}

static struct host *host_of(struct attacher *attacher, pid_t pid)
{
	struct host *host = g_hash_table_lookup(attacher->hosts, GINT_TO_POINTER(pid));

	if (!host) {
		host = g_new(struct host, 1);
		*host = (struct host){ g_hash_table_new(NULL, NULL), g_ptr_array_new() };
		g_hash_table_insert(attacher->hosts, GINT_TO_POINTER(pid), host);
	}
	return host;
}

static bool add_batch(struct attacher *attacher, pid_t pid, GPtrArray *hooks, GError **error)
{
	const struct hook *first = hooks->pdata[0];
	struct batch *batch =
		batch_new(attacher->gates, pid, hooks, first->binary == attacher->confining);

	if (!batch)
		return fail(error, "more than %d links of probes\n  trace fewer processes",
			    K_MAX_GATES);

	struct host *host = host_of(attacher, pid);
	int cause = relink(attacher, batch);

	for (unsigned i = 0; i < hooks->len; i++)
		g_hash_table_add(host->identities, (void *)hook_at(hooks, i)->identity);
	if (!cause) {
		g_ptr_array_add(host->batches, batch);
		return true;
	}
	batch_free(attacher->gates, batch);
	return cause == ESRCH ||
	       fail(error, "the kernel would not probe %s%s in %s: %s\n  %s", first->name,
		    hooks->len > 1 ? " and others" : "", binary_path(first->binary),
		    g_strerror(cause), link_remedy(cause));
}

void attacher_survey(struct attacher *attacher)
{
	if (attacher->mapped_inodes && clock_now() - attacher->mapped_at < MAPPED_INODES_LIFETIME)
		return;
	g_clear_pointer(&attacher->mapped_inodes, g_hash_table_unref);
	attacher->mapped_inodes = procfs_mapped_inodes(attacher->hosts);
	attacher->mapped_at = clock_now();
}

static bool is_mapped_by_others(struct attacher *attacher, const struct binary *binary)
{
	struct stat file;

	attacher_survey(attacher);
	return stat(binary_attach_path(binary), &file) ||
	       g_hash_table_contains(attacher->mapped_inodes, GSIZE_TO_POINTER(file.st_ino));
}

/* Decided at a file's first probe: later, some process would get a probe twice. */
static bool goes_everywhere(struct attacher *attacher, const struct hook *hook, bool may_fork)
{
	void *decision = NULL;

	if (!g_hash_table_lookup_extended(attacher->everywhere, hook->binary, NULL, &decision) &&
	    hook->probe) {
		decision =
			GINT_TO_POINTER(may_fork && !is_mapped_by_others(attacher, hook->binary));
		g_hash_table_insert(attacher->everywhere, hook->binary, decision);
	}
	return decision != NULL;
}

static int by_file(const void *left, const void *right)
{
	const struct hook *a = *(struct hook *const *)left, *b = *(struct hook *const *)right;

	return ORDER(a->binary, b->binary);
}

static GPtrArray *missing_hooks(struct attacher *attacher, pid_t pid, const GPtrArray *hooks)
{
	GHashTable *own = host_of(attacher, pid)->identities;
	GHashTable *common = host_of(attacher, EVERY_PROCESS)->identities;
	GPtrArray *missing = g_ptr_array_new();

	for (unsigned i = 0; i < hooks->len; i++) {
		struct hook *hook = hooks->pdata[i];

		if (!g_atomic_int_get(&hook->is_removed) &&
		    !g_hash_table_contains(own, hook->identity) &&
		    !g_hash_table_contains(common, hook->identity))
			g_ptr_array_add(missing, hook);
	}
	g_ptr_array_sort(missing, by_file); /* stable, so probes stay ahead of helpers */
	return missing;
}

bool attacher_attach(struct attacher *attacher, pid_t pid, const GPtrArray *hooks, bool may_fork,
		     GError **error)
{
	g_autoptr(GPtrArray) missing = missing_hooks(attacher, pid, hooks);
	g_autoptr(GPtrArray) batch = g_ptr_array_new();
	bool is_limited = attacher->is_classic && !attacher->force && missing->len;
	unsigned n_classic =
		is_limited ? count_held_sites(attacher) + count_probe_sites(missing) : 0;
	unsigned n_sites = 0;

	if (n_classic > MAX_CLASSIC_SITES)
		return fail_usage(
			error,
			"%u probe sites, and this kernel takes about 0.1 s to remove each\n"
			"  keep to %d sites, or pass --force; Linux 6.10 removes them at once",
			n_classic, MAX_CLASSIC_SITES);
	for (unsigned i = 0; i < missing->len; i++) {
		struct hook *hook = missing->pdata[i];

		g_ptr_array_add(batch, hook);
		n_sites += hook->n_sites;
		if (!attacher->is_classic && n_sites < SITES_PER_LINK && i + 1 < missing->len &&
		    hook_at(missing, i + 1)->binary == hook->binary)
			continue;

		bool everywhere = goes_everywhere(attacher, batch->pdata[0], may_fork);

		if (!add_batch(attacher, everywhere ? EVERY_PROCESS : pid, batch, error))
			return false;
		g_ptr_array_set_size(batch, 0);
		n_sites = 0;
	}
	return true;
}

bool attacher_inherit(struct attacher *attacher, pid_t parent, pid_t child, GError **error)
{
	const struct host *host = g_hash_table_lookup(attacher->hosts, GINT_TO_POINTER(parent));
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();

	for (unsigned i = 0; host && i < host->batches->len; i++)
		g_ptr_array_extend(hooks, ((struct batch *)host->batches->pdata[i])->hooks, NULL,
				   NULL);
	for (unsigned i = hooks->len; i--;)
		if (hook_at(hooks, i)->sees_unwinding)
			g_ptr_array_remove_index(hooks, i);
	return attacher_attach(attacher, child, hooks, true, error);
}

bool attacher_begin_confining(struct attacher *attacher, struct binary *binary)
{
	struct host *everyone = host_of(attacher, EVERY_PROCESS);

	if (!g_hash_table_lookup(attacher->everywhere, binary))
		return false;
	g_hash_table_insert(attacher->everywhere, binary, NULL);
	attacher->confining = binary;
	for (unsigned i = 0; i < everyone->batches->len; i++) {
		const struct batch *batch = everyone->batches->pdata[i];

		for (unsigned j = 0; is_in_file(batch, binary) && j < batch->hooks->len; j++)
			g_hash_table_remove(everyone->identities,
					    hook_at(batch->hooks, j)->identity);
	}
	return true;
}

void attacher_end_confining(struct attacher *attacher)
{
	g_autoptr(GPtrArray) batches = all_batches(attacher);
	GPtrArray *common = host_of(attacher, EVERY_PROCESS)->batches;

	/* With no system call between them, so that hardly a hit can fall into the gap. */
	for (unsigned i = 0; i < common->len; i++)
		batch_set_shut(attacher->gates, common->pdata[i],
			       is_in_file(common->pdata[i], attacher->confining));
	for (unsigned i = 0; i < batches->len; i++)
		if (((struct batch *)batches->pdata[i])->pid != EVERY_PROCESS)
			batch_set_shut(attacher->gates, batches->pdata[i], false);
	for (unsigned i = common->len; i--;)
		if (((struct batch *)common->pdata[i])->is_shut)
			batch_free(attacher->gates, g_ptr_array_steal_index(common, i));
	attacher->confining = NULL;
}

/* `is_due` may be NULL, for all. */
static void relink_all(struct attacher *attacher, bool (*is_due)(const struct batch *))
{
	g_autoptr(GPtrArray) batches = all_batches(attacher);

	for (unsigned i = 0; i < batches->len; i++) {
		struct batch *batch = batches->pdata[i];
		int cause = !is_due || is_due(batch) ? relink(attacher, batch) : 0;

		if (cause && cause != ESRCH)
			notice_once(attacher->notices, "probes in %s are lost: %s\n  %s",
				    binary_path(hook_at(batch->hooks, 0)->binary),
				    g_strerror(cause), link_remedy(cause));
	}
}

void attacher_prune(struct attacher *attacher)
{
	relink_all(attacher, batch_has_removed_hook);
}

static bool has_lost_its_thread(const struct batch *batch)
{
	return batch->link && batch->pid != EVERY_PROCESS &&
	       batch->thread != process_live_thread(batch->pid);
}

void attacher_outlive_threads(struct attacher *attacher)
{
	if (attacher->is_classic)
		relink_all(attacher, has_lost_its_thread);
}

void attacher_await_removals(struct attacher *attacher)
{
	gates_await_removals(attacher->gates);
}

void attacher_set_paused(struct attacher *attacher, bool is_paused)
{
	attacher->is_paused = is_paused;
	relink_all(attacher, NULL);
}

void attacher_add(struct attacher *attacher, pid_t pid)
{
	host_of(attacher, pid);
}

void attacher_forget(struct attacher *attacher, pid_t pid)
{
	struct host *host = g_hash_table_lookup(attacher->hosts, GINT_TO_POINTER(pid));

	if (!host)
		return;
	for (unsigned i = 0; i < host->batches->len; i++)
		batch_free(attacher->gates, host->batches->pdata[i]);
	g_hash_table_remove(attacher->hosts, GINT_TO_POINTER(pid));
	g_hash_table_unref(host->identities);
	g_ptr_array_unref(host->batches);
	g_free(host);
}

struct attacher *attacher_new(struct hooks *hooks, struct notices *notices, bool force)
{
	struct attacher *attacher = g_new0(struct attacher, 1);

	attacher->hooks = hooks;
	attacher->notices = notices;
	attacher->gates = gates_new(hooks);
	attacher->is_classic = !hooks->kernel->options.features.uprobe_multi;
	attacher->force = force;
	attacher->hosts = g_hash_table_new(NULL, NULL);
	attacher->everywhere = g_hash_table_new(NULL, NULL);
	return attacher;
}

void attacher_free(struct attacher *attacher)
{
	g_autoptr(GList) pids = g_hash_table_get_keys(attacher->hosts);

	for (GList *pid = pids; pid; pid = pid->next)
		attacher_forget(attacher, GPOINTER_TO_INT(pid->data));
	gates_free(attacher->gates);
	g_hash_table_unref(attacher->hosts);
	g_hash_table_unref(attacher->everywhere);
	g_clear_pointer(&attacher->mapped_inodes, g_hash_table_unref);
	g_free(attacher);
}

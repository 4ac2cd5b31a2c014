#include "capture/attacher.h"

#include <errno.h>
#include <sys/stat.h>

#include "capture/links.h"
#include "capture/procfs.h"

/* A link goes in and out whole, so dropping one hot probe redoes this many. */
#define SITES_PER_LINK 2048
#define MAPPED_INODES_LIFETIME SECOND

/* Hooks of one file that share a link. */
struct batch {
	pid_t pid;
	GPtrArray *hooks;
	GArray *link; /* NULL while paused */
	uint16_t gate;
};

/* A process; or, as EVERY_PROCESS, all of them. */
struct host {
	GHashTable *identities;
	GPtrArray *batches;
};

struct attacher {
	struct hooks *hooks;
	struct notices *notices;
	struct link_closer *closer;
	bool is_classic, force, is_paused;
	unsigned n_classic_sites;

	GHashTable *hosts;      /* by pid */
	GHashTable *everywhere; /* by binary: whether it is probed for everyone, once decided */
	GHashTable *mapped_inodes;
	nanos_t mapped_at;

	uint16_t next_gate;
	bool gate_in_use[K_MAX_GATES];
	uint8_t generations[K_MAX_GATES];
};

static struct hook *hook_at(const GPtrArray *hooks, unsigned i)
{
	return hooks->pdata[i];
}

static void switch_link(struct attacher *attacher, struct batch *batch, GArray *link)
{
	attacher->hooks->kernel->gates[batch->gate] = link ? attacher->generations[batch->gate] : 0;
	if (batch->link)
		link_close(attacher->closer, batch->link);
	batch->link = link;
}

/* Replaces the batch's link with one for the hooks that remain. Returns 0 or an errno value. */
static int relink(struct attacher *attacher, struct batch *batch)
{
	g_autoptr(GArray) offsets = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) semaphores = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) cookies = g_array_new(false, false, sizeof(uint64_t));
	uint8_t *generation = &attacher->generations[batch->gate];

	*generation = *generation % UINT8_MAX + 1;
	for (unsigned i = batch->hooks->len; i--;)
		if (g_atomic_int_get(&hook_at(batch->hooks, i)->is_removed))
			g_ptr_array_remove_index(batch->hooks, i);
	for (unsigned i = 0; i < batch->hooks->len && !attacher->is_paused; i++) {
		const struct hook *hook = batch->hooks->pdata[i];

		for (uint32_t site = hook->first_site; site < hook->first_site + hook->n_sites;
		     site++) {
			uint64_t cookie = K_COOKIE(site, batch->gate, *generation);

			g_array_append_val(offsets, attacher->hooks->places[site].offset);
			g_array_append_val(semaphores, attacher->hooks->places[site].semaphore);
			g_array_append_val(cookies, cookie);
		}
	}
	if (!cookies->len) {
		switch_link(attacher, batch, NULL);
		return 0;
	}

	struct link_request request = {
		binary_attach_path(hook_at(batch->hooks, 0)->binary),
		batch->pid,
		cookies->len,
		(void *)offsets->data,
		(void *)semaphores->data,
		(void *)cookies->data,
	};
	GArray *link = link_open(attacher->hooks->kernel, &request);
	int cause = link ? 0 : errno;

	switch_link(attacher, batch, link);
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

static void free_batch(struct attacher *attacher, struct batch *batch)
{
	switch_link(attacher, batch, NULL);
	attacher->gate_in_use[batch->gate] = false;
	g_ptr_array_unref(batch->hooks);
	g_free(batch);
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

/* In turn, so that a gate rests while the link that last used it is closing. */
static bool take_gate(struct attacher *attacher, uint16_t *gate)
{
	for (unsigned i = 0; i < K_MAX_GATES; i++) {
		*gate = attacher->next_gate++ % K_MAX_GATES;
		if (!attacher->gate_in_use[*gate]) {
			attacher->gate_in_use[*gate] = true;
			return true;
		}
	}
	return false;
}

static bool add_batch(struct attacher *attacher, pid_t pid, GPtrArray *hooks, GError **error)
{
	const struct hook *first = hooks->pdata[0];
	uint16_t gate;

	if (!take_gate(attacher, &gate))
		return fail(error, "more than %d links of probes\n  trace fewer processes",
			    K_MAX_GATES);

	struct batch *batch = g_new(struct batch, 1);
	struct host *host = host_of(attacher, pid);

	*batch = (struct batch){ pid, g_ptr_array_copy(hooks, NULL, NULL), NULL, gate };

	int cause = relink(attacher, batch);

	for (unsigned i = 0; i < hooks->len; i++)
		g_hash_table_add(host->identities, (void *)hook_at(hooks, i)->identity);
	if (!cause) {
		g_ptr_array_add(host->batches, batch);
		attacher->n_classic_sites +=
			attacher->is_classic ? count_probe_sites(batch->hooks) : 0;
		return true;
	}
	free_batch(attacher, batch);
	return cause == ESRCH ||
	       fail(error, "the kernel would not probe %s%s in %s: %s\n  %s", first->name,
		    hooks->len > 1 ? " and others" : "", binary_path(first->binary),
		    g_strerror(cause), link_remedy(cause));
}

static bool is_mapped_by_others(struct attacher *attacher, const struct binary *binary)
{
	struct stat file;

	if (!attacher->mapped_inodes ||
	    kernel_now() - attacher->mapped_at > MAPPED_INODES_LIFETIME) {
		g_clear_pointer(&attacher->mapped_inodes, g_hash_table_unref);
		attacher->mapped_inodes = procfs_mapped_inodes(attacher->hosts);
		attacher->mapped_at = kernel_now();
	}
	return stat(binary_attach_path(binary), &file) ||
	       g_hash_table_contains(attacher->mapped_inodes, GSIZE_TO_POINTER(file.st_ino));
}

/* Decided at a file's first probe and never changed, or some process would get a probe twice. */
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

	return (a->binary > b->binary) - (a->binary < b->binary);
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
	unsigned n_sites = 0, n_classic = attacher->n_classic_sites + count_probe_sites(missing);

	if (attacher->is_classic && !attacher->force && n_classic > MAX_CLASSIC_SITES)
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

static bool has_removed_hook(const struct batch *batch)
{
	for (unsigned i = 0; i < batch->hooks->len; i++)
		if (g_atomic_int_get(&hook_at(batch->hooks, i)->is_removed))
			return true;
	return false;
}

static void relink_all(struct attacher *attacher, bool only_changed)
{
	GHashTableIter each;
	struct host *host;

	g_hash_table_iter_init(&each, attacher->hosts);
	while (g_hash_table_iter_next(&each, NULL, (void **)&host))
		for (unsigned i = 0; i < host->batches->len; i++) {
			struct batch *batch = host->batches->pdata[i];
			int cause = !only_changed || has_removed_hook(batch)
					    ? relink(attacher, batch)
					    : 0;

			if (cause && cause != ESRCH)
				notice_once(attacher->notices, "probes in %s are lost: %s\n  %s",
					    binary_path(hook_at(batch->hooks, 0)->binary),
					    g_strerror(cause), link_remedy(cause));
		}
}

void attacher_prune(struct attacher *attacher)
{
	relink_all(attacher, true);
}

void attacher_await_removals(struct attacher *attacher)
{
	link_closer_free(attacher->closer);
	attacher->closer = link_closer_new();
}

void attacher_set_paused(struct attacher *attacher, bool is_paused)
{
	attacher->is_paused = is_paused;
	relink_all(attacher, false);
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
	for (unsigned i = 0; i < host->batches->len; i++) {
		struct batch *batch = host->batches->pdata[i];

		attacher->n_classic_sites -=
			attacher->is_classic ? count_probe_sites(batch->hooks) : 0;
		free_batch(attacher, batch);
	}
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
	attacher->closer = link_closer_new();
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
	link_closer_free(attacher->closer);
	g_hash_table_unref(attacher->hosts);
	g_hash_table_unref(attacher->everywhere);
	g_clear_pointer(&attacher->mapped_inodes, g_hash_table_unref);
	g_free(attacher);
}

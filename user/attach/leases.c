#include "attach/leases.h"

#include "binary/lease.h"

struct leases {
	struct hooks *hooks;
	struct attacher *attacher;
	struct notices *notices;
	GHashTable *files; /* the binaries that have hooks, which keep them alive */
	unsigned n_hooks_seen;
};

struct leases *leases_new(struct hooks *hooks, struct attacher *attacher, struct notices *notices)
{
	struct leases *leases = g_new(struct leases, 1);

	*leases = (struct leases){ hooks, attacher, notices, g_hash_table_new(NULL, NULL), 0 };
	return leases;
}

void leases_free(struct leases *leases)
{
	g_hash_table_unref(leases->files);
	g_free(leases);
}

static int give_up_if_outdated(void *binary, void *unused G_GNUC_UNUSED, void *context)
{
	struct leases *leases = context;
	const GPtrArray *all = leases->hooks->all;

	if (!binary_is_outdated(binary))
		return false;
	for (unsigned i = 0; i < all->len; i++)
		if (((struct hook *)all->pdata[i])->binary == binary)
			hooks_mute(leases->hooks, all->pdata[i]);
	attacher_prune(leases->attacher);
	attacher_await_removals(leases->attacher);
	binary_release(binary);
	notice_once(leases->notices, "%s is being overwritten, so its probes were removed",
		    binary_path(binary));
	return true;
}

bool leases_review(struct leases *leases)
{
	const GPtrArray *all = leases->hooks->all;

	for (; leases->n_hooks_seen < all->len; leases->n_hooks_seen++) {
		const struct hook *hook = all->pdata[leases->n_hooks_seen];

		if (g_hash_table_add(leases->files, hook->binary))
			binary_lease(hook->binary);
	}
	return g_hash_table_foreach_remove(leases->files, give_up_if_outdated, leases) > 0;
}

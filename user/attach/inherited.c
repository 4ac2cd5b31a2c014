#include "attach/inherited.h"

#include <bpf/bpf.h>

#include "base/each.h"
#include "base/log.h"

struct inherited_layout {
	uint64_t hash;
	struct inherited_key key; /* without an address */
	GHashTable *hooks;        /* struct entered_hook, by hook */
	unsigned n_references;
};

struct entered_hook {
	const struct hook *hook;
	uint64_t bias;
	nanos_t entered_at; /* NEVER if the kernel's table had no room */
};

struct inherited {
	struct kernel *kernel;
	const struct hooks *hooks;
	GHashTable *layouts; /* by hash */
	nanos_t enabled_at;  /* NEVER if it is not, or can't be */
	bool has_tried;
};

struct inherited *inherited_new(struct kernel *kernel, const struct hooks *hooks)
{
	struct inherited inherited = { kernel, hooks, g_hash_table_new(g_int64_hash, g_int64_equal),
				       NEVER, false };

	return g_memdup2(&inherited, sizeof(inherited));
}

void inherited_free(struct inherited *inherited)
{
	g_assert(!g_hash_table_size(inherited->layouts));
	g_hash_table_unref(inherited->layouts);
	g_free(inherited);
}

void inherited_enable(struct inherited *inherited)
{
	if (inherited->has_tried)
		return;
	inherited->has_tried = true;
	if (kernel_watch_inherited_hits(inherited->kernel))
		inherited->enabled_at = clock_now();
	log_debug(inherited->enabled_at == NEVER
			  ? "a forked child will miss calls until it has links of its own"
			  : "a forked child's hits will be seen from its start");
}

struct inherited_layout *inherited_layout(struct inherited *inherited,
					  const struct process_layout *found)
{
	uint64_t hash = hash_mix(hash_mix(found->start_code, found->end_code), found->start_stack);
	struct inherited_layout *layout = g_hash_table_lookup(inherited->layouts, &hash);

	if (!layout) {
		layout = g_new(struct inherited_layout, 1);
		*layout = (struct inherited_layout){
			.hash = hash,
			.key = { found->start_code, found->end_code, found->start_stack, 0 },
			.hooks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		};
		g_hash_table_add(inherited->layouts, layout);
	}
	return inherited_layout_ref(layout);
}

struct inherited_layout *inherited_layout_ref(struct inherited_layout *layout)
{
	layout->n_references++;
	return layout;
}

static bool write_sites(struct inherited *inherited, const struct inherited_layout *layout,
			const struct entered_hook *entered, bool is_wanted)
{
	const struct hook *hook = entered->hook;
	int map = inherited->kernel->inherited_sites_fd;
	struct inherited_key key = layout->key;
	bool ok = true;

	for (uint32_t site = hook->first_site; site < hook->first_site + hook->n_sites; site++) {
		key.address = entered->bias + inherited->hooks->sites[site].rule.address;
		ok &= !(is_wanted ? bpf_map_update_elem(map, &key, &site, BPF_NOEXIST)
				  : bpf_map_delete_elem(map, &key));
	}
	return ok;
}

void inherited_layout_unref(struct inherited *inherited, struct inherited_layout *layout)
{
	if (!layout || --layout->n_references)
		return;
	hash_each(struct entered_hook, entered, layout->hooks)
		write_sites(inherited, layout, entered, false);
	g_hash_table_remove(inherited->layouts, layout);
	g_hash_table_unref(layout->hooks);
	g_free(layout);
}

void inherited_add(struct inherited *inherited, struct inherited_layout *layout,
		   const GPtrArray *hooks, const GArray *modules)
{
	if (!inherited->kernel->options.features.inherited_hits)
		return;
	pointer_each(struct hook, hook, hooks) {
		const struct module *module = modules_find_binary(modules, hook->binary);

		if (!module || g_hash_table_contains(layout->hooks, hook))
			continue;

		struct entered_hook entered = { hook, module->bias, NEVER };

		if (write_sites(inherited, layout, &entered, true))
			entered.entered_at = clock_now();
		g_hash_table_insert(layout->hooks, hook, g_memdup2(&entered, sizeof(entered)));
	}
}

void inherited_remove_file(struct inherited *inherited, uint64_t file_id)
{
	hash_each(struct inherited_layout, layout, inherited->layouts)
		hash_each(struct entered_hook, entered, layout->hooks)
			if (entered->hook->file_id == file_id) {
				write_sites(inherited, layout, entered, false);
				g_hash_table_iter_remove(&entered_iter);
			}
}

bool inherited_covers(const struct inherited *inherited, const struct inherited_layout *layout,
		      const struct hook *hook, nanos_t forked_at)
{
	const struct entered_hook *entered =
		layout ? g_hash_table_lookup(layout->hooks, hook) : NULL;

	return entered && MAX(entered->entered_at, inherited->enabled_at) < forked_at;
}

#include "plan/resolver.h"

#include "base/each.h"
#include "base/log.h"
#include "binary/self_copy.h"
#include "plan/caveats.h"

#define MAX_RESOLUTIONS 256
/* Past these, looking up source lines would hold up the start by seconds. */
#define MAX_DEBUG_BYTES (32 << 20)
#define MAX_SOURCED_FUNCTIONS 1000
/* For each file; further callers are probed when they are seen to matter. */
#define MAX_CALLER_SITES 256
#define MAX_CLASSIC_CALLER_SITES 16

/* Functions that leave frames without returning from them. */
static const struct {
	const char *symbol;
	enum rule_exit exit;
} unwinders[] = {
	{ "__cxa_begin_catch", RULE_CATCHES },
	{ "longjmp", RULE_LONGJMP },
	{ "_longjmp", RULE_LONGJMP },
	{ "siglongjmp", RULE_LONGJMP },
	{ "__longjmp_chk", RULE_LONGJMP },
	{ "setcontext", RULE_SETS_CONTEXT },
	{ "swapcontext", RULE_SWAPS_CONTEXT },
	{ "jump_fcontext", RULE_JUMPS_CONTEXT },
	{ "ontop_fcontext", RULE_JUMPS_CONTEXT },
	/* What Rust's catch_unwind calls on a panic, under its older and its newer name. */
	{ "*3std9panicking3try7cleanup", RULE_CATCHES },
	{ "*3std9panicking12catch_unwind7cleanup", RULE_CATCHES },
};

struct resolver {
	struct hooks *hooks;
	struct chooser *chooser;
	struct notices *notices;
	bool is_classic;
	GHashTable *resolutions; /* by a hash of the binaries */
	GHashTable *files;       /* struct planned_file, by binary */
};

struct planned_file {
	GHashTable *hooks;  /* by a hash of what they are for */
	GPtrArray *returns; /* those among them that are helpers at return addresses */
};

static void free_planned_file(void *data)
{
	struct planned_file *file = data;

	g_hash_table_unref(file->hooks);
	g_ptr_array_unref(file->returns);
	g_free(file);
}

static struct planned_file *planned_file(struct resolver *resolver, struct binary *binary)
{
	struct planned_file *file = g_hash_table_lookup(resolver->files, binary);

	if (!file) {
		file = g_new(struct planned_file, 1);
		*file = (struct planned_file){ g_hash_table_new(NULL, NULL), g_ptr_array_new() };
		g_hash_table_insert(resolver->files, binary, file);
	}
	return file;
}

static void free_resolution(void *data)
{
	struct resolution *resolution = data;

	g_array_unref(resolution->modules);
	g_ptr_array_unref(resolution->hooks);
	g_free(resolution->self_copy_sign);
	g_free(resolution);
}

struct resolver *resolver_new(struct hooks *hooks, struct chooser *chooser, struct notices *notices,
			      bool is_classic)
{
	struct resolver *resolver = g_new(struct resolver, 1);

	*resolver = (struct resolver){
		.hooks = hooks,
		.chooser = chooser,
		.notices = notices,
		.resolutions = g_hash_table_new_full(NULL, NULL, NULL, free_resolution),
		.files = g_hash_table_new_full(NULL, NULL, NULL, free_planned_file),
		.is_classic = is_classic,
	};
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	g_hash_table_unref(resolver->resolutions);
	g_hash_table_unref(resolver->files);
	g_free(resolver);
}

void resolver_forget(struct resolver *resolver, const struct binary *binary, nanos_t now)
{
	const struct planned_file *file = g_hash_table_lookup(resolver->files, binary);
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();

	/* A file that is named by its path has hooks in processes that don't map it. */
	hash_each(struct resolution, resolution, resolver->resolutions)
		if (file || modules_find_binary(resolution->modules, binary))
			g_hash_table_iter_remove(&resolution_iter);
	if (!file)
		return;
	hash_each(struct hook, hook, file->hooks)
		g_ptr_array_add(hooks, hook);
	log_debug("%s is no longer mapped: retired its %u hooks", binary_path(binary), hooks->len);
	hooks_retire(resolver->hooks, binary_id(binary), hooks, now);
	g_hash_table_remove(resolver->files, binary);
}

static void *helper_key(uint64_t address, enum rule_exit exit)
{
	return GSIZE_TO_POINTER(hash_mix(hash_mix(0, exit), address));
}

static struct hook *return_helper(struct resolver *resolver, struct binary *binary,
				  const struct site *site)
{
	struct planned_file *file = planned_file(resolver, binary);
	void *key = helper_key(site->address, RULE_RETURNED);
	struct hook *hook = g_hash_table_lookup(file->hooks, key);

	if (hook)
		return hook;
	hook = hooks_add_helper(resolver->hooks, binary, "the return from a tail call", site,
				RULE_RETURNED);
	if (hook) {
		g_hash_table_insert(file->hooks, key, hook);
		g_ptr_array_add(file->returns, hook);
	}
	return hook;
}

struct hook *resolver_return_hook(struct resolver *resolver, struct binary *binary,
				  uint64_t address)
{
	struct site site;

	if (!plan_return_site(binary, address, &site)) {
		if (!binary_has_unwind_tables_at(binary, address))
			notice_once(resolver->notices,
				    "%s has no unwind tables, so a call that ends in a jump is not "
				    "seen to return there: its span ends early, at the jump\n"
				    "  probe the function that it jumps to, or its caller",
				    binary_name(binary));
		return NULL;
	}
	g_hash_table_remove_all(resolver->resolutions); /* they lack the new hook */
	return return_helper(resolver, binary, &site);
}

static void probe_callers(struct resolver *resolver, struct binary *binary,
			  const GPtrArray *callees)
{
	g_autoptr(GArray) sites =
		plan_caller_returns((const struct function *const *)callees->pdata, callees->len);

	if (sites->len > (resolver->is_classic ? MAX_CLASSIC_CALLER_SITES : MAX_CALLER_SITES))
		return;
	array_each(struct site, site, sites)
		hooks_note_return(resolver->hooks, binary_id(binary), site->address,
				  return_helper(resolver, binary, site));
}

static void add_unwinder(struct resolver *resolver, const struct function *function,
			 enum rule_exit exit, GPtrArray *hooks)
{
	GHashTable *known = planned_file(resolver, function->binary)->hooks;
	void *key = helper_key(function->address, exit);
	struct hook *hook = g_hash_table_lookup(known, key);
	g_autoptr(GArray) sites = hook ? NULL : plan_function(function, PLAN_ENTRY_ONLY, NULL);

	if (sites) {
		hook = hooks_add_helper(resolver->hooks, function->binary, function_name(function),
					&g_array_index(sites, struct site, 0), exit);
		if (hook)
			g_hash_table_insert(known, key, hook);
		log_debug("planned a helper on %s in %s, to see calls that end without returning",
			  function_name(function), binary_name(function->binary));
	}
	if (hook && !g_ptr_array_find(hooks, hook, NULL))
		g_ptr_array_add(hooks, hook);
}

/* A library's copy matters only if something imports it; a program's own always does. */
static void add_unwinders(struct resolver *resolver, const GArray *modules, GPtrArray *hooks)
{
	for (size_t i = 0; i < G_N_ELEMENTS(unwinders); i++) {
		g_autoptr(GPtrArray) functions = g_ptr_array_new();
		bool is_imported = false;

		array_each(struct module, module, modules)
			is_imported =
				is_imported || binary_imports(module->binary, unwinders[i].symbol);
		array_each(struct module, module, modules)
			if (is_imported || module->is_program)
				lookup_symbol(module->binary, unwinders[i].symbol, functions);
		for (unsigned j = 0; j < functions->len; j++)
			add_unwinder(resolver, functions->pdata[j], unwinders[i].exit, hooks);
	}
}

/* What is gathered while one process's functions are planned. */
struct planning {
	GPtrArray *hooks;
	GHashTable *tail_callers; /* by binary: a GPtrArray of new functions that end in a jump */
	const GArray *modules;
	unsigned n_functions, n_skipped, n_moved;
	const struct hook *first_moved;
	bool any_timed;
};

/* A built-in profile's callers are left until a tail call is seen, since each costs on every call.
 */
static void note_tail_calls(struct planning *planning, const struct chosen_function *named,
			    const GArray *sites)
{
	const struct use *use = chosen_asking_use(named);
	struct binary *binary = named->function->binary;
	bool has_tail = false;

	array_each(struct site, site, sites)
		has_tail |= site->exit == SITE_TAIL;
	if (!has_tail || !use || use->profile->built_in)
		return;
	if (!g_hash_table_contains(planning->tail_callers, binary))
		g_hash_table_insert(planning->tail_callers, binary, g_ptr_array_new());
	g_ptr_array_add(g_hash_table_lookup(planning->tail_callers, binary),
			(void *)named->function);
}

static bool refuse(struct resolver *resolver, struct planning *planning,
		   const struct chosen_function *named, const char *reason, GError **error)
{
	const struct use *use = chosen_asking_use(named);
	const char *name = function_name(named->function);

	log_debug("skipped %s in %s: %s", name, binary_name(named->function->binary), reason);
	if (!use)
		planning->n_skipped++;
	else if (use->profile->built_in || use->line->optional)
		notice_once(resolver->notices, "%s: cannot probe %s: %s; going on without it",
			    use->line->origin, name, reason);
	else
		return fail(
			error,
			"cannot probe %s in %s: %s\n"
			"  probe a function that calls it, or name none and see the threads' waits",
			name, binary_name(named->function->binary), reason);
	return true;
}

static void *probe_key(const struct chosen_function *named)
{
	uint64_t hash = hash_mix(0, (uintptr_t)named->function);

	array_each(struct use, use, named->uses)
		hash = hash_mix(hash, (uintptr_t)use->line);
	return GSIZE_TO_POINTER(hash);
}

static void log_plan(const struct function *function, const GArray *sites)
{
	unsigned n_stepped = 0;

	array_each(struct site, site, sites)
		n_stepped += !site->emulated;
	log_debug("planned %s at %s+0x%" G_GINT64_MODIFIER "x: %u sites, %u of them single-stepped",
		  function_name(function), binary_name(function->binary), function->address,
		  sites->len, n_stepped);
}

/* With some of its sites and not others, its calls would never end. */
static bool is_moved(const struct resolver *resolver, const struct planning *planning,
		     const struct hook *hook)
{
	const struct module *module = modules_find_binary(planning->modules, hook->binary);

	for (uint32_t i = 0; module && i < hook->n_sites; i++) {
		uint64_t address = resolver->hooks->sites[hook->first_site + i].rule.address;

		if (address >= module->moved_start && address < module->moved_end)
			return true;
	}
	return false;
}

static void tell_of_moved(struct resolver *resolver, const struct planning *planning)
{
	if (!planning->n_moved)
		return;

	g_autofree char *more = g_strdup_printf(" and %u more", planning->n_moved - 1);

	notice_once(resolver->notices,
		    "cannot probe %s%s in %s: the process has moved that code to anonymous memory, "
		    "as for huge pages, where the kernel sets no probe\n"
		    "  start it without that, or use --profile none and see its waits and stacks",
		    planning->first_moved->name, planning->n_moved > 1 ? more : "",
		    binary_name(planning->first_moved->binary));
}

static bool plan_probe(struct resolver *resolver, struct planning *planning,
		       const struct chosen_function *named, GError **error)
{
	const struct function *function = named->function;
	GHashTable *known = planned_file(resolver, function->binary)->hooks;
	struct hook *hook = g_hash_table_lookup(known, probe_key(named));

	if (!hook) {
		g_autoptr(GError) refusal = NULL;
		g_autoptr(GArray) sites = hooks_plan(function, named->uses, &refusal);

		if (!sites)
			return refuse(resolver, planning, named, refusal->message, error);

		bool with_source = planning->n_functions <= MAX_SOURCED_FUNCTIONS &&
				   binary_debug_size(function->binary) <= MAX_DEBUG_BYTES;

		hook = hooks_add_probe(resolver->hooks, function, named->uses, sites, with_source,
				       error);
		if (!hook)
			return false;
		log_plan(function, sites);
		if (hook->omission)
			notice_once(resolver->notices, "%s", hook->omission);
		hook->follows_tails = chosen_asking_use(named) != NULL;
		g_hash_table_insert(known, probe_key(named), hook);
		caveats_tell(resolver->notices, named, with_source);
		note_tail_calls(planning, named, sites);
	}
	if (is_moved(resolver, planning, hook)) {
		planning->first_moved = planning->first_moved ?: hook;
		planning->n_moved++;
		hooks_note_moved(resolver->hooks, hook->name);
		return true;
	}
	planning->any_timed |= hook->probe->timed;
	g_ptr_array_add(planning->hooks, hook);
	return true;
}

static void add_helpers(struct resolver *resolver, struct planning *planning)
{
	GHashTableIter each = hash_begin(planning->tail_callers);
	void *binary, *callees;

	while (g_hash_table_iter_next(&each, &binary, &callees))
		probe_callers(resolver, binary, callees);
	array_each(struct module, module, planning->modules) {
		const struct planned_file *file =
			g_hash_table_lookup(resolver->files, module->binary);

		if (file)
			g_ptr_array_extend(planning->hooks, file->returns, NULL, NULL);
	}
	add_unwinders(resolver, planning->modules, planning->hooks);
}

static GPtrArray *plan_all(struct resolver *resolver, const GPtrArray *named, const GArray *modules,
			   GError **error)
{
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();
	g_autoptr(GHashTable) tail_callers =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	struct planning planning = { hooks, tail_callers, modules, .n_functions = named->len };

	for (unsigned i = 0; i < named->len; i++)
		if (!plan_probe(resolver, &planning, named->pdata[i], error))
			return NULL;
	if (planning.n_skipped)
		notice_once(resolver->notices,
			    "skipped %u of %u functions, which cannot be probed safely; "
			    "\"waitspan list\" says why",
			    planning.n_skipped, named->len);
	caveats_tell_of_globs(resolver->notices, named);
	tell_of_moved(resolver, &planning);
	if (planning.any_timed)
		add_helpers(resolver, &planning);
	return g_steal_pointer(&hooks);
}

const struct resolution *resolver_resolve(struct resolver *resolver, GArray *modules,
					  GError **error)
{
	uint64_t hash = 0;

	array_each(struct module, module, modules)
		hash = hash_mix(hash_mix(hash, binary_id(module->binary)),
				hash_mix(module->moved_start, module->moved_end));

	struct resolution *resolution = g_hash_table_lookup(resolver->resolutions, (void *)hash);

	if (resolution)
		return resolution;

	log_debug("planning for %s and its %u libraries",
		  binary_path(g_array_index(modules, struct module, 0).binary), modules->len - 1);

	const struct profile *service;
	g_autoptr(GPtrArray) named = chooser_apply(resolver->chooser, modules, &service, error);
	GPtrArray *hooks = named ? plan_all(resolver, named, modules, error) : NULL;

	if (!hooks)
		return NULL;
	if (g_hash_table_size(resolver->resolutions) == MAX_RESOLUTIONS)
		g_hash_table_remove_all(resolver->resolutions);
	resolution = g_new(struct resolution, 1);
	*resolution = (struct resolution){ g_array_ref(modules), hooks, service,
					   hooks->len ? self_copy_sign(modules) : NULL };
	g_hash_table_insert(resolver->resolutions, (void *)hash, resolution);
	return resolution;
}

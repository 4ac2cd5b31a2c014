#include "plan/chooser.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/each.h"
#include "base/log.h"
#include "binary/names.h"

struct chooser {
	const GPtrArray *profiles;
	struct notices *notices;
	GHashTable *selective; /* the profiles that match a target */
	GHashTable *found;     /* the lines that have named a function somewhere */
	GHashTable *unloaded;  /* a FILE given as a path that no target maps yet: its modules */
	GHashTable *variants;  /* profiles without offsets, by a hash of profile and build id */
};

bool use_is_by_glob(const struct use *use)
{
	return use->line->target == TARGET_NAME && lookup_is_glob(use->line->function);
}

const struct use *chosen_asking_use(const struct chosen_function *chosen)
{
	array_each(struct use, use, chosen->uses)
		if (!use_is_by_glob(use))
			return use;
	return NULL;
}

static bool matches(const struct profile *profile, const GArray *modules)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new();

	array_each(struct module, module, modules)
		g_ptr_array_add(paths, (void *)binary_path(module->binary));
	g_ptr_array_add(paths, NULL);
	return profile_matches(profile, (const char *const *)paths->pdata);
}

static const struct target *first_match(const struct profile *profile, const GArray *targets)
{
	array_each(struct target, target, targets)
		if (matches(profile, target->modules))
			return target;
	return NULL;
}

GPtrArray *chooser_built_in_profiles(const GArray *targets)
{
	GPtrArray *chosen = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);

	for (const char *const *name = profile_built_in_names(); *name; name++) {
		g_autoptr(Profile) profile = profile_load(*name, NULL);
		const struct target *match = profile ? first_match(profile, targets) : NULL;

		log_debug("profile %s matches %s", *name, match ? match->name : "no target");
		if (match)
			g_ptr_array_add(chosen, g_steal_pointer(&profile));
	}
	return chosen;
}

static const struct target *first_to_map(const char *file, const GArray *targets)
{
	array_each(struct target, target, targets)
		array_each(struct module, module, target->modules)
			if (binary_is_called(module->binary, file))
				return target;
	return NULL;
}

/* A probe on a file takes effect when it is mapped, so a library's first call isn't missed. */
static void open_unloaded(struct chooser *chooser, struct binary_cache *binaries, const char *file,
			  const GArray *targets)
{
	if (!file || !strchr(file, '/') || g_hash_table_contains(chooser->unloaded, file) ||
	    first_to_map(file, targets))
		return;

	pid_t pid = g_array_index(targets, struct target, 0).pid;
	/* A relative path is from our own folder, and so in our own root. */
	g_autofree char *absolute = g_canonicalize_filename(file, NULL);
	GArray *modules =
		modules_of_file_in(binaries, g_path_is_absolute(file) ? pid : getpid(), absolute);

	if (modules)
		g_hash_table_insert(chooser->unloaded, (void *)file, modules);
}

struct chooser *chooser_new(const GPtrArray *profiles, const GArray *targets,
			    struct binary_cache *binaries, struct notices *notices)
{
	struct chooser *chooser = g_new(struct chooser, 1);

	*chooser = (struct chooser){
		.profiles = profiles,
		.notices = notices,
		.selective = g_hash_table_new(NULL, NULL),
		.found = g_hash_table_new(NULL, NULL),
		.unloaded = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						  (GDestroyNotify)g_array_unref),
		.variants = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)profile_free),
	};
	for (unsigned i = 0; i < profiles->len; i++) {
		struct profile *profile = profiles->pdata[i];

		if (first_match(profile, targets))
			g_hash_table_add(chooser->selective, profile);
		array_each(struct spec_line, line, profile->lines)
			open_unloaded(chooser, binaries, line->file, targets);
	}
	return chooser;
}

void chooser_free(struct chooser *chooser)
{
	g_hash_table_unref(chooser->selective);
	g_hash_table_unref(chooser->found);
	g_hash_table_unref(chooser->unloaded);
	g_hash_table_unref(chooser->variants);
	g_free(chooser);
}

void chooser_keep_files(struct chooser *chooser, GHashTable *set)
{
	hash_each(GArray, modules, chooser->unloaded)
		if (binary_is_stale(g_array_index(modules, struct module, 0).binary))
			g_hash_table_iter_remove(&modules_iter);
		else
			modules_add_to_set(modules, set);
}

static char *pattern_of(const struct spec_line *line)
{
	if (line->target == TARGET_ADDRESS)
		return g_strdup_printf("0x%" PRIx64, line->address);
	if (line->target == TARGET_USDT)
		return g_strdup_printf("usdt:%s:%s", line->provider, line->function);
	return g_strdup(line->function);
}

/* One process, as it is being looked at. */
struct process_search {
	struct chooser *chooser;
	const GArray *modules;
	GPtrArray *named;
	GHashTable *by_function;
};

static const GArray *unloaded_file(const struct chooser *chooser, const struct spec_line *line)
{
	return line->file ? g_hash_table_lookup(chooser->unloaded, line->file) : NULL;
}

static GPtrArray *look_up(const struct process_search *search, const struct spec_line *line,
			  GError **error)
{
	g_autofree char *pattern = pattern_of(line);
	const GArray *unloaded = unloaded_file(search->chooser, line);
	g_auto(GStrv) choices = g_strsplit(pattern, "|", strstr(pattern, "operator|") ? 1 : 0);
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	for (char **choice = choices; *choice; choice++) {
		g_autoptr(GPtrArray) found = lookup_functions(
			unloaded ?: search->modules, unloaded ? NULL : line->file, *choice, error);

		if (!found)
			return NULL;
		pointer_each(struct function, function, found)
			if ((!line->takes || symbol_takes(function->symbol, line->takes)) &&
			    (choice == choices || !g_ptr_array_find(all, function, NULL)))
				g_ptr_array_add(all, function);
	}
	return g_steal_pointer(&all);
}

static bool members_resolve_here(const struct spec_line *line, const struct expr *expr,
				 void *search)
{
	g_autoptr(GPtrArray) functions = look_up(search, line, NULL);

	for (unsigned i = 0; functions && i < functions->len; i++)
		if (!members_resolve(functions->pdata[i], expr))
			return false;
	return functions != NULL;
}

static const struct profile *variant_for(struct process_search *search,
					 const struct profile *profile,
					 const struct binary *unknown)
{
	struct chooser *chooser = search->chooser;
	const char *build = binary_build_id(unknown) ?: binary_path(unknown);
	void *key = GSIZE_TO_POINTER(hash_text((uintptr_t)profile, build));
	struct profile *variant = g_hash_table_lookup(chooser->variants, key);
	g_autofree char *notice = NULL;

	if (variant)
		return variant;
	variant = profile_without_offsets(profile, members_resolve_here, search, &notice);
	g_hash_table_insert(chooser->variants, key, variant);
	if (notice)
		notice_once(chooser->notices, "%s", notice);
	return variant;
}

/* Without such a line, what a profile showed as requests would be pieces of them, or false hangs.
 */
static bool is_indispensable(const struct profile *profile, const struct spec_line *line)
{
	return profile->built_in && !line->optional &&
	       (line->role == ROLE_ROOT || line->role == ROLE_END);
}

/*
 * The profile itself, or what is left of it for a build that it doesn't know. Sets `missing` to an
 * indispensable line that names nothing here, if there is one.
 */
static const struct profile *fit(struct process_search *search, const struct profile *profile,
				 const struct spec_line **missing, GError **error)
{
	const struct binary *unknown = NULL;

	array_each(struct spec_line, line, profile->lines) {
		g_autoptr(GPtrArray) functions = look_up(search, line, error);

		if (!functions)
			return NULL;
		if (!functions->len && is_indispensable(profile, line))
			*missing = line;
		for (unsigned i = 0; i < functions->len; i++) {
			const struct function *function = functions->pdata[i];

			g_hash_table_add(search->chooser->found, line);
			if (!unknown &&
			    !profile_offsets_hold(profile, binary_build_id(function->binary)))
				unknown = function->binary;
		}
	}
	return unknown ? variant_for(search, profile, unknown) : profile;
}

static void free_named(void *data)
{
	struct chosen_function *named = data;

	g_array_unref(named->uses);
	g_free(named);
}

static void add_use(struct process_search *search, const struct function *function, struct use use)
{
	struct chosen_function *named = g_hash_table_lookup(search->by_function, function);

	if (!named) {
		named = g_new(struct chosen_function, 1);
		*named = (struct chosen_function){ function,
						   g_array_new(false, false, sizeof(use)) };
		g_ptr_array_add(search->named, named);
		g_hash_table_insert(search->by_function, (void *)function, named);
	}
	g_array_append_val(named->uses, use);
}

/* Whether it named anything. */
static bool add_uses(struct process_search *search, const struct profile *profile)
{
	bool any = false;

	array_each(struct spec_line, line, profile->lines) {
		g_autoptr(GPtrArray) functions = look_up(search, line, NULL);
		g_autofree char *pattern = pattern_of(line);

		log_debug("%s: %s matches %u functions", line->origin, pattern,
			  functions ? functions->len : 0);
		for (unsigned i = 0; functions && i < functions->len; i++, any = true)
			add_use(search, functions->pdata[i], (struct use){ profile, line });
	}
	return any;
}

GPtrArray *chooser_apply(struct chooser *chooser, const GArray *modules,
			 const struct profile **service, GError **error)
{
	g_autoptr(GPtrArray) named = g_ptr_array_new_with_free_func(free_named);
	g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
	struct process_search search = { chooser, modules, named, by_function };

	*service = NULL;
	for (unsigned i = 0; i < chooser->profiles->len; i++) {
		const struct profile *profile = chooser->profiles->pdata[i];
		bool is_selective = g_hash_table_contains(chooser->selective, profile);

		if (is_selective && !matches(profile, modules)) {
			log_debug("profile %s is skipped: it matches none of these files",
				  profile->name);
			continue;
		}

		const struct spec_line *missing = NULL;
		const struct profile *fitted = fit(&search, profile, &missing, error);

		if (!fitted)
			return NULL;
		if (missing && is_selective)
			notice_once(chooser->notices,
				    "%s: this build has no %s, so its requests can't be followed\n"
				    "  install its debug symbols, or trace it with --profile none "
				    "for its stalls",
				    missing->origin, missing->function);
		if (((!missing && add_uses(&search, fitted)) || is_selective) && !*service &&
		    profile->service)
			*service = fitted;
	}
	return g_steal_pointer(&named);
}

static bool check_line(struct chooser *chooser, const struct profile *profile,
		       const struct spec_line *line, const GArray *targets, GError **error)
{
	g_autofree char *pattern = pattern_of(line);
	const GArray *unloaded = unloaded_file(chooser, line);
	const struct target *target =
		line->file ? first_to_map(line->file, targets) : first_match(profile, targets);

	if (profile->built_in) {
		if (g_hash_table_contains(chooser->selective, profile) &&
		    !is_indispensable(profile, line))
			notice_once(chooser->notices,
				    "%s: this build has no %s; going on without it", line->origin,
				    pattern);
		return true;
	}
	if (line->takes && (unloaded || target || !line->file))
		return fail_usage(error,
				  "%s: no %s has parameters that match \"%s\"\n"
				  "  c++filt shows those of a symbol that \"nm -D\" lists",
				  line->origin, pattern, line->takes);
	if (unloaded)
		return lookup_explain_missing(unloaded, NULL, pattern, line->file, line->file,
					      error);
	if (line->file && !target) {
		notice_once(chooser->notices, "%s is not loaded; %s will be probed once it is",
			    line->file, pattern);
		return true;
	}
	target = target ?: &g_array_index(targets, struct target, 0);
	g_assert(target);

	g_autofree char *where = g_strdup_printf("%s (%d)", target->name, target->pid);
	g_autofree char *list_arguments = g_strdup_printf("-p %d", target->pid);

	return lookup_explain_missing(target->modules, line->file, pattern, where, list_arguments,
				      error);
}

bool chooser_check(struct chooser *chooser, const GArray *targets, GError **error)
{
	for (unsigned i = 0; i < chooser->profiles->len; i++) {
		const struct profile *profile = chooser->profiles->pdata[i];
		bool any = false;

		array_each(struct spec_line, line, profile->lines)
			if (g_hash_table_contains(chooser->found, line))
				any = true;
			else if (!line->optional &&
				 !check_line(chooser, profile, line, targets, error))
				return false;
		if (!any && profile->built_in)
			notice_once(chooser->notices,
				    "profile %s finds none of its functions in the targets so far\n"
				    "  to see what it needs: waitspan list --profiles",
				    profile->name);
	}
	return true;
}

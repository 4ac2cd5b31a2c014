#include "capture/targets.h"

#include "proc/procfs.h"

#define MAX_DESCRIBED 4
#define NAME_POLL_PERIOD (250 * MILLISECOND)

static void clear_target(void *data)
{
	struct target *target = data;

	g_free(target->name);
	g_array_unref(target->modules);
}

static GArray *named_pids(const struct capture_options *options, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));

	/* A list of PIDs is often a little out of date, and most of all in an incident. */
	for (size_t i = 0; i < options->n_pids; i++) {
		bool is_last_hope = !pids->len && i + 1 == options->n_pids;

		if (!is_last_hope && procfs_has_exited(options->pids[i]))
			continue;
		if (!procfs_check_target(options->pids[i], error))
			return NULL;
		g_array_append_val(pids, options->pids[i]);
	}
	return g_steal_pointer(&pids);
}

/* Profiles are chosen by the first targets, so there must be one. */
static GArray *await_named(const struct capture_options *options)
{
	for (bool has_told = false;; g_usleep(NAME_POLL_PERIOD / MICROSECOND)) {
		g_autoptr(GArray) pids = procfs_named(options->name);

		/* One that has only just started may be yet to load its libraries. */
		if (pids->len && has_told)
			g_usleep(NAME_POLL_PERIOD / MICROSECOND);
		if (pids->len)
			return g_steal_pointer(&pids);

		g_autofree char *text =
			g_strdup_printf("no program is called %s; waiting for one", options->name);

		if (!has_told)
			options->notice(text);
		has_told = true;
	}
}

static bool add_target(GArray *targets, pid_t pid, struct binary_cache *binaries, GError **error)
{
	struct target target = { pid, NULL, modules_of_process(binaries, pid, error) };

	if (!target.modules)
		return false;
	target.name = procfs_name(pid) ?: g_strdup("?");
	g_array_append_val(targets, target);
	return true;
}

GArray *targets_find(const struct capture_options *options, pid_t command,
		     struct binary_cache *binaries, GError **error)
{
	g_autoptr(GArray) targets = g_array_new(false, false, sizeof(struct target));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) pids = options->cgroup ? procfs_cgroup_members(options->cgroup, error)
				 : options->name ? await_named(options)
						 : named_pids(options, error);

	if (!pids)
		return NULL;
	g_array_set_clear_func(targets, clear_target);
	if (command)
		g_array_append_val(pids, command);

	/* The others may be gone in a moment, or be 32-bit, without spoiling the run. */
	unsigned n_required = options->cgroup || options->name ? 0 : pids->len;

	if (options->n_pids || options->name)
		procfs_add_descendants(pids);
	for (unsigned i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);

		if (g_hash_table_add(seen, GINT_TO_POINTER(pid)) &&
		    !add_target(targets, pid, binaries, i < n_required ? error : NULL) &&
		    i < n_required)
			return NULL;
	}
	if (targets->len)
		return g_steal_pointer(&targets);
	(void)fail(error, "no process to trace in %s\n  start its service first",
		   options->cgroup ?: options->name ?: "the options");
	return NULL;
}

GArray *targets_among(const GArray *pids, unsigned most, struct binary_cache *binaries)
{
	GArray *targets = g_array_new(false, false, sizeof(struct target));

	g_array_set_clear_func(targets, clear_target);
	array_each(pid_t, pid, pids)
		if (targets->len < most)
			add_target(targets, *pid, binaries, NULL);
	return targets;
}

bool targets_use_sockets(const GArray *targets, bool is_command)
{
	array_each(struct target, target, targets) {
		if (procfs_has_stream_socket(target->pid))
			return true;
		if (is_command && (modules_program_imports(target->modules, "accept") ||
				   modules_program_imports(target->modules, "accept4")))
			return true;
	}
	return false;
}

void targets_describe_absent(const struct capture_options *options, const GArray *targets,
			     GString *text)
{
	for (size_t i = 0; i < options->n_pids; i++) {
		bool is_found = false;

		array_each(const struct target, target, targets)
			is_found |= target->pid == options->pids[i];
		if (!is_found)
			g_string_append_printf(text, "; process %d has exited", options->pids[i]);
	}
}

bool target_is_named(const struct capture_options *options, const struct target *target)
{
	for (size_t i = 0; i < options->n_pids; i++)
		if (options->pids[i] == target->pid)
			return true;
	return false;
}

void targets_describe(const GArray *targets, GString *text)
{
	unsigned n = targets->len > MAX_DESCRIBED ? MAX_DESCRIBED - 1 : targets->len;

	for (unsigned i = 0; i < n; i++) {
		const struct target *target = &g_array_index(targets, struct target, i);

		g_string_append_printf(text, "%s%s (%d)", i ? ", " : "", target->name, target->pid);
	}
	if (n < targets->len)
		g_string_append_printf(text, " and %u more processes", targets->len - n);
}

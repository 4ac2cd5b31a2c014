#include "attach/processes.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "base/each.h"
#include "base/log.h"

/* A compiler in the target maps code all the time: spend one part in this many on looking. */
#define RESCAN_PACE 5
#define SWEEP_PERIOD (250 * MILLISECOND)
#define LIGHT_SWEEP_PERIOD (5 * SECOND)
#define MAX_LEARNT_RETURNS 256
/* Programs that copy their own code do so as they start. */
#define START_UP SECOND
/* Symbols are most of our heap, and are needed again only for a new program or library. */
#define KEEP_SYMBOLS_FOR (5 * SECOND)

struct traced_process {
	pid_t pid;
	GArray *modules;
	struct inherited_layout *layout; /* or NULL */
	nanos_t started_at;              /* when its program began to run */
	bool may_yet_move_code;          /* which gives no event, so it is looked at once more */
};

struct processes {
	struct processes_options with;
	GHashTable *traced;   /* by pid */
	GHashTable *remapped; /* by pid: whether it is traced */
	nanos_t next_rescan, next_sweep, next_shedding;
	GHashTable *learnt_returns; /* a set of the hooks, in files that are still mapped */
	bool has_found_stale;       /* the last sweep found a deleted or rewritten file */
};

static struct traced_process *find(struct processes *processes, pid_t pid)
{
	return g_hash_table_lookup(processes->traced, GINT_TO_POINTER(pid));
}

static void insert(struct processes *processes, struct traced_process process)
{
	struct traced_process *former = find(processes, process.pid);

	g_array_ref(process.modules);
	if (former) {
		g_array_unref(former->modules);
		inherited_layout_unref(processes->with.inherited, former->layout);
	}
	g_hash_table_insert(processes->traced, GINT_TO_POINTER(process.pid),
			    g_memdup2(&process, sizeof(process)));
}

static const struct traced_process *note_modules(struct processes *processes, pid_t pid,
						 GArray *modules)
{
	const struct traced_process *former = find(processes, pid);
	struct traced_process process = { pid, modules, .started_at = clock_now() };
	struct process_layout found;

	if (procfs_read_layout(pid, &found)) {
		process.layout = inherited_layout(processes->with.inherited, &found);
		/* A command that we hold has yet to start. */
		if (!former && procfs_debugger(pid) != getpid())
			process.started_at -= found.age;
	}
	if (former && former->layout == process.layout)
		process.started_at = former->started_at;
	insert(processes, process);
	return find(processes, pid);
}

static bool add_hooks(struct processes *processes, const struct traced_process *process,
		      const GPtrArray *hooks, nanos_t not_before, GError **error)
{
	pointer_each(struct hook, hook, hooks)
		leases_add(processes->with.leases, hook->binary);
	if (!link_table_add(processes->with.links, process->pid, hooks, not_before, error))
		return false;
	if (process->layout)
		inherited_add(processes->with.inherited, process->layout, hooks, process->modules);
	return true;
}

static nanos_t safe_to_probe_at(struct processes *processes, const struct traced_process *process,
				const struct resolution *resolution)
{
	nanos_t started_up_at = process->started_at + START_UP;

	if (!resolution->self_copy_sign || processes->with.force || started_up_at <= clock_now())
		return 0;
	notice_once(processes->with.notices,
		    "%s %s, so it may copy its own code as it starts, and a breakpoint would then "
		    "kill it: "
		    "its probes wait for a second\n"
		    "  if it does no such thing, --force probes it at once",
		    binary_name(g_array_index(process->modules, struct module, 0).binary),
		    resolution->self_copy_sign);
	return started_up_at;
}

bool processes_add(struct processes *processes, pid_t pid, GArray *modules, GError **error)
{
	const struct traced_process *process = note_modules(processes, pid, modules);
	const struct resolution *resolution =
		resolver_resolve(processes->with.resolver, modules, error);

	if (!resolution)
		return false;
	log_debug("process %d maps %u files, and should have %u hooks", pid, modules->len,
		  resolution->hooks->len);
	if (resolution->service) {
		g_auto(GStrv) arguments = procfs_arguments(pid);
		char *instance = arguments ? profile_instance(resolution->service,
							      (const char *const *)arguments)
					   : NULL;

		processes->with.on_label(pid, resolution->service, instance,
					 processes->with.context);
	}
	find(processes, pid)->may_yet_move_code =
		resolution->self_copy_sign && clock_now() < process->started_at + START_UP;
	if (resolution->hooks->len && modules_program_imports(modules, "fork"))
		inherited_enable(processes->with.inherited);
	return add_hooks(processes, process, resolution->hooks,
			 safe_to_probe_at(processes, process, resolution), error);
}

void processes_note_remapped(struct processes *processes, pid_t pid, bool is_traced)
{
	g_hash_table_insert(processes->remapped, GINT_TO_POINTER(pid), GINT_TO_POINTER(is_traced));
}

void processes_fork(struct processes *processes, pid_t parent, pid_t child, nanos_t forked_at)
{
	const struct traced_process *from = find(processes, parent);

	processes_remove(processes, child);
	if (g_hash_table_contains(processes->remapped, GINT_TO_POINTER(parent)) || !from)
		processes_note_remapped(processes, child, true);
	if (!from)
		return;
	if (processes->with.hooks->n_sites)
		inherited_enable(processes->with.inherited);
	link_table_fork(processes->with.links, parent, child, from->layout, forked_at);
	insert(processes,
	       (struct traced_process){ child, from->modules,
					from->layout ? inherited_layout_ref(from->layout) : NULL,
					.started_at = from->started_at });
}

void processes_remove(struct processes *processes, pid_t pid)
{
	struct traced_process *process = find(processes, pid);

	g_hash_table_remove(processes->remapped, GINT_TO_POINTER(pid));
	if (!process)
		return;
	link_table_remove_process(processes->with.links, pid);
	inherited_layout_unref(processes->with.inherited, process->layout);
	g_array_unref(process->modules);
	g_hash_table_remove(processes->traced, GINT_TO_POINTER(pid));
}

void processes_remove_exited(struct processes *processes)
{
	g_autoptr(GList) pids = g_hash_table_get_keys(processes->traced);

	for (GList *pid = pids; pid; pid = pid->next)
		if (kill(GPOINTER_TO_INT(pid->data), 0) && errno == ESRCH) {
			unwinder_forget(processes->with.unwinder, GPOINTER_TO_INT(pid->data));
			processes_remove(processes, GPOINTER_TO_INT(pid->data));
		}
}

/* hooks_note_return() marks the address as probed in all processes, so each gets the probe. */
void processes_probe_return(struct processes *processes, pid_t pid, uint64_t callee_file,
			    uint64_t callee_bias, uint64_t return_address)
{
	const struct traced_process *witness = find(processes, pid);
	const struct module *caller =
		witness ? modules_find(witness->modules, return_address) : NULL;

	if (!caller)
		return;
	if (g_hash_table_size(processes->learnt_returns) >= MAX_LEARNT_RETURNS) {
		notice_limit(processes->with.notices,
			     "functions that end in a jump have over " G_STRINGIFY(
				     MAX_LEARNT_RETURNS) " callers, so a span ends at its jump");
		return;
	}

	struct hook *hook = resolver_return_hook(processes->with.resolver, caller->binary,
						 return_address - caller->bias);
	g_autoptr(GPtrArray) hooks = g_ptr_array_new();

	if (!hook)
		return;
	g_hash_table_add(processes->learnt_returns, hook);
	g_ptr_array_add(hooks, hook);
	hash_each(struct traced_process, process, processes->traced)
		if (modules_find_binary(process->modules, hook->binary))
			add_hooks(processes, process, hooks, 0, NULL);
	link_table_update(processes->with.links, NULL);
	hook->attached_at = clock_now();
	hooks_note_return(processes->with.hooks, callee_file, return_address - callee_bias, hook);
}

static void rescan(struct processes *processes, pid_t pid, bool is_traced)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) modules = NULL;

	/* If that fails, it has mostly just exited. */
	if (is_traced && processes->with.has_probes)
		modules = modules_of_process(processes->with.binaries, pid, NULL);
	if (modules && !processes_add(processes, pid, modules, &error)) {
		g_prefix_error(&error, "a process goes without probes: ");
		notice_limit(processes->with.notices, error->message);
	}
	/* Its calls are being missed, while its stacks can wait. */
	if (modules)
		link_table_update(processes->with.links, NULL);
	unwinder_watch(processes->with.unwinder, pid);
}

static bool is_stuck(const GArray *stuck, pid_t pid)
{
	array_each(const struct locked_task, task, stuck)
		if ((pid_t)task->pid == pid)
			return true;
	return false;
}

static void rescan_all(struct processes *processes)
{
	nanos_t start = clock_now(), longest_pause = SECOND / 4;
	g_autoptr(GArray) stuck = stuck_find(processes->with.stuck);
	GHashTableIter each = hash_begin(processes->remapped);
	void *pid, *is_traced;

	while (g_hash_table_iter_next(&each, &pid, &is_traced)) {
		if (is_stuck(stuck, GPOINTER_TO_INT(pid)))
			continue;
		g_hash_table_iter_remove(&each);
		rescan(processes, GPOINTER_TO_INT(pid), is_traced);
	}
	if (binary_cache_take_refusals(processes->with.binaries))
		notice_limit(processes->with.notices,
			     "the targets map over " G_STRINGIFY(
				     MAX_CACHED_BINARIES) " files at once, so a further one is not "
							  "probed");
	processes->next_shedding = MIN(processes->next_shedding, start + KEEP_SYMBOLS_FOR);
	processes->next_rescan = start + MIN((clock_now() - start) * RESCAN_PACE, longest_pause);
}

static bool maps_any(const GArray *modules, GHashTable *binaries)
{
	array_each(const struct module, module, modules)
		if (g_hash_table_contains(binaries, module->binary))
			return true;
	return false;
}

static void let_go_of(struct processes *processes, struct binary *binary)
{
	hash_each(struct hook, hook, processes->learnt_returns)
		if (hook->file_id == binary_id(binary))
			g_hash_table_iter_remove(&hook_iter);
	leases_remove(processes->with.leases, binary);
	link_table_remove_file(processes->with.links, binary_id(binary));
	inherited_remove_file(processes->with.inherited, binary_id(binary));
	resolver_forget(processes->with.resolver, binary, clock_now());
}

/* A file that was deleted or rewritten has often been unloaded too, in a way that gave no event. */
static void sweep_files(struct processes *processes)
{
	g_autoptr(GHashTable) stale = binary_cache_find_stale(processes->with.binaries);
	g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	hash_each(struct traced_process, process, processes->traced) {
		if ((g_hash_table_size(stale) && maps_any(process->modules, stale)) ||
		    (process->may_yet_move_code && clock_now() >= process->started_at + START_UP))
			processes_note_remapped(processes, process->pid, true);
		if (g_hash_table_add(seen, process->modules))
			modules_add_to_set(process->modules, mapped);
	}
	processes->has_found_stale = g_hash_table_size(stale);
	chooser_keep_files(processes->with.chooser, mapped);

	g_autoptr(GPtrArray) unmapped = binary_cache_sweep(processes->with.binaries, mapped);

	pointer_each(struct binary, binary, unmapped)
		let_go_of(processes, binary);
	unwinder_sweep(processes->with.unwinder);
	processes->next_sweep =
		clock_now() + (processes->with.is_light ? LIGHT_SWEEP_PERIOD : SWEEP_PERIOD);
}

nanos_t processes_run(struct processes *processes)
{
	if (clock_now() >= processes->next_sweep)
		sweep_files(processes);
	if (g_hash_table_size(processes->remapped) && clock_now() >= processes->next_rescan) {
		rescan_all(processes);
		/* Until a rewritten file's old probes are retired, requests count as lacking them.
		 */
		if (processes->has_found_stale)
			sweep_files(processes);
	}
	if (clock_now() >= processes->next_shedding) {
		binary_cache_shed(processes->with.binaries);
		malloc_trim(0);
		processes->next_shedding = NEVER;
	}

	nanos_t due = MIN(processes->next_sweep, processes->next_shedding);

	return g_hash_table_size(processes->remapped) ? MIN(due, processes->next_rescan) : due;
}

struct processes *processes_new(const struct processes_options *options)
{
	struct processes *processes = g_new0(struct processes, 1);

	processes->with = *options;
	processes->traced = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	processes->remapped = g_hash_table_new(NULL, NULL);
	processes->learnt_returns = g_hash_table_new(NULL, NULL);
	return processes;
}

void processes_free(struct processes *processes)
{
	hash_each(struct traced_process, process, processes->traced) {
		inherited_layout_unref(processes->with.inherited, process->layout);
		g_array_unref(process->modules);
	}
	g_hash_table_unref(processes->traced);
	g_hash_table_unref(processes->remapped);
	g_hash_table_unref(processes->learnt_returns);
	g_free(processes);
}

bool processes_has(const struct processes *processes, pid_t pid)
{
	return g_hash_table_contains(processes->traced, GINT_TO_POINTER(pid));
}

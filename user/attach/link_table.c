#include "attach/link_table.h"

#include <errno.h>

#include "attach/batch.h"
#include "attach/closer.h"
#include "attach/priority.h"
#include "base/compare.h"
#include "base/each.h"
#include "base/lock.h"
#include "base/log.h"
#include "proc/process.h"

/* A link goes in and out whole, so dropping one hot probe redoes this many. */
#define SITES_PER_LINK 2048
/* Opening a link holds up every fork on the host, so a child that can wait must be this old. */
#define CHILDHOOD SECOND
#define RETRY_PERIOD SECOND
#define POLL_PERIOD (100 * MILLISECOND)
/* Closing a link removes children's inherited breakpoints, so idle links are closed in bulk. */
#define MAX_IDLE_LINKS 256
#define IDLE_LINK_LIFETIME (60 * SECOND)
/* The kernel closes classic probes one at a time, each in about 0.1 s. */
#define MAX_IDLE_CLASSIC_LINKS 8

struct linked_process {
	pid_t pid;
	GHashTable *identities; /* of its hooks */
	GPtrArray *batches;
	nanos_t late_since; /* when it was forked, while it lacks probes since then; or 0 */
};

/*
 * The lock is never held while a link opens. Only the probe manager's thread adds or removes a
 * process or a batch, so it may keep pointers to them meanwhile.
 */
struct link_table {
	struct link_table_options with;
	struct closer *closer;
	bool is_classic;

	pthread_mutex_t lock;
	struct gates gates;
	GHashTable *processes;  /* by pid */
	GHashTable *busy_files; /* a set of ids */
	unsigned paused;        /* enum pause_reason */
	nanos_t probing_since;
	nanos_t closed_before_stop; /* when the last link had closed, as the stop came */
	bool is_opening;
	GPtrArray *idle_links; /* replaced, or of processes that have exited */
	nanos_t idle_since;
	bool must_close_idle;
	uint32_t kept_for_task; /* the stuck one for which stuck_keep_links() was last called */
	struct late_children late;
};

#define batch_each(batch, table)                                              \
	hash_each(struct linked_process, batch##_process, (table)->processes) \
		pointer_each(struct batch, batch, batch##_process->batches)

static bool wants_breakpoints(const struct link_table *table)
{
	return !(table->paused & ~PAUSE_STARTING);
}

static void take_link(struct batch *batch, GPtrArray *links)
{
	if (batch->link)
		g_ptr_array_add(links, g_steal_pointer(&batch->link));
	batch->placed = 0;
}

static void tell_state(struct link_table *table, uint32_t probe, bool active)
{
	table->with.on_probe_state(probe, active, table->with.context);
}

static void set_probing(struct link_table *table, bool is_probing)
{
	if (is_probing == (table->probing_since != NEVER))
		return;
	table->probing_since = is_probing ? clock_now() : NEVER;
	/* No hit may be missed in the time that the stream gives the probes. */
	if (!is_probing)
		tell_state(table, ALL_PROBES, false);
	*table->with.kernel->probing = is_probing;
	if (is_probing)
		tell_state(table, ALL_PROBES, true);
}

/* A hook that comes back stays muted until every process has it again. */
static void set_muted(struct link_table *table, struct hook *hook, bool is_muted)
{
	struct site_rule *rules = table->with.kernel->rules + hook->first_site;

	if (rules->muted == is_muted)
		return;
	if (hook->probe && is_muted)
		tell_state(table, hook->probe->id, false);
	for (uint32_t i = 0; i < hook->n_sites; i++)
		rules[i].muted = is_muted;
	if (hook->probe && !is_muted)
		tell_state(table, hook->probe->id, true);
}

static void set_out(struct link_table *table, struct hook *hook, enum hook_out reason, bool is_out)
{
	if (!is_out) {
		hook->out &= ~reason;
	} else if (!(hook->out & HOOK_RETIRED) && hook->is_installed) {
		hook->out |= reason;
		set_muted(table, hook, true);
	}
}

static bool is_in_place(const struct batch *batch)
{
	return batch->placed == batch_wanted(batch);
}

static bool are_all_in_place(struct link_table *table)
{
	batch_each(batch, table)
		if (!is_in_place(batch) && batch->not_before <= clock_now())
			return false;
	return true;
}

void link_table_pause(struct link_table *table, enum pause_reason reason, bool is_paused)
{
	g_autoptr(GPtrArray) links = g_ptr_array_new();

	pthread_mutex_lock(&table->lock);
	if (reason == PAUSE_STOPPING && !(table->paused & PAUSE_STOPPING))
		table->closed_before_stop = closer_busy_until(table->closer);
	table->paused = is_paused ? table->paused | reason : table->paused & ~reason;
	if (reason == PAUSE_STARTING && !table->paused && are_all_in_place(table)) {
		table->probing_since = clock_now();
		*table->with.kernel->probing = true;
	} else if (reason == PAUSE_STARTING) {
		tell_state(table, ALL_PROBES, false);
	}
	if (!wants_breakpoints(table)) {
		set_probing(table, false);
		batch_each(batch, table)
			take_link(batch, links);
		g_ptr_array_extend(links, table->idle_links, NULL, NULL);
		g_ptr_array_set_size(table->idle_links, 0);
	}
	table->with.on_update_due(table->with.context);
	pthread_mutex_unlock(&table->lock);
	closer_close(table->closer, links);
}

void link_table_set_costly(struct link_table *table, struct hook *hook, bool is_costly)
{
	LOCKED(&table->lock);
	set_out(table, hook, HOOK_COSTLY, is_costly);
	table->with.on_update_due(table->with.context);
}

static void take_idle_links_of(struct link_table *table, uint64_t file_id, GPtrArray *links)
{
	for (unsigned i = table->idle_links->len; i--;)
		if (((struct link *)table->idle_links->pdata[i])->file_id == file_id)
			g_ptr_array_add(links, g_ptr_array_steal_index_fast(table->idle_links, i));
}

void link_table_set_file_busy(struct link_table *table, uint64_t file_id, bool is_busy)
{
	g_autoptr(GPtrArray) links = g_ptr_array_new();

	pthread_mutex_lock(&table->lock);
	if (is_busy)
		g_hash_table_add(table->busy_files, GSIZE_TO_POINTER(file_id));
	else
		g_hash_table_remove(table->busy_files, GSIZE_TO_POINTER(file_id));
	batch_each(batch, table) {
		if (batch_first(batch)->file_id != file_id)
			continue;
		pointer_each(struct hook, hook, batch->hooks)
			set_out(table, hook, HOOK_FILE_BUSY, is_busy);
		if (is_busy)
			take_link(batch, links);
	}
	take_idle_links_of(table, file_id, links);
	table->with.on_update_due(table->with.context);
	pthread_mutex_unlock(&table->lock);
	closer_close(table->closer, links);
}

nanos_t link_table_probing_since(struct link_table *table)
{
	LOCKED(&table->lock);
	return table->probing_since;
}

bool link_table_is_closing(struct link_table *table)
{
	LOCKED(&table->lock);
	return table->is_opening || closer_is_busy(table->closer);
}

static void add_if_blocked(const struct link *link, const GArray *stuck, GArray *fds,
			   const struct locked_task **blocker)
{
	const struct locked_task *task = link ? stuck_blocker(stuck, link->reach) : NULL;

	if (task) {
		g_array_append_vals(fds, link->fds, link->n_fds);
		*blocker = task;
	}
}

static void tell_of_stuck(struct link_table *table, const struct locked_task *task)
{
	notice_once(
		table->with.notices,
		"process %u is stuck in the kernel with its memory map locked\n"
		"  probes can't go in or come out until it moves again, and will then, even after "
		"waitspan has ended",
		task->pid);
}

void link_table_check_stuck(struct link_table *table, bool is_last)
{
	g_autoptr(GArray) stuck = stuck_find(table->with.stuck);
	g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
	const struct locked_task *blocker = NULL;

	LOCKED(&table->lock);
	if (stuck->len) {
		batch_each(batch, table)
			add_if_blocked(batch->link, stuck, fds, &blocker);
		pointer_each(struct link, link, table->idle_links)
			add_if_blocked(link, stuck, fds, &blocker);
	}
	/* A link that is being opened or closed may be stuck itself, and then so would a fork be.
	 */
	if (blocker && (table->is_opening || closer_is_busy(table->closer)))
		return;
	bool has_lasted = blocker && blocker->tid == table->kept_for_task;

	if (blocker && !has_lasted)
		stuck_keep_links(table->with.stuck, stuck, fds);
	/* On a busy disk, any process's page fault can last for one check. */
	if (has_lasted || (blocker && is_last))
		tell_of_stuck(table, blocker);
	table->kept_for_task = blocker ? blocker->tid : 0;
}

struct late_children link_table_late_children(struct link_table *table)
{
	LOCKED(&table->lock);

	struct late_children late = table->late;

	hash_each(struct linked_process, process, table->processes)
		late.n_missed += process->late_since > 0;
	return late;
}

static struct linked_process *process_of(struct link_table *table, pid_t pid)
{
	struct linked_process *process =
		g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));

	if (!process) {
		process = g_new(struct linked_process, 1);
		*process = (struct linked_process){ pid, g_hash_table_new(NULL, NULL),
						    g_ptr_array_new(), 0 };
		g_hash_table_insert(table->processes, GINT_TO_POINTER(pid), process);
	}
	return process;
}

static void install(struct link_table *table, struct hook *hook)
{
	const struct hooks *hooks = table->with.hooks;
	struct kernel *kernel = table->with.kernel;

	if (!hook->is_installed) {
		for (uint32_t site = hook->first_site; site < hook->first_site + hook->n_sites;
		     site++)
			kernel->rules[site] = hooks->sites[site].rule;
		for (uint32_t op = hook->first_op; op < hook->first_op + hook->n_ops; op++)
			kernel->ops[op] = hooks->ops[op];
		hook->is_installed = true;
	}
	set_out(table, hook, HOOK_FILE_BUSY,
		g_hash_table_contains(table->busy_files, GSIZE_TO_POINTER(hook->file_id)));
}

static struct batch *add_batch(struct link_table *table, struct linked_process *process,
			       GPtrArray *hooks)
{
	struct batch *batch = batch_new(&table->gates, process->pid, hooks);

	if (!batch) {
		notice_limit(table->with.notices,
			     "the targets need over " G_STRINGIFY(
				     K_MAX_GATES) " links of probes, so a process goes without");
		return NULL;
	}
	pointer_each(struct hook, hook, hooks) {
		install(table, hook);
		g_hash_table_add(process->identities, GSIZE_TO_POINTER(hook->identity));
	}
	g_ptr_array_add(process->batches, batch);
	return batch;
}

static int by_file(const void *left, const void *right)
{
	const struct hook *a = *(struct hook *const *)left, *b = *(struct hook *const *)right;

	return ORDER(a->file_id, b->file_id);
}

static unsigned count_probe_sites(const GPtrArray *hooks)
{
	unsigned n_sites = 0;

	pointer_each(const struct hook, hook, hooks)
		n_sites += hook->probe ? hook->n_sites : 0;
	return n_sites;
}

bool link_table_add(struct link_table *table, pid_t pid, const GPtrArray *hooks, nanos_t not_before,
		    GError **error)
{
	g_autoptr(GPtrArray) missing = g_ptr_array_new();
	unsigned n_probe_sites = count_probe_sites(hooks);

	if (table->is_classic && !table->with.force && n_probe_sites > MAX_CLASSIC_SITES)
		return fail_usage(
			error,
			"%u probe sites, and this kernel takes about 0.1 s to remove each\n"
			"  keep to %d sites, or pass --force; Linux 6.10 removes them at once",
			n_probe_sites, MAX_CLASSIC_SITES);
	LOCKED(&table->lock);

	struct linked_process *process = process_of(table, pid);

	pointer_each(struct hook, hook, hooks)
		if (!g_hash_table_contains(process->identities, GSIZE_TO_POINTER(hook->identity)))
			g_ptr_array_add(missing, hook);
	g_ptr_array_sort(missing, by_file);
	for (unsigned next = 0, n_sites; next < missing->len;) {
		g_autoptr(GPtrArray) together = g_ptr_array_new();
		unsigned first = next;

		for (n_sites = 0;
		     next < missing->len && n_sites < (table->is_classic ? 1 : SITES_PER_LINK) &&
		     !by_file(missing->pdata + first, missing->pdata + next);
		     next++) {
			g_ptr_array_add(together, missing->pdata[next]);
			n_sites += ((struct hook *)missing->pdata[next])->n_sites;
		}
		add_batch(table, process, together);
	}
	pointer_each(struct batch, batch, process->batches)
		if (!batch->link)
			batch->not_before = MAX(batch->not_before, not_before);
	return true;
}

static bool has_only_unwinding_helpers(const struct batch *batch)
{
	pointer_each(const struct hook, hook, batch->hooks)
		if (!hook->sees_unwinding)
			return false;
	return true;
}

/* When any link closes, the kernel takes its breakpoints out of all who have no link for them. */
static bool was_inherited(struct link_table *table, const struct batch *parents,
			  const struct inherited_layout *layout, nanos_t forked_at)
{
	/* A fork may be heard of after the stop, which has taken the links since. */
	bool was_cleared =
		table->paused & PAUSE_STOPPING
			? table->closed_before_stop > forked_at
			: !parents->placed || closer_busy_until(table->closer) > forked_at;

	if (was_cleared || parents->placed_at > forked_at)
		return false;
	pointer_each(const struct hook, hook, parents->hooks)
		if (!inherited_covers(table->with.inherited, layout, hook, forked_at))
			return false;
	return true;
}

/* Whether children come and go faster than their links can be closed, which a stop would wait for.
 */
static bool is_behind_with_closing(const struct link_table *table)
{
	return table->is_classic &&
	       (table->idle_links->len >= MAX_IDLE_CLASSIC_LINKS || closer_is_busy(table->closer));
}

void link_table_fork(struct link_table *table, pid_t parent, pid_t child,
		     const struct inherited_layout *layout, nanos_t forked_at)
{
	LOCKED(&table->lock);

	const struct linked_process *from =
		g_hash_table_lookup(table->processes, GINT_TO_POINTER(parent));

	if (!from)
		return;

	struct linked_process *process = process_of(table, child);

	pointer_each(const struct batch, parents, from->batches) {
		struct batch *batch = add_batch(table, process, parents->hooks);

		if (!batch)
			return;
		batch->not_before = parents->link || parents->placed ? 0 : parents->not_before;
		if (was_inherited(table, parents, layout, forked_at)) {
			batch->placed = parents->placed;
			batch->placed_at = forked_at;
		} else if (has_only_unwinding_helpers(batch)) {
			batch->not_before = forked_at + CHILDHOOD;
		} else if (!(table->paused & ~PAUSE_STOPPING) && batch_wanted(batch)) {
			process->late_since = forked_at;
			if (is_behind_with_closing(table))
				batch->not_before = MAX(batch->not_before, forked_at + CHILDHOOD);
		}
	}
}

static void add_idle_link(struct link_table *table, struct link *link)
{
	if (!table->idle_links->len)
		table->idle_since = clock_now();
	if (link)
		g_ptr_array_add(table->idle_links, link);
}

void link_table_remove_process(struct link_table *table, pid_t pid)
{
	LOCKED(&table->lock);

	struct linked_process *process =
		g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));

	if (!process)
		return;
	table->late.n_missed += process->late_since > 0;
	pointer_each(struct batch, batch, process->batches) {
		add_idle_link(table, g_steal_pointer(&batch->link));
		batch_free(&table->gates, batch);
	}
	g_hash_table_remove(table->processes, GINT_TO_POINTER(pid));
	g_hash_table_unref(process->identities);
	g_ptr_array_unref(process->batches);
	g_free(process);
}

void link_table_remove_file(struct link_table *table, uint64_t file_id)
{
	g_autoptr(GPtrArray) links = g_ptr_array_new();

	pthread_mutex_lock(&table->lock);
	hash_each(struct linked_process, process, table->processes) {
		for (unsigned i = process->batches->len; i--;) {
			struct batch *batch = process->batches->pdata[i];

			if (batch_first(batch)->file_id != file_id)
				continue;
			pointer_each(struct hook, hook, batch->hooks)
				g_hash_table_remove(process->identities,
						    GSIZE_TO_POINTER(hook->identity));
			table->with.kernel->gates[batch->gate] = 0;
			take_link(batch, links);
			batch_free(&table->gates, g_ptr_array_steal_index(process->batches, i));
		}
	}
	/* Nobody runs their code any more, so no call is being missed. */
	pointer_each(struct hook, hook, table->with.hooks->all)
		if (hook->file_id == file_id && hook->is_installed) {
			set_muted(table, hook, false);
			hook->is_installed = false;
		}
	take_idle_links_of(table, file_id, links);
	g_hash_table_remove(table->busy_files, GSIZE_TO_POINTER(file_id));
	pthread_mutex_unlock(&table->lock);
	closer_close(table->closer, links);
}

static bool is_inheriting(const struct batch *batch)
{
	return batch->placed && !batch->link;
}

/* A classic probe ends with the thread that it was attached to, and its process's calls go unseen.
 */
static void drop_if_thread_exited(struct link_table *table, struct batch *batch)
{
	if (!batch->link || batch->thread == process_live_thread(batch->pid))
		return;
	add_idle_link(table, g_steal_pointer(&batch->link));
	batch->placed = 0;
	pointer_each(struct hook, hook, batch->hooks)
		set_muted(table, hook, true);
}

/* Decides whether the idle links close after this update, before which every child needs its own.
 */
static void review_links(struct link_table *table, nanos_t now)
{
	bool any_inheriting = false;

	batch_each(batch, table) {
		if (table->is_classic)
			drop_if_thread_exited(table, batch);
		if (batch->link && !batch_wanted(batch)) {
			add_idle_link(table, g_steal_pointer(&batch->link));
			table->must_close_idle = true;
		}
		if (!batch_wanted(batch))
			batch->placed = 0;
		table->must_close_idle |= batch->link && !is_in_place(batch);
		any_inheriting |= is_inheriting(batch);
	}
	if (table->idle_links->len)
		table->must_close_idle |=
			table->idle_links->len >= MAX_IDLE_LINKS ||
			now - table->idle_since > (any_inheriting ? IDLE_LINK_LIFETIME : SECOND);
}

/* When it should be given a link; or NEVER. */
static nanos_t link_due_at(const struct link_table *table, const struct batch *batch)
{
	if (!wants_breakpoints(table) || !batch_wanted(batch) ||
	    (batch->link && is_in_place(batch)))
		return NEVER;
	if (is_inheriting(batch) && is_in_place(batch) && !table->must_close_idle)
		return MAX(batch->not_before, batch->placed_at + CHILDHOOD);
	return batch->not_before;
}

static void note_failure(struct link_table *table, const struct opened_link *opened, GError **error)
{
	const struct hook *first = batch_first(opened->batch);
	g_autoptr(GError) failure = NULL;

	opened->batch->not_before = clock_now() + RETRY_PERIOD;
	if (opened->cause == ESRCH)
		return;
	(void)fail(&failure, "the kernel would not probe %s%s in %s: %s\n  %s", first->name,
		   opened->batch->hooks->len > 1 ? " and others" : "", binary_path(first->binary),
		   g_strerror(opened->cause), link_remedy(opened->cause));
	if (error && !*error)
		g_propagate_error(error, g_steal_pointer(&failure));
	else
		notice_limit(table->with.notices, failure->message);
}

static void take_opened(struct link_table *table, const struct opened_link *opened, GError **error)
{
	struct batch *batch = opened->batch;

	if (opened->cause)
		note_failure(table, opened, error);
	if (!opened->link)
		return;
	log_debug("attached %u hooks of %s to process %d", batch->hooks->len,
		  binary_path(batch_first(batch)->binary), batch->pid);
	/* The kernel takes such a link, and then finds no process to put its breakpoints in. */
	if (!table->is_classic && opened->thread != batch->pid)
		notice_once(table->with.notices,
			    "the main thread of process %d has exited, so its calls are missed\n"
			    "  trace it with --classic-probes",
			    batch->pid);

	/* Another thread may have changed what is wanted while it opened. */
	struct link *unwanted = wants_breakpoints(table) && batch_wanted(batch)
					? batch_switch(opened, &table->gates, table->with.kernel)
					: opened->link;

	add_idle_link(table, unwanted);
	table->must_close_idle |= unwanted != NULL;
}

static void count_if_late(struct link_table *table, struct linked_process *process)
{
	nanos_t delay = clock_now() - process->late_since;

	if (!process->late_since)
		return;
	process->late_since = 0;
	table->late.n_late++;
	table->late.total_delay += delay;
	table->late.longest_delay = MAX(table->late.longest_delay, delay);
}

/* All of a process's links are heeded from one moment, so that no request has only some of its
 * probes. */
static void link_process(struct link_table *table, struct linked_process *process, GError **error)
{
	g_autoptr(GArray) opened = g_array_new(false, false, sizeof(struct opened_link));
	bool any_linked = false;

	pointer_each(struct batch, batch, process->batches) {
		if (link_due_at(table, batch) > clock_now())
			continue;
		table->is_opening = true;
		pthread_mutex_unlock(&table->lock);

		g_autoptr(GArray) stuck = stuck_find(table->with.stuck);
		const struct locked_task *blocker =
			stuck_blocker(stuck, stuck_reach_of(batch_first(batch)->binary));
		struct opened_link one = { .batch = batch };

		if (!blocker) {
			priority_set_urgent(true);
			one = batch_open(batch, &table->gates, table->with.kernel,
					 table->with.hooks);
			priority_set_urgent(false);
		}
		pthread_mutex_lock(&table->lock);
		g_array_append_val(opened, one);
		if (blocker) {
			log_debug("process %d waits for its probes: %u is stuck", process->pid,
				  blocker->pid);
			if (table->paused & PAUSE_STARTING)
				tell_of_stuck(table, blocker);
			break;
		}
	}
	array_each(struct opened_link, one, opened) {
		take_opened(table, one, error);
		any_linked |= one->link != NULL;
	}
	if (any_linked)
		count_if_late(table, process);
}

/* Lets hits count again, of all probes and of each, once no process is without them. */
static void resume_what_is_in_place(struct link_table *table)
{
	if (table->paused || !are_all_in_place(table))
		return;
	batch_each(batch, table)
		pointer_each(struct hook, hook, batch->hooks)
			if (!hook->out)
				set_muted(table, hook, false);
	set_probing(table, true);
}

nanos_t link_table_update(struct link_table *table, GError **error)
{
	g_autoptr(GPtrArray) links = g_ptr_array_new();
	nanos_t due = NEVER;

	pthread_mutex_lock(&table->lock);
	review_links(table, clock_now());
	hash_each(struct linked_process, process, table->processes)
		link_process(table, process, error);
	resume_what_is_in_place(table);
	if (table->must_close_idle) {
		g_ptr_array_extend(links, table->idle_links, NULL, NULL);
		g_ptr_array_set_size(table->idle_links, 0);
		table->must_close_idle = false;
	}
	batch_each(batch, table)
		due = MIN(due, link_due_at(table, batch));
	/* What is still due is waiting for a stuck process. */
	if (due <= clock_now() || table->is_classic)
		due = clock_now() + POLL_PERIOD;
	pthread_mutex_unlock(&table->lock);
	closer_close(table->closer, links);
	LOCKED(&table->lock);
	table->is_opening = false;
	return due;
}

struct link_table *link_table_new(const struct link_table_options *options)
{
	struct link_table *table = g_new0(struct link_table, 1);

	table->with = *options;
	table->closer = closer_new(options->stuck);
	table->is_classic = !options->kernel->options.features.uprobe_multi;
	pthread_mutex_init(&table->lock, NULL);
	table->processes = g_hash_table_new(NULL, NULL);
	table->busy_files = g_hash_table_new(NULL, NULL);
	table->idle_links = g_ptr_array_new();
	table->paused = PAUSE_STARTING;
	table->probing_since = NEVER;
	return table;
}

void link_table_free(struct link_table *table)
{
	g_autoptr(GList) pids = g_hash_table_get_keys(table->processes);

	g_assert(table->paused & PAUSE_STOPPING);
	for (GList *pid = pids; pid; pid = pid->next)
		link_table_remove_process(table, GPOINTER_TO_INT(pid->data));
	closer_close(table->closer, table->idle_links);
	closer_free(table->closer);
	g_ptr_array_unref(table->idle_links);
	g_hash_table_unref(table->busy_files);
	g_hash_table_unref(table->processes);
	pthread_mutex_destroy(&table->lock);
	g_free(table);
}

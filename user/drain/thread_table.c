#include "drain/thread_table.h"

#include "proc/procfs.h"

#define EXITED_LIFETIME (10 * SECOND)

/* Immutable and reference-counted, since events that are still held point into it. */
struct facts {
	char *name, *executable, *service, *instance, *container_id;
	uint32_t parent_pid;
};

struct process {
	struct facts *facts;
	unsigned n_threads; /* 0 until it is defined */
	bool is_traced;
};

static void clear_facts(void *data)
{
	struct facts *facts = data;

	g_free(facts->name);
	g_free(facts->executable);
	g_free(facts->service);
	g_free(facts->instance);
	g_free(facts->container_id);
}

static void release_facts(void *facts)
{
	g_rc_box_release_full(facts, clear_facts);
}

/* `facts` may point into the process's present ones. */
static void set_facts(struct process *process, struct facts facts)
{
	struct facts *copy = g_rc_box_new(struct facts);

	*copy = (struct facts){ g_strdup(facts.name),         g_strdup(facts.executable),
				g_strdup(facts.service),      g_strdup(facts.instance),
				g_strdup(facts.container_id), facts.parent_pid };
	g_clear_pointer(&process->facts, release_facts);
	process->facts = copy;
}

static void free_process(void *data)
{
	release_facts(((struct process *)data)->facts);
	g_free(data);
}

static void free_member(void *data)
{
	struct member *member = data;

	g_clear_pointer(&member->values, gathered_free);
	g_clear_pointer(&member->waker_stack, stack_job_unref);
	g_clear_pointer(&member->own_stack, stack_job_unref);
	g_free(member);
}

void thread_table_init(struct thread_table *threads)
{
	threads->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
}

void thread_table_clear(struct thread_table *threads)
{
	table_clear(&threads->members, free_member);
	g_clear_pointer(&threads->processes, g_hash_table_unref);
}

static struct process *process_of(struct thread_table *threads, uint32_t pid)
{
	struct process *process = g_hash_table_lookup(threads->processes, GUINT_TO_POINTER(pid));

	if (!process) {
		process = g_new0(struct process, 1);
		set_facts(process, (struct facts){ 0 });
		g_hash_table_insert(threads->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

static void hold_process(struct thread_table *threads, uint32_t pid, struct facts *facts,
			 nanos_t time)
{
	struct event event = {
		.time = time,
		.type = EVENT_PROCESS,
		.process = { pid, facts->parent_pid, facts->name, facts->executable, facts->service,
			     facts->instance, facts->container_id },
	};

	order_push(&threads->stream->order, &event, g_rc_box_acquire(facts), release_facts);
}

static void send_remapped(struct thread_table *threads, uint32_t pid, const struct process *process)
{
	probe_manager_send(
		threads->manager,
		(struct probe_task){ TASK_REMAPPED, pid, .is_traced = process->is_traced });
}

static void define_forked(struct thread_table *threads, struct process *process, uint32_t parent,
			  const struct thread_record *record)
{
	struct facts facts = *process_of(threads, parent)->facts;

	facts.parent_pid = parent;
	set_facts(process, facts);
	unwinder_inherit(threads->unwinder, parent, record->pid);
	probe_manager_send(threads->manager, (struct probe_task){ .kind = TASK_FORKED,
								  record->pid,
								  parent,
								  .time = record->head.time });
}

static void define_found(struct thread_table *threads, struct process *process,
			 const struct thread_record *record)
{
	g_autofree char *name = g_strndup(record->process_name, K_COMM_SIZE);
	g_autofree char *executable = procfs_executable(record->pid);
	g_autofree char *container_id = procfs_container_id(record->pid);
	bool is_new_program = record->head.type == RECORD_EXEC;

	set_facts(process,
		  (struct facts){
			  .name = name,
			  .executable = executable,
			  .service = is_new_program ? NULL : process->facts->service,
			  .instance = is_new_program ? NULL : process->facts->instance,
			  .container_id = container_id ?: process->facts->container_id,
			  .parent_pid = record->parent_pid & K_FOREIGN_ID ? 0 : record->parent_pid,
		  });
	send_remapped(threads, record->pid, process);
}

static struct process *define_process(struct thread_table *threads,
				      const struct thread_record *record)
{
	struct process *process = process_of(threads, record->pid);
	const struct member *creator = thread_table_find(threads, record->creator);
	bool was_traced = process->is_traced, is_exec = record->head.type == RECORD_EXEC;

	process->is_traced |= record->standing == K_TRACED;
	if (process->n_threads && !is_exec) {
		if (process->is_traced != was_traced)
			send_remapped(threads, record->pid, process);
		return process;
	}
	if (!is_exec && is_watched(creator))
		define_forked(threads, process, creator->pid, record);
	else
		define_found(threads, process, record);
	hold_process(threads, record->pid, process->facts, record->head.time);
	return process;
}

static struct member *add_member(struct thread_table *threads, const struct thread_record *record,
				 nanos_t expires)
{
	struct member *former = thread_table_find(threads, record->head.tid);
	struct member *member = g_new0(struct member, 1);

	member->tid = record->head.tid;
	member->pid = record->pid;
	member->expires = expires;
	if (former)
		free_member(former);
	table_set(&threads->members, member->tid, member);
	return member;
}

static void hold_thread(struct thread_table *threads, const struct thread_record *record,
			uint32_t creator)
{
	char *name = g_strndup(record->name, K_COMM_SIZE);
	struct event event = {
		.time = record->head.time,
		.tid = record->head.tid,
		.type = EVENT_THREAD,
		.thread = { record->pid, creator, record->standing, name },
	};

	if (record->standing != K_NAMED) {
		order_push(&threads->stream->order, &event, name, g_free);
		return;
	}
	/* Another CPU may already have named it in a record with an earlier time. */
	stream_define(threads->stream, &event);
	g_free(name);
}

void thread_table_define(struct thread_table *threads, const struct thread_record *record)
{
	struct member *member = thread_table_find(threads, record->head.tid);
	struct member *creator = thread_table_find(threads, record->creator);
	bool is_exec = record->head.type == RECORD_EXEC;

	if (record->standing == K_NAMED) {
		if (!is_watched(member)) {
			add_member(threads, record, record->head.time + 2 * K_NAME_LIFETIME);
			hold_thread(threads, record, 0);
		}
		return;
	}
	/* The id is in use again, and its last owner's exit was lost. */
	if (is_watched(member) && ((record->creator && !is_exec) || member->pid != record->pid))
		thread_table_exit(threads, member, record->head.time);

	struct process *process = define_process(threads, record);

	if (!is_watched(member)) {
		member = add_member(threads, record, NEVER);
		process->n_threads++;
		creator = thread_table_find(threads, record->creator);
	}
	threads->n_traced += (record->standing == K_TRACED) - (member->standing == K_TRACED);
	member->standing = record->standing;
	hold_thread(threads, record, creator && !is_exec ? creator->tid : 0);
	if (is_exec && creator != member && is_watched(creator))
		thread_table_exit(threads, creator, record->head.time);
}

void thread_table_exit(struct thread_table *threads, struct member *member, nanos_t time)
{
	stream_hold(threads->stream,
		    &(struct event){ .time = time, .tid = member->tid, .type = EVENT_THREAD_EXIT });
	member->expires = time + EXITED_LIFETIME;
	threads->n_traced -= member->standing == K_TRACED;
	if (--process_of(threads, member->pid)->n_threads)
		return;
	g_hash_table_remove(threads->processes, GUINT_TO_POINTER(member->pid));
	probe_manager_send(threads->manager,
			   (struct probe_task){ .kind = TASK_EXITED, member->pid });
}

void thread_table_label(struct thread_table *threads, const struct probe_update *news)
{
	struct process *process = process_of(threads, news->pid);
	struct facts facts = *process->facts;

	/* Servers overwrite their arguments, so an instance that was once known stays. */
	if (!g_strcmp0(facts.service, news->service) && (facts.instance || !news->instance))
		return;
	facts.service = (char *)news->service;
	facts.instance = news->instance;
	set_facts(process, facts);
	if (process->n_threads)
		hold_process(threads, news->pid, process->facts, clock_now());
}

/* A label may come after its process has exited. */
static gboolean is_undefined(void *pid G_GNUC_UNUSED, void *process, void *unused G_GNUC_UNUSED)
{
	return !((struct process *)process)->n_threads;
}

struct sweep {
	struct thread_table *threads;
	nanos_t now;
	bool after_loss;
};

static bool review_member(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct member *member = value;

	if (member->expires < sweep->now) {
		free_member(member);
		return true;
	}
	if (!sweep->after_loss || !is_watched(member))
		return false;

	g_autofree char *folder = g_strdup_printf("/proc/%u", member->tid);

	/* Twice, since its exit may be on its way through the ring. */
	if (!g_file_test(folder, G_FILE_TEST_EXISTS) && member->absences++)
		thread_table_exit(sweep->threads, member, sweep->now);
	return false;
}

void thread_table_sweep(struct thread_table *threads, nanos_t now, bool after_loss)
{
	g_hash_table_foreach_remove(threads->processes, is_undefined, NULL);
	table_sweep(&threads->members, review_member, &(struct sweep){ threads, now, after_loss });
}

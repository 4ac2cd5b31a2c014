#include "drain/thread_table.h"

struct process_entry {
	char name[K_COMM_SIZE + 1];
	uint32_t parent_pid;
	const struct profile *profile; /* that names its service; or NULL */
	char *instance;
	struct process_job *lookup; /* shared with the processes that it forks; or NULL */
	unsigned n_threads;         /* 0 until it is defined */
	nanos_t defined_at;
	bool is_traced, by_sockets;
};

static void free_process(void *data)
{
	struct process_entry *process = data;

	g_clear_pointer(&process->lookup, job_unref);
	g_free(process->instance);
	g_free(process);
}

static void free_thread(void *data)
{
	struct thread_entry *thread = data;

	g_clear_pointer(&thread->values, value_list_free);
	g_clear_pointer(&thread->waker_stack, job_unref);
	g_clear_pointer(&thread->own_stack, job_unref);
	g_clear_pointer(&thread->inspection, job_unref);
	g_free(thread);
}

void thread_table_clear(struct thread_table *table)
{
	table_clear(&table->threads, free_thread);
	table_clear(&table->processes, free_process);
}

static struct process_entry *process_of(struct thread_table *table, uint32_t pid)
{
	struct process_entry *process = table_get(&table->processes, pid);

	if (!process)
		table_set(&table->processes, pid, process = g_new0(struct process_entry, 1));
	return process;
}

static const char *service_of(const struct profile *profile)
{
	return profile ? profile->service : NULL;
}

static void set_label(struct process_entry *process, const struct profile *profile,
		      const char *instance)
{
	g_free(process->instance);
	process->profile = profile;
	process->instance = g_strdup(instance);
}

static void set_lookup(struct process_entry *process, struct process_job *lookup)
{
	g_clear_pointer(&process->lookup, job_unref);
	process->lookup = lookup;
}

static void hold_process(struct thread_table *table, uint32_t pid,
			 const struct process_entry *process, nanos_t time)
{
	const char *service = service_of(process->profile);

	stream_hold_process(table->stream, time,
			    &(struct process_event){ .pid = pid,
						     .parent_pid = process->parent_pid,
						     .name = process->name,
						     .service = service,
						     .instance = process->instance,
						     .by_sockets = process->by_sockets },
			    process->lookup);
}

static void tell_remapped(struct thread_table *table, uint32_t pid,
			  const struct process_entry *process)
{
	table->on_change((struct probe_task){ TASK_REMAPPED, pid, .is_traced = process->is_traced },
			 table->context);
}

static void define_forked(struct thread_table *table, struct process_entry *process,
			  uint32_t parent_pid, const struct thread_record *record)
{
	const struct process_entry *parent = process_of(table, parent_pid);

	memcpy(process->name, parent->name, sizeof(process->name));
	process->parent_pid = parent_pid;
	process->by_sockets = parent->by_sockets;
	set_label(process, parent->profile, parent->instance);
	set_lookup(process, job_ref(parent->lookup));
	table->on_change((struct probe_task){ TASK_FORKED, record->pid, parent_pid,
					      .time = record->head.time },
			 table->context);
}

/* For a process that was there before, or that runs a new program. */
static void define_found(struct thread_table *table, struct process_entry *process,
			 const struct thread_record *record)
{
	memcpy(process->name, record->process_name, K_COMM_SIZE);
	process->parent_pid = record->parent_pid & K_FOREIGN_ID ? 0 : record->parent_pid;
	if (record->head.type == RECORD_EXEC)
		set_label(process, NULL, NULL);
	set_lookup(process, process_job_new(record->pid, process->lookup));
	if (!workers_submit(table->lookups, &process->lookup->job))
		notice_limit(table->notices, "processes start faster than they can be looked up: "
					     "some lack their program's path");
	tell_remapped(table, record->pid, process);
}

static struct process_entry *define_process(struct thread_table *table,
					    const struct thread_record *record)
{
	struct process_entry *process = process_of(table, record->pid);
	const struct thread_entry *creator = thread_table_find(table, record->creator);
	bool was_traced = process->is_traced, is_exec = record->head.type == RECORD_EXEC;

	process->is_traced |= record->tracking == K_TRACED;
	if (process->n_threads && !is_exec) {
		if (process->is_traced != was_traced)
			tell_remapped(table, record->pid, process);
		return process;
	}
	if (!process->n_threads)
		process->defined_at = record->head.time;
	if (!is_exec && thread_is_watched(creator))
		define_forked(table, process, creator->pid, record);
	else
		define_found(table, process, record);
	hold_process(table, record->pid, process, record->head.time);
	return process;
}

static struct thread_entry *add_thread(struct thread_table *table,
				       const struct thread_record *record, nanos_t expires)
{
	struct thread_entry *former = thread_table_find(table, record->head.tid);
	struct thread_entry *thread = g_new0(struct thread_entry, 1);

	thread->tid = record->head.tid;
	thread->pid = record->pid;
	thread->expires = expires;
	if (former)
		free_thread(former);
	table_set(&table->threads, thread->tid, thread);
	return thread;
}

static struct event thread_event_of(const struct thread_record *record, const char *name,
				    uint32_t creator, nanos_t time)
{
	return (struct event){ time, record->head.tid, EVENT_THREAD,
			       .thread = { record->pid, creator, record->tracking, name } };
}

static void define_named(struct thread_table *table, const struct thread_record *record)
{
	g_autofree char *name = g_strndup(record->name, K_COMM_SIZE);
	g_autofree char *process_name = g_strndup(record->process_name, K_COMM_SIZE);
	struct event event = thread_event_of(record, name, 0, record->head.time);

	if (table->threads.size >= THREAD_TABLE_LIMIT) {
		notice_limit(table->notices,
			     "too many threads wake or preempt the targets: some go unnamed");
		return;
	}
	add_thread(table, record, record->head.time + 2 * K_NAME_LIFETIME);
	/* At once: another CPU may already have named it in a record with an earlier time. */
	if (!table_get(&table->processes, record->pid))
		stream_define(table->stream,
			      &(struct event){ .type = EVENT_PROCESS,
					       .process = { record->pid, .name = process_name } });
	stream_define(table->stream, &event);
}

void thread_table_define(struct thread_table *table, const struct thread_record *record)
{
	struct thread_entry *thread = thread_table_find(table, record->head.tid);
	bool is_exec = record->head.type == RECORD_EXEC;

	if (record->tracking == K_NAMED) {
		if (!thread_is_watched(thread))
			define_named(table, record);
		return;
	}
	/* The id is in use again, and its last owner's exit is yet to come. */
	if (thread_is_watched(thread) && !is_exec && thread->slot != record->slot)
		thread_table_exit(table, thread, record->head.time);

	struct process_entry *process = define_process(table, record);

	if (!thread_is_watched(thread)) {
		thread = add_thread(table, record, NEVER);
		thread->defined_at = MAX((nanos_t)record->head.time, process->defined_at);
		process->n_threads++;
	}
	table->n_traced += (record->tracking == K_TRACED) - (thread->tracking == K_TRACED);
	thread->tracking = record->tracking;
	thread->slot = record->slot;

	struct thread_entry *creator = thread_table_find(table, record->creator);
	char *name = g_strndup(record->name, K_COMM_SIZE);
	struct event event = thread_event_of(record, name, creator && !is_exec ? creator->tid : 0,
					     MAX((nanos_t)record->head.time, thread->defined_at));

	reorder_push(&table->stream->order, &event, name, g_free);
	/* The thread that called exec has taken over the main thread's id, and its own is gone. */
	if (is_exec && creator != thread && thread_is_watched(creator))
		thread_table_exit(table, creator, record->head.time);
}

void thread_table_exit(struct thread_table *table, struct thread_entry *thread, nanos_t time)
{
	struct process_entry *process = process_of(table, thread->pid);

	g_assert(thread_is_watched(thread) && process->n_threads);
	/* Each CPU reads the clock at a moment of its own, and the stream is sorted by time. */
	time = MAX(time, thread->defined_at);
	stream_hold(table->stream,
		    &(struct event){ .time = time, .tid = thread->tid, .type = EVENT_THREAD_EXIT });
	thread->expires = time + THREAD_EXITED_LIFETIME;
	table->n_traced -= thread->tracking == K_TRACED;
	if (--process->n_threads)
		return;
	free_process(table_remove(&table->processes, thread->pid));
	table->on_change((struct probe_task){ .kind = TASK_EXITED, thread->pid }, table->context);
}

void thread_table_label(struct thread_table *table, const struct probe_update *label, nanos_t now)
{
	struct process_entry *process = process_of(table, label->pid);

	/* Servers overwrite their arguments, so an instance that was once known stays. */
	if (!g_strcmp0(service_of(process->profile), service_of(label->profile)) &&
	    (process->instance || !label->instance)) {
		process->profile = label->profile;
		return;
	}
	set_label(process, label->profile, label->instance);
	if (process->n_threads)
		hold_process(table, label->pid, process, now);
}

const struct profile *thread_table_profile(const struct thread_table *table, uint32_t pid)
{
	const struct process_entry *process = table_get(&table->processes, pid);

	return process ? process->profile : NULL;
}

void thread_table_use_sockets(struct thread_table *table, uint32_t pid)
{
	process_of(table, pid)->by_sockets = true;
}

bool thread_table_instance(const struct thread_table *table, uint32_t pid, uint64_t *number)
{
	const struct process_entry *process = table_get(&table->processes, pid);
	const char *digits =
		process && process->instance ? strpbrk(process->instance, "0123456789") : NULL;

	if (digits)
		*number = g_ascii_strtoull(digits, NULL, 10);
	return digits;
}

/* A label may come after its process has exited. */
static bool free_if_undefined(void *process, void *unused G_GNUC_UNUSED)
{
	if (((struct process_entry *)process)->n_threads)
		return false;
	free_process(process);
	return true;
}

static bool free_if_expired(void *thread, void *now)
{
	if (((struct thread_entry *)thread)->expires >= *(nanos_t *)now)
		return false;
	free_thread(thread);
	return true;
}

void thread_table_sweep(struct thread_table *table, nanos_t now)
{
	table_sweep(&table->processes, free_if_undefined, NULL);
	table_sweep(&table->threads, free_if_expired, &now);
}

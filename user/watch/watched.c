#include "watch/watched.h"

static void free_process(void *data)
{
	struct watched_process *process = data;

	table_clear(&process->series, NULL);
	g_free(process->label);
	g_free(process);
}

static void define_process(struct watched_tasks *tasks, const struct process_event *event)
{
	struct watched_process *process = table_get(&tasks->processes, event->pid);

	if (!process) {
		tasks->n_starts += !table_get(&tasks->processes, event->parent_pid);
		process = g_new(struct watched_process, 1);
		*process = (struct watched_process){ .pid = event->pid, .timed_since = NEVER };
		table_set(&tasks->processes, event->pid, process);
	}
	g_free(process->label);
	process->label = g_strdup(event->instance ?: event->name);
	table_clear(&process->series, NULL);
}

static void define_thread(struct watched_tasks *tasks, const struct event *event)
{
	struct watched_thread thread = { .process =
						 table_get(&tasks->processes, event->thread.pid) };

	if (!thread.process || table_get(&tasks->threads, event->tid))
		return;
	thread.process->n_threads++;
	table_set(&tasks->threads, event->tid, g_memdup2(&thread, sizeof(thread)));
}

static void end_thread(struct watched_tasks *tasks, uint32_t tid)
{
	g_autofree struct watched_thread *thread = table_remove(&tasks->threads, tid);

	if (thread && !--thread->process->n_threads)
		free_process(table_remove(&tasks->processes, thread->process->pid));
}

void watched_add_event(struct watched_tasks *tasks, const struct event *event)
{
	if (event->type == EVENT_PROCESS)
		define_process(tasks, &event->process);
	else if (event->type == EVENT_THREAD)
		define_thread(tasks, event);
	else if (event->type == EVENT_THREAD_EXIT)
		end_thread(tasks, event->tid);
}

static bool untime(void *process, void *unused G_GNUC_UNUSED)
{
	((struct watched_process *)process)->timed_since = NEVER;
	return false;
}

void watched_untime(struct watched_tasks *tasks)
{
	table_sweep(&tasks->processes, untime, NULL);
}

GArray *watched_pids(const struct watched_tasks *tasks, uint32_t first)
{
	GArray *pids = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t i = 0; tasks->processes.size && i <= tasks->processes.mask; i++) {
		const struct watched_process *process = tasks->processes.slots[i].value;

		if (process)
			g_array_insert_vals(pids, process->pid == first ? 0 : pids->len,
					    &process->pid, 1);
	}
	return pids;
}

void watched_clear(struct watched_tasks *tasks)
{
	table_clear(&tasks->threads, g_free);
	table_clear(&tasks->processes, free_process);
}

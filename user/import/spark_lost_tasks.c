/* Signs of dropped task events: ids that are skipped, and cores that went to other tasks. */
#include "base/compare.h"
#include "base/each.h"
#include "import/spark_reader.h"

struct spark_run {
	int64_t id;
	nanos_t start, end;
};

/* Between two known tasks. */
struct spark_skip {
	nanos_t last_launch, idle_from, next_launch;
};

static int compare_runs(const void *a, const void *b)
{
	return ORDER(((struct spark_run *)a)->id, ((struct spark_run *)b)->id);
}

static void add_run(GArray *runs, const struct spark_task *task)
{
	struct spark_run run = { task->id, task->launch, MAX(task->launch, task->finish) };

	if (task->id >= 0)
		g_array_append_val(runs, run);
}

/* Tasks are numbered from 0, in the order of their launch. */
GArray *spark_skips_find(const struct spark_reader *reader)
{
	g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct spark_run));
	GArray *skips = g_array_new(FALSE, FALSE, sizeof(struct spark_skip));
	struct spark_run before = { .id = -1 };

	array_each(struct spark_task, task, reader->log->tasks)
		add_run(runs, task);
	hash_each(struct spark_task, task, reader->running)
		add_run(runs, task);
	g_array_sort(runs, compare_runs);
	array_each(const struct spark_run, run, runs) {
		struct spark_skip skip = { before.start, before.end, run->start };

		if (run->id - 1 > before.id)
			g_array_append_val(skips, skip);
		before = (struct spark_run){ run->id, run->start, MAX(before.end, run->end) };
	}
	return skips;
}

static guint first_skip_from(const GArray *skips, nanos_t time)
{
	guint low = 0, high = skips->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(skips, struct spark_skip, middle).next_launch < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool spark_skips_follow(const GArray *skips, nanos_t time)
{
	guint i = first_skip_from(skips, time);

	return i < skips->len &&
	       g_array_index(skips, struct spark_skip, i).last_launch <= time + DRIVER_DELAY;
}

bool spark_skips_leave_idle(const GArray *skips, nanos_t start, nanos_t end)
{
	for (guint i = first_skip_from(skips, start); i < skips->len; i++) {
		const struct spark_skip *skip = &g_array_index(skips, struct spark_skip, i);

		if (skip->idle_from >= end)
			break;
		if (MIN(end, skip->next_launch) - MAX(start, skip->idle_from) > DRIVER_DELAY)
			return true;
	}
	return false;
}

struct core_change {
	nanos_t time;
	int step;
	const struct spark_executor *executor;
};

struct core_use {
	uint32_t now, most;
	nanos_t last_full;
};

static int compare_changes(const void *left, const void *right)
{
	const struct core_change *a = left, *b = right;

	return ORDER(a->time, b->time) ?: ORDER(a->step, b->step);
}

/* A task surely has its core from its launch for as long as it is busy. */
static GArray *list_changes(const struct spark_log *log)
{
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct core_change));

	array_each(const struct spark_task, task, log->tasks) {
		struct core_change pair[] = { { task->launch, 1, task->executor },
					      { task->launch, -1, task->executor } };

		for (enum spark_phase phase = 0; phase < N_PHASES; phase++)
			pair[1].time += task->phases[phase];
		if (task->executor->cores && pair[1].time > pair[0].time)
			g_array_append_vals(changes, pair, 2);
	}
	g_array_sort(changes, compare_changes);
	return changes;
}

/*
 * For each executor, the last time that all its cores were taken by tasks whose ends are in the
 * log. It may have more cores than it announced.
 */
static GHashTable *measure_core_use(const struct spark_log *log)
{
	GHashTable *uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GArray) changes = list_changes(log);

	for (guint i = 0; i < log->executors->len; i++)
		g_hash_table_insert(uses, log->executors->pdata[i], g_new0(struct core_use, 1));
	array_each(const struct core_change, change, changes) {
		struct core_use *use = g_hash_table_lookup(uses, change->executor);

		use->now += change->step;
		use->most = MAX(use->most, use->now);
		if (use->now >= MAX(use->most, change->executor->cores))
			use->last_full = change->time;
	}
	return uses;
}

void spark_review_running_tasks(struct spark_reader *reader)
{
	if (!g_hash_table_size(reader->running))
		return;
	g_autoptr(GHashTable) uses = measure_core_use(reader->log);

	hash_each(struct spark_task, task, reader->running) {
		const struct core_use *use = g_hash_table_lookup(uses, task->executor);
		struct spark_stage *stage = task->stage;

		stage->last_sign = MAX(stage->last_sign, task->launch);
		if (use->last_full <= task->launch + DRIVER_DELAY) {
			stage->has_running_task = true;
			continue;
		}
		stage->lost_events |= stage->open;
		g_hash_table_iter_remove(&task_iter);
	}
}

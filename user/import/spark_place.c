/*
 * A log has the driver's times for a task, and how long the executor was busy with it, but not
 * when, nor on which core. The delay split says when; the core is one that was free by then.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/compare.h"
#include "base/text.h"
#include "import/spark.h"

#define SPLIT_STEPS 100

struct placer {
	struct spark_log *log;
	GArray *order;
	GHashTable *cores; /* for an executor, the last task of each core that was used */
	bool may_add_cores, infer_cores;
	const struct spark_task *misfit;
};

static int compare_launches(const void *a, const void *b, void *context)
{
	const struct spark_log *log = context;

	return ORDER(spark_task_at(log, *(uint32_t *)a)->launch,
		     spark_task_at(log, *(uint32_t *)b)->launch);
}

GArray *spark_launch_order(const struct spark_log *log)
{
	GArray *order = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), log->tasks->len);

	for (uint32_t i = 0; i < log->tasks->len; i++)
		g_array_append_val(order, i);
	g_array_sort_with_data(order, compare_launches, (void *)log);
	return order;
}

static void time_task(struct spark_task *task, double split)
{
	nanos_t busy = 0;

	for (enum spark_phase phase = 0; phase < N_PHASES; phase++)
		busy += task->phases[phase];
	if (!task->measured)
		busy = task->result - task->launch;
	nanos_t delay = task->result - task->launch - busy;

	task->start = task->launch + MIN(delay, (nanos_t)(split * (double)delay));
	task->end = task->start + busy;
}

/* The core that fell free last before the task starts. Cores count down from the highest. */
static uint32_t find_free_core(const GPtrArray *cores, const struct spark_task *task)
{
	uint32_t best = NO_INDEX;
	nanos_t best_end = -1;

	for (uint32_t i = 0; i < cores->len; i++) {
		const struct spark_task *last = cores->pdata[i];

		if (last->end < task->start && last->end > best_end) {
			best = i;
			best_end = last->end;
		}
	}
	return best;
}

/* A task without metrics ran for only some of its time, so it gives way at either end. */
static uint32_t make_room(const GPtrArray *cores, struct spark_task *task)
{
	uint32_t first_free = NO_INDEX, shortened = NO_INDEX;
	nanos_t first_end = task->end, shortened_end = NEVER;

	for (uint32_t i = 0; i < cores->len; i++) {
		const struct spark_task *last = cores->pdata[i];

		if (!last->measured && last->start < task->start && last->end < shortened_end) {
			shortened = i;
			shortened_end = last->end;
		}
		if (!task->measured && last->end < first_end) {
			first_free = i;
			first_end = last->end;
		}
	}
	if (first_free != NO_INDEX) {
		task->start = first_end + 1;
		return first_free;
	}
	if (shortened != NO_INDEX)
		((struct spark_task *)cores->pdata[shortened])->end = task->start - 1;
	return shortened;
}

static bool place_task(struct placer *placer, struct spark_task *task)
{
	const struct spark_executor *executor = task->executor;
	GPtrArray *cores = g_hash_table_lookup(placer->cores, executor);
	bool may_add = executor->cores ? placer->may_add_cores && executor->announced
				       : placer->infer_cores;

	task->core = find_free_core(cores, task);
	if (task->core == NO_INDEX && cores->len >= executor->cores)
		task->core = make_room(cores, task);
	if (task->core != NO_INDEX) {
		cores->pdata[task->core] = task;
		return true;
	}
	if (cores->len >= (may_add ? MAX_EXECUTOR_CORES : executor->cores))
		return false;
	task->core = cores->len;
	g_ptr_array_add(cores, task);
	return true;
}

static bool try_split(struct placer *placer, double split)
{
	for (guint i = 0; i < placer->log->executors->len; i++)
		g_hash_table_insert(placer->cores, placer->log->executors->pdata[i],
				    g_ptr_array_new());
	array_each(const uint32_t, index, placer->order) {
		struct spark_task *task = spark_task_at(placer->log, *index);

		time_task(task, split);
		if (!place_task(placer, task)) {
			placer->misfit = task;
			return false;
		}
	}
	return true;
}

/* Leaves the tasks placed with the nearest hundredth that fits, and returns it; or -1. */
static double find_split(struct placer *placer, double near)
{
	int middle = lround(near * SPLIT_STEPS);

	for (int distance = 0; distance <= SPLIT_STEPS; distance++)
		for (int step = middle - distance; step <= middle + distance;
		     step += 2 * distance ?: 1)
			if (step >= 0 && step <= SPLIT_STEPS &&
			    try_split(placer, (double)step / SPLIT_STEPS))
				return (double)step / SPLIT_STEPS;
	return -1;
}

static bool explain_misfit(struct placer *placer, const struct spark_options *options,
			   notice_fn *notice, GError **error)
{
	const struct spark_task *task = placer->misfit;
	g_autofree char *executor = text_printable(task->executor->id);
	g_autofree char *problem =
		g_strdup_printf("%s: with a delay split of %g, a task of stage %d finds no free "
				"core on executor %s",
				placer->log->file, options->delay_split, task->stage->id, executor);
	double split = find_split(placer, options->delay_split);
	g_autofree char *message = NULL;

	if (split >= 0 && options->split_is_fixed)
		return fail(error, "%s\n  try --delay-split %g, or leave it out", problem, split);
	if (split >= 0) {
		notice(message = g_strdup_printf("%s; using %g, which fits", problem, split));
		return true;
	}
	placer->may_add_cores = true;
	if (!try_split(placer, options->delay_split))
		return fail(error, "%s, and no other split fits\n  %s", problem,
			    placer->misfit->executor->announced || !options->executor_cores
				    ? "the log has more tasks at once than an executor can run"
				    : "try a larger --executor-cores");
	if (options->split_is_fixed)
		return fail(error,
			    "%s, and no other split fits\n"
			    "  leave out --delay-split, and spare cores will be added",
			    problem);
	notice(message =
		       g_strdup_printf("%s, and no other split fits; adding spare cores", problem));
	return true;
}

static bool assume_cores(struct spark_log *log, const struct spark_options *options,
			 notice_fn *notice, GError **error)
{
	const struct spark_executor *unknown = NULL;

	array_each(struct spark_task, task, log->tasks) {
		if (!task->executor->cores) {
			task->executor->announced = false;
			task->executor->cores = options->executor_cores;
			unknown = task->executor;
		}
	}
	if (!unknown || options->executor_cores)
		return true;
	g_autofree char *id = text_printable(unknown->id);
	g_autofree char *problem =
		g_strdup_printf("%s does not say how many cores executor %s has", log->file, id);
	g_autofree char *message =
		g_strdup_printf("%s; assuming as many as its tasks need", problem);

	if (!options->infer_cores)
		return fail(error, "%s\n  give the number with --executor-cores", problem);
	notice(message);
	return true;
}

static bool number_workers(struct placer *placer, GError **error)
{
	uint32_t next = SPARK_DRIVER + 1;

	for (guint i = 0; i < placer->log->executors->len; i++) {
		struct spark_executor *executor = placer->log->executors->pdata[i];
		const GPtrArray *used = g_hash_table_lookup(placer->cores, executor);

		executor->cores = MAX(executor->cores, used->len);
		executor->first_worker = next;
		next += executor->cores;
		if (next > MAX_SPARK_WORKERS)
			return fail(error, "%s has over %d cores, which is the limit",
				    placer->log->file, MAX_SPARK_WORKERS);
	}
	array_each(struct spark_task, task, placer->log->tasks)
		task->core = task->executor->cores - 1 - task->core;
	return true;
}

bool spark_place(struct spark_log *log, const struct spark_options *options, notice_fn *notice,
		 GError **error)
{
	g_autoptr(GArray) order = spark_launch_order(log);
	g_autoptr(GHashTable) cores =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	struct placer placer = { log, order, cores, .infer_cores = options->infer_cores };

	if (!assume_cores(log, options, notice, error))
		return false;
	if (!try_split(&placer, options->delay_split) &&
	    !explain_misfit(&placer, options, notice, error))
		return false;
	return number_workers(&placer, error);
}

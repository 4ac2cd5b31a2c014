#include "import/spark_tree.h"

#include <string.h>

struct builder {
	const struct spark_log *log;
	const struct spark_slot *slots;
	GArray *nodes, *parts;
};

/*
 * The driver reuses a core a little before it notes that the last task has finished. Left as they
 * are, the two would overlap, and the path would jump over the task that held the core.
 */
struct spark_slot *spark_slots(const struct spark_log *log)
{
	struct spark_slot *slots = g_new(struct spark_slot, log->tasks->len);
	g_autoptr(GArray) order = spark_launch_order(log);
	g_autoptr(GHashTable) last_on_core = g_hash_table_new(NULL, NULL);

	array_each(const uint32_t, index, order) {
		const struct spark_task *task = spark_task_at(log, *index);
		void *core = GUINT_TO_POINTER(spark_task_worker(task));
		struct spark_slot *slot = &slots[*index],
				  *last = g_hash_table_lookup(last_on_core, core);

		*slot = (struct spark_slot){ task->launch, task->finish, 0 };
		if (last) {
			last->end = CLAMP(task->launch, spark_task_at(log, last - slots)->end,
					  last->end);
			slot->start = MAX(slot->start, last->end);
			slot->core_freed = last->end;
		}
		g_hash_table_insert(last_on_core, core, slot);
	}
	return slots;
}

/* Jaeger counts in microseconds, and skips a sibling that ends just as the next one starts. */
static uint32_t add_part(struct builder *builder, uint32_t parent, struct spark_part part,
			 nanos_t start, nanos_t end)
{
	struct tree_node node = { .parent = parent };

	node.start = start - start % MICROSECOND;
	node.end =
		MAX(node.start, end - end % MICROSECOND - (parent == NO_INDEX ? 0 : MICROSECOND));
	if (part.level == LEVEL_PHASE && node.start == node.end)
		return NO_INDEX;
	g_array_append_val(builder->parts, part);
	return g_array_append_val(builder->nodes, node)->len - 1;
}

static void add_phase(struct builder *builder, uint32_t task, const char *name,
		      enum activity activity, nanos_t start, nanos_t end)
{
	struct spark_part part = g_array_index(builder->parts, struct spark_part, task);

	add_part(builder, task,
		 (struct spark_part){ LEVEL_PHASE, activity, name, part.stage, part.task }, start,
		 end);
}

static void add_phases(struct builder *builder, uint32_t parent, const struct spark_task *task,
		       struct spark_slot slot)
{
	static const struct {
		const char *name;
		enum activity activity;
	} phases[N_PHASES] = {
		[PHASE_DESERIALIZE] = { "deserialize", ACTIVITY_UNKNOWN },
		[PHASE_FETCH] = { "fetch wait", ACTIVITY_NETWORK },
		[PHASE_COMPUTE] = { "compute", ACTIVITY_UNKNOWN },
		[PHASE_WRITE] = { "shuffle write", ACTIVITY_DISK },
		[PHASE_SERIALIZE] = { "serialize", ACTIVITY_CPU },
	};
	nanos_t now = task->start, result = MIN(task->result, slot.end);

	add_phase(builder, parent, "scheduler delay", ACTIVITY_UNKNOWN, slot.start, now);
	for (enum spark_phase phase = 0; phase < N_PHASES; now += task->phases[phase++])
		add_phase(builder, parent, phases[phase].name,
			  task->on_cpu[phase] ? ACTIVITY_CPU : phases[phase].activity, now,
			  now + task->phases[phase]);
	add_phase(builder, parent, "scheduler delay", ACTIVITY_UNKNOWN, now, result);
	add_phase(builder, parent, "get result", ACTIVITY_NETWORK, result, slot.end);
}

/* Its stage did not wait for a task that outlived it, or that lost to a copy of itself. */
static bool was_abandoned(const struct spark_task *task)
{
	return (task->stage->completed && task->finish > task->stage->completed) ||
	       !g_strcmp0(task->outcome, "TaskKilled") ||
	       !g_strcmp0(task->outcome, "TaskCommitDenied");
}

static nanos_t stage_start(const struct spark_log *log, const struct spark_stage *stage)
{
	nanos_t start = stage->submitted ?: stage->completed ?: log->last_time;

	array_each(const uint32_t, index, stage->tasks)
		start = MIN(start, spark_task_at(log, *index)->launch);
	return start;
}

static void add_stage(struct builder *builder, const struct spark_stage *stage)
{
	const struct spark_log *log = builder->log;
	struct spark_part part = { LEVEL_STAGE, ACTIVITY_UNKNOWN, .stage = stage };
	uint32_t parent = add_part(builder, 0, part, stage_start(log, stage),
				   stage->completed ?: log->last_time);

	part.level = LEVEL_TASK;
	array_each(const uint32_t, index, stage->tasks) {
		struct spark_slot slot = builder->slots[*index];

		part.task = spark_task_at(log, *index);
		uint32_t node = add_part(builder, parent, part, slot.start, slot.end);

		g_array_index(builder->nodes, struct tree_node, node).detached =
			was_abandoned(part.task);
		if (part.task->measured)
			add_phases(builder, node, part.task, slot);
	}
}

void spark_tree_build(const struct spark_log *log, const struct spark_slot *slots,
		      const struct spark_job *job, GArray *nodes, GArray *parts)
{
	struct builder builder = { log, slots, nodes, parts };
	nanos_t end = job->end ?: log->last_time, start = job->start ?: end;

	for (guint i = 0; !job->start && i < job->stages->len; i++)
		start = MIN(start, stage_start(log, job->stages->pdata[i]));
	add_part(&builder, NO_INDEX, (struct spark_part){ .level = LEVEL_JOB, ACTIVITY_UNKNOWN },
		 start, end);
	for (guint i = 0; i < job->stages->len; i++)
		add_stage(&builder, job->stages->pdata[i]);
}

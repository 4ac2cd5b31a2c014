/* A Spark job as a tree of stages, tasks and phases, in which Jaeger's rule finds its path. */
#pragma once

#include "import/spark.h"
#include "import/tree_path.h"

enum spark_level {
	LEVEL_JOB,
	LEVEL_STAGE,
	LEVEL_TASK,
	LEVEL_PHASE,
};

struct spark_part {
	enum spark_level level;
	enum activity activity;
	const char *name;                /* a phase's */
	const struct spark_stage *stage; /* from LEVEL_STAGE down */
	const struct spark_task *task;   /* from LEVEL_TASK down */
};

/* When a task held its core, as far as the driver knew. These never overlap on one core. */
struct spark_slot {
	nanos_t start, end;
	nanos_t core_freed; /* when the task before it on that core ended; or 0 */
};

/* One for each task, to g_free(). */
struct spark_slot *spark_slots(const struct spark_log *log);

/* Fills two parallel arrays, of struct tree_node and struct spark_part, parents first. */
void spark_tree_build(const struct spark_log *log, const struct spark_slot *slots,
		      const struct spark_job *job, GArray *nodes, GArray *parts);

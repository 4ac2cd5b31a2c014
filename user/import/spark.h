/*
 * A Spark application as its event log tells it, and what follows from that: which core ran each
 * task, an activity graph, and a trace for each job. Times count from 1970.
 */
#pragma once

#include "import/json_input.h"
#include "import/span_set.h"
#include "participation/activity_graph.h"

#define MAX_SPARK_TASKS (4 << 20)
#define MAX_EXECUTOR_CORES 4096
#define MAX_SPARK_WORKERS (1 << 24)
#define DEFAULT_DELAY_SPLIT 0.33
#define SPARK_DRIVER 0 /* its worker number; the cores count from 1 */

struct spark_executor {
	const char *id, *host; /* the host may be NULL */
	uint32_t cores;        /* 0 while unknown */
	uint32_t rank;         /* it was announced, or else ended a task, after this many others */
	uint32_t first_worker;
	bool announced;
};

struct spark_job {
	int32_t id; /* negative for a stand-in, which holds a stage that no job in the log lists */
	const char *name;   /* or NULL */
	nanos_t start, end; /* 0 where the log does not say */
	int32_t last_stage; /* the highest id that it lists; or -1 */
	bool started, failed;
	bool lost_events;  /* Spark dropped some of its own, or of its stages */
	GPtrArray *stages; /* the attempts that ran while it needed them */
};

/* One attempt at a stage. */
struct spark_stage {
	int32_t id, attempt;
	const char *name, *failure;   /* each may be NULL */
	nanos_t submitted, completed; /* 0 where the log does not say */
	uint32_t batch;               /* a run of stages with no moment at which none was open */
	int64_t n_tasks;              /* that it has to run; 0 where the log does not say */
	nanos_t last_sign;            /* of life, in any event of its own or of its tasks */
	bool open, has_job, lost_events, has_running_task;
	bool needs_own_executors; /* it has a resource profile, so it can't use every core */
	GPtrArray *parents;       /* the last attempts of its parents that ran in earlier batches */
	GArray *tasks;            /* uint32_t indexes */
};

enum spark_phase {
	PHASE_DESERIALIZE,
	PHASE_FETCH,
	PHASE_COMPUTE,
	PHASE_WRITE,
	PHASE_SERIALIZE,
	N_PHASES,
};

/* One attempt at a task. */
struct spark_task {
	struct spark_stage *stage;
	struct spark_executor *executor;
	int64_t id, index, attempt;
	const char *outcome;    /* "Success", "TaskKilled"...; NULL if it was still running */
	nanos_t launch, finish; /* on the driver, as is `result` */
	nanos_t result; /* when it heard of the result: `finish`, unless it had to fetch it */
	nanos_t phases[N_PHASES];
	bool measured; /* false if the log has no phases for it */
	bool fetched, speculative;
	bool on_cpu[N_PHASES]; /* its thread is known to have run for most of the phase */
	/* Set by spark_place(). */
	nanos_t start, end; /* on the executor */
	uint32_t core;
};

struct spark_log {
	const char *file, *name, *id; /* the last two may be NULL */
	GPtrArray *executors, *jobs, *stages;
	GArray *tasks; /* in the order in which they ended */
	nanos_t last_time;
	nanos_t date; /* the time last read, by which the next is judged if `is_dated` */
	bool is_dated;
	GStringChunk *text;
	uint64_t text_bytes; /* at most */
};

#define spark_task_at(log, i) (&g_array_index((log)->tasks, struct spark_task, i))

static inline uint32_t spark_task_worker(const struct spark_task *task)
{
	return task->executor->first_worker + task->core;
}

bool spark_log_detect(const json_t *object);
struct spark_log *spark_log_read(struct input *input, GError **error);
void spark_log_free(struct spark_log *log);
typedef struct spark_log SparkLog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SparkLog, spark_log_free)

struct spark_options {
	double delay_split; /* the part of a task's delay that comes before it runs */
	bool split_is_fixed;
	uint32_t executor_cores; /* for executors that the log does not announce; or 0 */
	bool infer_cores;        /* without that, give them as many as their tasks need */
};

/* Gives each task a core and its times there, and each core a worker number. Call it once. */
bool spark_place(struct spark_log *log, const struct spark_options *options, notice_fn *notice,
		 GError **error);

/* The rest need the tasks placed. `shuffle` adds messages from each stage to its children. */
struct activity_graph *spark_graph(const struct spark_log *log, bool shuffle, GError **error);
void spark_traces(const struct spark_log *log, trace_fn *take, void *context);

/* The tasks' indexes, by launch time. */
GArray *spark_launch_order(const struct spark_log *log);

/* Private to the files that read a Spark log. */
#pragma once

#include "import/spark.h"

/* The driver goes from a stage's end to the next stage, or to the job's end, within this. */
#define DRIVER_DELAY SECOND

struct spark_reader {
	struct spark_log *log;
	struct input *input;
	GHashTable *executors; /* by id, which is stored once and so is one pointer */
	GHashTable *attempts;  /* stages, by id and attempt */
	GHashTable *latest;    /* stages, by id */
	GHashTable *jobs;      /* by id */
	GHashTable
		*needed_by;  /* for a stage's id, the jobs that list it and may still be running */
	GHashTable *running; /* tasks, by id */
	GPtrArray *orphans;  /* stages that began for no known job */
	uint32_t open_stages, batch, ranked_executors;
	uint64_t links; /* from a job to a stage, or from a stage to its parent */
	uint64_t adjusted, untimed, unidentified;
	bool application_ended;
};

/* A time in milliseconds. If it is absent or impossible, `time` stays as it is. */
bool spark_read_time(struct spark_log *log, const json_t *object, const char *key, nanos_t *time,
		     GError **error);
/* The log's own copy of a member that is text or a number; NULL if it is neither. */
const char *spark_read_text(struct spark_log *log, const json_t *object, const char *key);

/* False for a TaskStart or TaskEnd event whose launch or finish is an impossible number. */
bool spark_task_is_timed(struct spark_log *log, const json_t *event, bool ended);

/*
 * Reads a TaskStart or TaskEnd event, bar its stage and executor. `adjusted` says that its metrics
 * added up to more than the time that it took, and were cut to fit.
 */
bool spark_read_task(struct spark_log *log, const json_t *event, bool ended,
		     struct spark_task *task, bool *adjusted, GError **error);

/* The attempt that `object` names, which is added if it is new. */
struct spark_stage *spark_find_stage(struct spark_reader *reader, const json_t *object,
				     GError **error);

struct spark_losses {
	uint64_t damaged_jobs, missing_jobs;
};

/* After the last event: ends what must have ended, and gives every stage a job. */
struct spark_losses spark_recover_losses(struct spark_reader *reader);

/* The places at which task ids are skipped, so that tasks were lost there. */
GArray *spark_skips_find(const struct spark_reader *reader);
/* Whether one begins at about that time. */
bool spark_skips_follow(const GArray *skips, nanos_t time);
/* Whether one leaves part of that time with no task, for longer than the driver usually takes. */
bool spark_skips_leave_idle(const GArray *skips, nanos_t start, nanos_t end);
/* Forgets those whose ends were dropped, and notes which stages have the rest. */
void spark_review_running_tasks(struct spark_reader *reader);

/* Makes a stand-in job for each stage that has none. */
void spark_adopt_stages(struct spark_log *log);

bool spark_on_job_start(struct spark_reader *reader, const json_t *event, GError **error);
bool spark_on_job_end(struct spark_reader *reader, const json_t *event, GError **error);
bool spark_on_stage_submitted(struct spark_reader *reader, const json_t *event, GError **error);
bool spark_on_stage_completed(struct spark_reader *reader, const json_t *event, GError **error);

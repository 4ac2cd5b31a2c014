/*
 * Spark drops events when its queue to the log is full, and the log does not say so. What is left
 * often shows it: here the gaps are closed where that is safe, and the jobs that had one are
 * marked.
 */
#include "import/spark_reader.h"

/* Whether what should have followed at once upon `time` would be in the log by now. */
static bool log_goes_on(const struct spark_reader *reader, nanos_t time)
{
	return reader->application_ended || reader->log->last_time > time + DRIVER_DELAY;
}

static void close_stage(struct spark_reader *reader, struct spark_stage *stage, nanos_t time)
{
	reader->open_stages -= stage->open;
	stage->open = false;
	stage->completed = time;
	stage->lost_events = true;
}

/* A later attempt can be completed by the tasks of an earlier one, so only the first is judged. */
static void recover_stage(struct spark_reader *reader, struct spark_stage *stage)
{
	int64_t successes = 0;
	nanos_t last = 0;

	array_each(const uint32_t, index, stage->tasks) {
		const struct spark_task *task = spark_task_at(reader->log, *index);

		if (!strcmp(task->outcome, "Success")) {
			successes++;
			last = MAX(last, task->finish);
		}
	}
	if (stage->completed)
		stage->lost_events =
			!stage->failure && !stage->attempt && successes < stage->n_tasks;
	else if (stage->n_tasks > 0 && successes >= stage->n_tasks && log_goes_on(reader, last))
		close_stage(reader, stage, last);
}

static void recover_job(struct spark_reader *reader, struct spark_job *job)
{
	for (guint i = 0; i < job->stages->len; i++) {
		struct spark_stage *stage = job->stages->pdata[i];

		/* Its own stage is the one with the highest id, and the job ends when that does. */
		if (stage->id != job->last_stage || job->failed || stage->failure)
			continue;
		if (!job->end && stage->completed && log_goes_on(reader, stage->completed)) {
			job->end = stage->completed;
			job->lost_events = true;
		} else if (job->end && stage->open && log_goes_on(reader, job->end)) {
			close_stage(reader, stage, job->end);
		}
	}
}

uint64_t spark_recover_losses(struct spark_reader *reader)
{
	struct spark_log *log = reader->log;
	uint64_t affected = 0;

	for (guint i = 0; i < log->stages->len; i++)
		recover_stage(reader, log->stages->pdata[i]);
	for (guint i = 0; i < log->jobs->len; i++) {
		struct spark_job *job = log->jobs->pdata[i];

		recover_job(reader, job);
		for (guint j = 0; j < job->stages->len; j++)
			job->lost_events |=
				((struct spark_stage *)job->stages->pdata[j])->lost_events;
		affected += job->lost_events;
	}
	return affected;
}

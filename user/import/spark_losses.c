/*
 * Spark drops events when its queue to the log is full, and the log does not say so. What is left
 * often shows it: here the gaps are closed where that is safe, and the jobs that had one are
 * marked.
 */
#include "import/spark_reader.h"

/*
 * Spark leaves a core idle for up to 9 s, in the hope of one nearer the data. A stage that leaves
 * it for longer than this can't use it.
 */
#define LOCALITY_WAIT (10 * SECOND)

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

		stage->last_sign = MAX(stage->last_sign, task->finish);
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
	stage->last_sign = MAX(stage->last_sign, MAX(stage->submitted, stage->completed));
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

/* A job succeeds only once its stages have, though a retry of one may run on. */
static void close_stages_of_success(struct spark_reader *reader, const struct spark_job *job)
{
	for (guint i = 0; i < job->stages->len; i++) {
		struct spark_stage *stage = job->stages->pdata[i];

		if (!stage->completed && !(stage->attempt && stage->has_running_task))
			close_stage(reader, stage, stage->last_sign ?: job->end);
	}
}

/* What the rest of the log says about a job that has no end. */
struct loss_signs {
	nanos_t last_served; /* when the last stage that ran to its end was submitted */
	const GArray *skips;
	bool lost_more_than_tasks;
};

static struct loss_signs gather_signs(const struct spark_log *log, const GArray *skips,
				      uint64_t missing_jobs)
{
	struct loss_signs signs = { 0, skips, missing_jobs };

	for (guint i = 0; i < log->stages->len; i++) {
		const struct spark_stage *stage = log->stages->pdata[i];

		if (stage->tasks->len && stage->completed)
			signs.last_served = MAX(signs.last_served, stage->submitted);
		signs.lost_more_than_tasks |= stage->lost_events;
	}
	for (guint i = 0; i < log->jobs->len; i++)
		signs.lost_more_than_tasks |=
			((struct spark_job *)log->jobs->pdata[i])->lost_events;
	return signs;
}

/*
 * Both of Spark's schedulers serve a job that has no task running before any later one. So if a
 * later one was served, this job had ended. The same goes for one that fell silent just as events
 * were dropped, whatever it had running. Its last sign of life stands for its end.
 */
static void end_if_passed_over(const struct spark_reader *reader, struct spark_job *job,
			       const struct loss_signs *signs)
{
	nanos_t last_sign = job->start;
	bool may_run = false;

	for (guint i = 0; i < job->stages->len; i++) {
		const struct spark_stage *stage = job->stages->pdata[i];

		may_run |= !stage->completed &&
			   (stage->has_running_task || stage->needs_own_executors);
		last_sign = MAX(last_sign, stage->last_sign);
	}
	if (!last_sign || signs->last_served <= last_sign ||
	    !log_goes_on(reader, last_sign + LOCALITY_WAIT))
		return;
	if (may_run &&
	    !(signs->lost_more_than_tasks && spark_skips_follow(signs->skips, last_sign)))
		return;
	job->end = last_sign;
	job->lost_events = true;
}

/* A job also lists the stages that it skips, so one that the log never shows needs more evidence.
 */
static void mark_jobs_that_lost_stages(const struct spark_reader *reader, const GArray *skips)
{
	GHashTableIter listed;
	GPtrArray *jobs;
	void *id;

	g_hash_table_iter_init(&listed, reader->needed_by);
	while (g_hash_table_iter_next(&listed, &id, (void **)&jobs)) {
		for (guint i = 0; i < jobs->len && !g_hash_table_contains(reader->latest, id);
		     i++) {
			struct spark_job *job = jobs->pdata[i];

			if (!job->start || job->end <= job->start + DRIVER_DELAY)
				continue;
			job->lost_events |=
				(GPOINTER_TO_INT(id) == job->last_stage && !job->failed) ||
				spark_skips_leave_idle(skips, job->start, job->end);
		}
	}
}

/* Jobs are numbered in a row. A stand-in may be one of those that are missing. */
static uint64_t count_missing_jobs(const struct spark_log *log)
{
	int64_t first = INT32_MAX, last = -1;

	for (guint i = 0; i < log->jobs->len; i++) {
		const struct spark_job *job = log->jobs->pdata[i];

		if (job->id >= 0) {
			first = MIN(first, job->id);
			last = MAX(last, job->id);
		}
	}
	return MAX(last - first + 1 - log->jobs->len, 0);
}

struct spark_losses spark_recover_losses(struct spark_reader *reader)
{
	struct spark_log *log = reader->log;
	g_autoptr(GArray) skips = spark_skips_find(reader);
	bool logs_jobs = log->jobs->len;
	uint64_t affected = 0;

	for (guint i = 0; i < log->stages->len; i++)
		recover_stage(reader, log->stages->pdata[i]);
	spark_review_running_tasks(reader);
	spark_adopt_stages(log);
	mark_jobs_that_lost_stages(reader, skips);
	uint64_t missing = count_missing_jobs(log);
	struct loss_signs signs = gather_signs(log, skips, missing);

	for (guint i = 0; i < log->jobs->len; i++) {
		struct spark_job *job = log->jobs->pdata[i];

		recover_job(reader, job);
		if (!job->end)
			end_if_passed_over(reader, job, &signs);
		if (job->end && !job->failed && log_goes_on(reader, job->end))
			close_stages_of_success(reader, job);
		job->lost_events |= job->id < 0 && logs_jobs;
		for (guint j = 0; j < job->stages->len; j++)
			job->lost_events |=
				((struct spark_stage *)job->stages->pdata[j])->lost_events;
		affected += job->lost_events;
	}
	return (struct spark_losses){ affected, missing };
}

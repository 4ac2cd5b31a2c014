/* The events of jobs and stages, and which jobs each stage ran for. */
#include "import/spark_reader.h"

static bool read_id(const json_t *object, const char *key, int32_t *id, GError **error)
{
	int64_t number = 0;
	bool read = json_member_int(object, key, INT32_MAX, &number, error);

	*id = number;
	return read;
}

static bool read_time(struct spark_reader *reader, const json_t *object, const char *key,
		      nanos_t *time, GError **error)
{
	bool read = spark_read_time(reader->log, object, key, time, error);

	reader->log->last_time = MAX(reader->log->last_time, *time);
	return read;
}

static struct spark_job *add_job(struct spark_log *log, int32_t id)
{
	struct spark_job *job = g_new0(struct spark_job, 1);

	job->id = id;
	job->last_stage = -1;
	job->stages = g_ptr_array_new();
	g_ptr_array_add(log->jobs, job);
	return job;
}

static void add_to_job(struct spark_job *job, struct spark_stage *stage)
{
	g_ptr_array_add(job->stages, stage);
	stage->has_job = true;
}

void spark_adopt_stages(struct spark_log *log)
{
	for (guint i = 0; i < log->stages->len; i++) {
		struct spark_stage *stage = log->stages->pdata[i];

		if (stage->has_job || !stage->tasks->len)
			continue;
		struct spark_job *job = add_job(log, -1 - (int32_t)i);

		job->end = stage->completed;
		add_to_job(job, stage);
	}
}

/* Jobs that run at once can share a stage, and each of them waits for it. */
static void give_to_jobs(struct spark_reader *reader, struct spark_stage *stage)
{
	GPtrArray *jobs = g_hash_table_lookup(reader->needed_by, GINT_TO_POINTER(stage->id));

	reader->links += jobs ? jobs->len : 0;
	for (guint i = jobs ? jobs->len : 0; i--;) {
		struct spark_job *job = jobs->pdata[i];

		if (job->end)
			g_ptr_array_remove_index_fast(jobs, i);
		else
			add_to_job(job, stage);
	}
}

struct spark_stage *spark_find_stage(struct spark_reader *reader, const json_t *object,
				     GError **error)
{
	int64_t attempt;
	int32_t id;

	if (!read_id(object, "Stage ID", &id, error) ||
	    !json_member_measure(object, "Stage Attempt ID", INT32_MAX, &attempt, error))
		return NULL;
	/* Spark writes -1 for a task that starts after its stage is over. */
	if (attempt == ODD_NUMBER) {
		const struct spark_stage *latest =
			g_hash_table_lookup(reader->latest, GINT_TO_POINTER(id));

		attempt = latest ? latest->attempt : 0;
	}
	int64_t key = attempt << 32 | id;
	struct spark_stage *stage = g_hash_table_lookup(reader->attempts, &key);

	if (stage)
		return stage;
	stage = g_new0(struct spark_stage, 1);
	*stage = (struct spark_stage){ id, attempt, .batch = reader->batch,
				       .parents = g_ptr_array_new(),
				       .tasks = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	g_ptr_array_add(reader->log->stages, stage);
	g_hash_table_insert(reader->attempts, g_memdup2(&key, sizeof(key)), stage);
	g_hash_table_insert(reader->latest, GINT_TO_POINTER(id), stage);
	give_to_jobs(reader, stage);
	if (!stage->has_job)
		g_ptr_array_add(reader->orphans, stage);
	return stage;
}

static struct spark_stage *find_stage_by_id(const struct spark_reader *reader, const json_t *id)
{
	int64_t number;

	return json_to_int(id, &number)
		       ? g_hash_table_lookup(reader->latest, GINT_TO_POINTER(number))
		       : NULL;
}

static struct spark_job *find_job(struct spark_reader *reader, const json_t *event, GError **error)
{
	int32_t id;

	if (!read_id(event, "Job ID", &id, error))
		return NULL;
	struct spark_job *job = g_hash_table_lookup(reader->jobs, GINT_TO_POINTER(id));

	if (job)
		return job;
	job = add_job(reader->log, id);
	g_hash_table_insert(reader->jobs, GINT_TO_POINTER(id), job);
	return job;
}

static bool fail_order(const char *what, int32_t id, GError **error)
{
	return fail(error,
		    "%s %d starts after it ran, so the events are out of order\n"
		    "  use one application's log, with its lines as Spark wrote them",
		    what, id);
}

static bool ran_for(const struct spark_stage *stage, const struct spark_job *job)
{
	return stage && stage->completed && !stage->has_job && job->start &&
	       stage->submitted > job->start;
}

static void need_stage(struct spark_reader *reader, struct spark_job *job, const json_t *id)
{
	struct spark_stage *stage = find_stage_by_id(reader, id);
	int64_t number;

	if (!json_to_int(id, &number))
		return;
	job->last_stage = CLAMP(number, job->last_stage, INT32_MAX);
	GPtrArray *jobs = g_hash_table_lookup(reader->needed_by, GINT_TO_POINTER(number));

	if (!jobs) {
		jobs = g_ptr_array_new();
		g_hash_table_insert(reader->needed_by, GINT_TO_POINTER(number), jobs);
	}
	if (jobs->len && jobs->pdata[jobs->len - 1] == job)
		return;
	g_ptr_array_add(jobs, job);
	if (stage && stage->open)
		add_to_job(job, stage);
}

bool spark_on_job_start(struct spark_reader *reader, const json_t *event, GError **error)
{
	const json_t *stages = json_object_get(event, "Stage IDs");
	struct spark_job *job = find_job(reader, event, error);

	if (!job || !read_time(reader, event, "Submission Time", &job->start, error))
		return false;
	bool ran = job->end;

	job->started = true;
	reader->links += json_array_size(stages);
	job->name = spark_read_text(reader->log, json_object_get(event, "Properties"),
				    "spark.job.description");
	for (size_t i = 0; i < json_array_size(stages); i++) {
		ran |= ran_for(find_stage_by_id(reader, json_array_get(stages, i)), job);
		need_stage(reader, job, json_array_get(stages, i));
	}
	return !ran || fail_order("job", job->id, error);
}

/* Spark dropped its start: it gets the stages that ran just before its end, for no known job. */
static void recover_job_start(struct spark_reader *reader, struct spark_job *job)
{
	GPtrArray *orphans = reader->orphans;
	nanos_t reached = job->end;

	job->lost_events = true;
	while (orphans->len) {
		struct spark_stage *stage = orphans->pdata[orphans->len - 1];

		if (!stage->has_job) {
			if (stage->completed < reached - DRIVER_DELAY)
				break;
			add_to_job(job, stage);
			reached = MIN(reached, stage->submitted ?: stage->completed);
		}
		g_ptr_array_set_size(orphans, (gint)orphans->len - 1);
	}
}

bool spark_on_job_end(struct spark_reader *reader, const json_t *event, GError **error)
{
	const char *result = json_member_text(json_object_get(event, "Job Result"), "Result");
	struct spark_job *job = find_job(reader, event, error);

	if (!job)
		return false;
	job->failed = !g_strcmp0(result, "JobFailed");
	/* The oldest logs do not time their jobs. */
	job->end = reader->log->last_time;
	if (!read_time(reader, event, "Completion Time", &job->end, error))
		return false;
	if (!job->started)
		recover_job_start(reader, job);
	return true;
}

bool spark_on_stage_submitted(struct spark_reader *reader, const json_t *event, GError **error)
{
	const json_t *info = json_object_get(event, "Stage Info");
	const json_t *parents = json_object_get(info, "Parent IDs");
	struct spark_stage *stage = spark_find_stage(reader, info, error);

	if (!stage)
		return false;
	if (stage->tasks->len || stage->completed)
		return fail_order("stage", stage->id, error);
	if (stage->open)
		return true;
	stage->open = true;
	reader->open_stages++;
	reader->links += json_array_size(parents);
	stage->needs_own_executors =
		json_integer_value(json_object_get(info, "Resource Profile Id"));
	json_to_int(json_object_get(info, "Number of Tasks"), &stage->n_tasks);
	stage->name = spark_read_text(reader->log, info, "Stage Name");
	for (size_t i = 0; i < json_array_size(parents); i++) {
		struct spark_stage *parent = find_stage_by_id(reader, json_array_get(parents, i));

		if (parent && parent->batch < stage->batch && parent->completed)
			g_ptr_array_add(stage->parents, parent);
	}
	return read_time(reader, info, "Submission Time", &stage->submitted, error);
}

bool spark_on_stage_completed(struct spark_reader *reader, const json_t *event, GError **error)
{
	const json_t *info = json_object_get(event, "Stage Info");
	struct spark_stage *stage = spark_find_stage(reader, info, error);

	if (!stage)
		return false;
	reader->open_stages -= stage->open;
	reader->batch += !reader->open_stages;
	stage->open = false;
	json_to_int(json_object_get(info, "Number of Tasks"), &stage->n_tasks);
	stage->name = spark_read_text(reader->log, info, "Stage Name");
	stage->failure = spark_read_text(reader->log, info, "Failure Reason");
	return read_time(reader, info, "Submission Time", &stage->submitted, error) &&
	       read_time(reader, info, "Completion Time", &stage->completed, error);
}

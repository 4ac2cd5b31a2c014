/* Reads an event log in one pass, keeping a few words for each task and nothing of its text. */
#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "import/spark_reader.h"

#define VALUES_A_TASK 8

static struct spark_executor *find_executor(struct spark_reader *reader, const json_t *object,
					    GError **error)
{
	const char *id = spark_read_text(reader->log, object, "Executor ID");
	struct spark_executor *executor = g_hash_table_lookup(reader->executors, id);

	if (!id) {
		(void)fail(error, "\"Executor ID\" is missing");
	} else if (!executor) {
		executor = g_new0(struct spark_executor, 1);
		executor->id = id;
		executor->rank = UINT32_MAX;
		g_ptr_array_add(reader->log->executors, executor);
		g_hash_table_insert(reader->executors, (char *)id, executor);
	}
	return executor;
}

static void rank_executor(struct spark_reader *reader, struct spark_executor *executor)
{
	if (executor->rank == UINT32_MAX)
		executor->rank = reader->ranked_executors++;
}

static bool on_application_start(struct spark_reader *reader, const json_t *event,
				 GError **error G_GNUC_UNUSED)
{
	reader->log->name = spark_read_text(reader->log, event, "App Name");
	reader->log->id = spark_read_text(reader->log, event, "App ID");
	return true;
}

static bool on_application_end(struct spark_reader *reader, const json_t *event G_GNUC_UNUSED,
			       GError **error G_GNUC_UNUSED)
{
	reader->application_ended = true;
	return true;
}

static bool on_executor_added(struct spark_reader *reader, const json_t *event, GError **error)
{
	const json_t *info = json_object_get(event, "Executor Info");
	struct spark_executor *executor = find_executor(reader, event, error);
	int64_t cores;

	if (!executor ||
	    !json_member_measure(info, "Total Cores", MAX_EXECUTOR_CORES, &cores, error))
		return false;
	executor->cores = MAX((int64_t)executor->cores, cores);
	executor->host = spark_read_text(reader->log, info, "Host");
	executor->announced = true;
	rank_executor(reader, executor);
	return true;
}

static bool read_task(struct spark_reader *reader, const json_t *event, bool ended,
		      struct spark_task *task, bool *adjusted, GError **error)
{
	struct spark_log *log = reader->log;

	if (log->tasks->len + g_hash_table_size(reader->running) >= MAX_SPARK_TASKS)
		return fail(error, "the log has over %d tasks, which is the limit",
			    MAX_SPARK_TASKS);
	if (!spark_read_task(log, event, ended, task, adjusted, error))
		return false;
	log->last_time = MAX(log->last_time, MAX(task->launch, task->finish));
	task->stage = spark_find_stage(reader, event, error);
	if (task->stage)
		task->executor = find_executor(reader, json_object_get(event, "Task Info"), error);
	return task->executor;
}

static void add_task(struct spark_log *log, const struct spark_task *task)
{
	g_array_append_val(task->stage->tasks, log->tasks->len);
	g_array_append_vals(log->tasks, task, 1);
}

static bool on_task_start(struct spark_reader *reader, const json_t *event, GError **error)
{
	struct spark_task task;
	bool adjusted;

	if (!spark_task_is_timed(reader->log, event, false))
		return true;
	if (!read_task(reader, event, false, &task, &adjusted, error))
		return false;
	struct spark_task *running = g_memdup2(&task, sizeof(task));

	g_hash_table_replace(reader->running, &running->id, running);
	return true;
}

static bool on_task_end(struct spark_reader *reader, const json_t *event, GError **error)
{
	struct spark_task task;
	bool adjusted;

	/* Spark repeats the end of a task whose output it has lost. */
	if (!g_strcmp0(json_member_text(json_object_get(event, "Task End Reason"), "Reason"),
		       "Resubmitted"))
		return true;
	if (!spark_task_is_timed(reader->log, event, true)) {
		reader->untimed++;
		return true;
	}
	if (!read_task(reader, event, true, &task, &adjusted, error))
		return false;
	g_hash_table_remove(reader->running, &task.id);
	rank_executor(reader, task.executor);
	reader->adjusted += adjusted;
	add_task(reader->log, &task);
	return true;
}

static const struct handler {
	const char *event;
	bool (*take)(struct spark_reader *reader, const json_t *event, GError **error);
} handlers[] = {
	{ "SparkListenerTaskStart", on_task_start },
	{ "SparkListenerTaskEnd", on_task_end },
	{ "SparkListenerStageSubmitted", spark_on_stage_submitted },
	{ "SparkListenerStageCompleted", spark_on_stage_completed },
	{ "SparkListenerJobStart", spark_on_job_start },
	{ "SparkListenerJobEnd", spark_on_job_end },
	{ "SparkListenerExecutorAdded", on_executor_added },
	{ "SparkListenerApplicationStart", on_application_start },
	{ "SparkListenerApplicationEnd", on_application_end },
};

static bool has_odd_id(const json_t *object)
{
	static const char *const keys[] = { "Job ID", "Stage ID" };
	int64_t id;

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (json_object_get(object, keys[i]) &&
		    json_member_measure(object, keys[i], INT32_MAX, &id, NULL) && id == ODD_NUMBER)
			return true;
	return json_is_null(json_object_get(object, "Executor ID"));
}

/* Each task, stage and job also makes spans later. */
static uint64_t weigh_log(const struct spark_reader *reader)
{
	const struct spark_log *log = reader->log;
	uint64_t things = (uint64_t)log->tasks->len + g_hash_table_size(reader->running) +
			  log->stages->len + log->jobs->len + log->executors->len;

	return things * VALUES_A_TASK + reader->links + log->text_bytes / TEXT_BYTES_A_VALUE;
}

static bool handle(struct spark_reader *reader, const struct handler *handler, const json_t *event,
		   GError **error)
{
	if (has_odd_id(event) || has_odd_id(json_object_get(event, "Stage Info")) ||
	    has_odd_id(json_object_get(event, "Task Info"))) {
		reader->unidentified++;
		return true;
	}
	/* The first events have one, which shows when the application ran. */
	spark_read_time(reader->log, event, "Timestamp", &(nanos_t){ 0 }, NULL);
	bool taken = handler->take(reader, event, error);

	reader->input->values_kept = weigh_log(reader);
	return taken;
}

static bool take_event(json_t *event, void *reader, GError **error)
{
	const char *name = json_member_text(event, "Event");

	if (!name)
		return fail(error, "this is not a Spark event: it has no \"Event\"");
	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
		if (!strcmp(name, handlers[i].event))
			return handle(reader, &handlers[i], event, error);
	return true;
}

/* Query plans can be most of a log, and their events' names, which come first, have a package. */
static bool worth_parsing(const struct json_text *text)
{
	static const char plan[] = "{\"Event\":\"org.apache.spark.";

	return text->size < strlen(plan) || memcmp(text->bytes, plan, strlen(plan)) != 0;
}

bool spark_log_detect(const json_t *object)
{
	return json_member_text(object, "Event");
}

static int compare_task_ids(const void *a, const void *b)
{
	return ORDER(((struct spark_task *)a)->id, ((struct spark_task *)b)->id);
}

/* A task that never ends in a stage that did was abandoned, and the log says no more of it. */
static uint64_t add_running_tasks(struct spark_reader *reader)
{
	g_autoptr(GList) tasks =
		g_list_sort(g_hash_table_get_values(reader->running), compare_task_ids);
	uint64_t added = 0;

	for (GList *item = tasks; item; item = item->next) {
		struct spark_task *task = item->data;

		if (!task->stage->open)
			continue;
		task->result = task->finish = reader->log->last_time;
		add_task(reader->log, task);
		added++;
	}
	return added;
}

static int compare_ranks(const void *a, const void *b)
{
	return ORDER((*(struct spark_executor **)a)->rank, (*(struct spark_executor **)b)->rank);
}

static void finish(struct spark_reader *reader, const struct input *input)
{
	struct spark_losses losses = spark_recover_losses(reader);
	uint64_t running = add_running_tasks(reader);

	g_ptr_array_sort(reader->log->executors, compare_ranks);
	if (reader->open_stages)
		input_notice(input,
			     "the log ends at line %" PRIu64
			     " with work under way (stages: %u, tasks: %" PRIu64 ")",
			     input->line, reader->open_stages, running);
	if (losses.damaged_jobs)
		input_notice(input,
			     "jobs that lack some of their events: %" PRIu64
			     "\n  if the driver's log says \"Dropping event\", raise "
			     "spark.scheduler.listenerbus.eventqueue.capacity",
			     losses.damaged_jobs);
	if (losses.missing_jobs)
		input_notice(input,
			     "jobs that are missing altogether, going by their ids: %" PRIu64,
			     losses.missing_jobs);
	if (reader->unidentified)
		input_notice(input, "events with an impossible id, left out: %" PRIu64,
			     reader->unidentified);
	if (reader->untimed)
		input_notice(input, "tasks with an impossible time, left out: %" PRIu64,
			     reader->untimed);
	if (reader->adjusted)
		input_notice(
			input,
			"tasks whose metrics were cut to fit the time that they took: %" PRIu64,
			reader->adjusted);
}

static void job_free(void *job)
{
	g_ptr_array_unref(((struct spark_job *)job)->stages);
	g_free(job);
}

static void stage_free(void *stage)
{
	g_ptr_array_unref(((struct spark_stage *)stage)->parents);
	g_array_unref(((struct spark_stage *)stage)->tasks);
	g_free(stage);
}

static struct spark_log *spark_log_new(const char *file)
{
	struct spark_log *log = g_new0(struct spark_log, 1);

	log->executors = g_ptr_array_new_with_free_func(g_free);
	log->jobs = g_ptr_array_new_with_free_func(job_free);
	log->stages = g_ptr_array_new_with_free_func(stage_free);
	log->tasks = g_array_new(FALSE, FALSE, sizeof(struct spark_task));
	log->text = g_string_chunk_new(1024);
	log->file = g_string_chunk_insert(log->text, file);
	return log;
}

void spark_log_free(struct spark_log *log)
{
	g_ptr_array_unref(log->executors);
	g_ptr_array_unref(log->jobs);
	g_ptr_array_unref(log->stages);
	g_array_unref(log->tasks);
	g_string_chunk_free(log->text);
	g_free(log);
}

struct spark_log *spark_log_read(struct input *input, GError **error)
{
	g_autoptr(SparkLog) log = spark_log_new(input->title);
	g_autoptr(GHashTable) executors = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) attempts =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) needed_by =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) running =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	g_autoptr(GPtrArray) orphans = g_ptr_array_new();
	struct spark_reader reader = {
		log,  input,     executors,          attempts,          latest,
		jobs, needed_by, .running = running, .orphans = orphans
	};

	if (!json_input_read(input, worth_parsing, take_event, &reader, error))
		return NULL;
	finish(&reader, input);
	return g_steal_pointer(&log);
}

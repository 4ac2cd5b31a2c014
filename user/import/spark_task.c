#include "import/spark_reader.h"

#include <string.h>

/* The year 2100. Three such durations still add up without overflow. */
#define MAX_MILLISECONDS 4102444800000
#define MAX_DURATION (MAX_GRAPH_TIME / 4)

/* Any one time may be the odd one, so the log has a date only once two in a row agree. */
static bool judge_time(struct spark_log *log, int64_t milliseconds)
{
	nanos_t time = milliseconds * MILLISECOND;
	bool agrees = ABS(time - log->date) < IMPOSSIBLY_LONG;

	if (milliseconds == ODD_NUMBER || (log->is_dated && !agrees))
		return false;
	if (time) {
		log->is_dated = log->date && agrees;
		log->date = time;
	}
	return true;
}

bool spark_read_time(struct spark_log *log, const json_t *object, const char *key, nanos_t *time,
		     GError **error)
{
	int64_t milliseconds;

	if (!json_member_measure(object, key, MAX_MILLISECONDS, &milliseconds, error))
		return false;
	if (judge_time(log, milliseconds))
		*time = milliseconds * MILLISECOND;
	return true;
}

static bool is_odd_time(struct spark_log *log, const json_t *info, const char *key)
{
	int64_t time;

	return json_object_get(info, key) &&
	       json_member_measure(info, key, MAX_MILLISECONDS, &time, NULL) &&
	       !judge_time(log, time);
}

bool spark_task_is_timed(struct spark_log *log, const json_t *event, bool ended)
{
	const json_t *info = json_object_get(event, "Task Info");

	return !is_odd_time(log, info, "Launch Time") &&
	       !(ended && is_odd_time(log, info, "Finish Time"));
}

const char *spark_read_text(struct spark_log *log, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	g_autofree char *number =
		json_is_integer(value) ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
	const char *text = number ?: json_string_value(value);

	log->text_bytes += text ? strlen(text) : 0;
	return text ? g_string_chunk_insert_const(log->text, text) : NULL;
}

/* Spark takes some durations from the wall clock, so a step of it can make them negative. */
static bool read_metric(const json_t *metrics, const char *key, nanos_t unit, nanos_t *duration,
			GError **error)
{
	int64_t count;

	if (!json_member_measure(metrics, key, INT64_MAX, &count, error))
		return false;
	*duration = CLAMP(count, 0, MAX_DURATION / unit) * unit;
	return true;
}

/* Takes up to `wanted` from `*left`. */
static nanos_t take_time(nanos_t *left, nanos_t wanted, bool *adjusted)
{
	nanos_t taken = MIN(*left, wanted);

	*adjusted |= taken < wanted;
	*left -= taken;
	return taken;
}

static bool read_metrics(const json_t *metrics, struct spark_task *task, bool *adjusted,
			 GError **error)
{
	const json_t *reads = json_object_get(metrics, "Shuffle Read Metrics");
	const json_t *writes = json_object_get(metrics, "Shuffle Write Metrics");
	nanos_t deserialize, run, serialize, fetch, write, deserialize_cpu, run_cpu;

	if (!read_metric(metrics, "Executor Deserialize Time", MILLISECOND, &deserialize, error) ||
	    !read_metric(metrics, "Executor Run Time", MILLISECOND, &run, error) ||
	    !read_metric(metrics, "Result Serialization Time", MILLISECOND, &serialize, error) ||
	    !read_metric(reads, "Fetch Wait Time", MILLISECOND, &fetch, error) ||
	    !read_metric(writes, "Shuffle Write Time", 1, &write, error) ||
	    !read_metric(metrics, "Executor Deserialize CPU Time", 1, &deserialize_cpu, error) ||
	    !read_metric(metrics, "Executor CPU Time", 1, &run_cpu, error))
		return false;
	nanos_t left = task->result - task->launch;
	nanos_t *phases = task->phases;

	phases[PHASE_DESERIALIZE] = take_time(&left, deserialize, adjusted);
	phases[PHASE_SERIALIZE] = take_time(&left, serialize, adjusted);
	phases[PHASE_COMPUTE] = take_time(&left, run, adjusted);
	phases[PHASE_FETCH] = take_time(&phases[PHASE_COMPUTE], fetch, adjusted);
	phases[PHASE_WRITE] = take_time(&phases[PHASE_COMPUTE], write, adjusted);
	task->on_cpu[PHASE_DESERIALIZE] = 2 * deserialize_cpu > phases[PHASE_DESERIALIZE];
	task->on_cpu[PHASE_COMPUTE] = 2 * run_cpu > phases[PHASE_COMPUTE];
	/* A task that was killed or lost may have metrics that nothing ever filled in. */
	task->measured = json_object_get(metrics, "Executor Run Time") &&
			 (deserialize || run || serialize || !strcmp(task->outcome, "Success"));
	return true;
}

/* One that must be there, and that spark_task_is_timed() has passed. */
static bool read_task_time(const json_t *info, const char *key, nanos_t *time, GError **error)
{
	if (!json_object_get(info, key))
		return fail(error, "\"%s\" is missing", key);
	if (!json_member_measure(info, key, MAX_MILLISECONDS, time, error))
		return false;
	*time *= MILLISECOND;
	return true;
}

static bool read_end(struct spark_log *log, const json_t *event, struct spark_task *task,
		     bool *adjusted, GError **error)
{
	const json_t *info = json_object_get(event, "Task Info");

	if (!read_task_time(info, "Finish Time", &task->finish, error) ||
	    !spark_read_time(log, info, "Getting Result Time", &task->result, error))
		return false;
	task->fetched = task->result > 0;
	task->finish = MAX(task->finish, task->launch);
	task->result =
		task->fetched ? CLAMP(task->result, task->launch, task->finish) : task->finish;
	task->outcome = spark_read_text(log, json_object_get(event, "Task End Reason"), "Reason")
				?: "Success";
	return read_metrics(json_object_get(event, "Task Metrics"), task, adjusted, error);
}

bool spark_read_task(struct spark_log *log, const json_t *event, bool ended,
		     struct spark_task *task, bool *adjusted, GError **error)
{
	const json_t *info = json_object_get(event, "Task Info");

	*task = (struct spark_task){ .id = -1 };
	*adjusted = false;
	if (!read_task_time(info, "Launch Time", &task->launch, error))
		return false;
	task->speculative = json_is_true(json_object_get(info, "Speculative"));
	json_to_int(json_object_get(info, "Task ID"), &task->id);
	json_to_int(json_object_get(info, "Index"), &task->index);
	json_to_int(json_object_get(info, "Attempt"), &task->attempt);
	return !ended || read_end(log, event, task, adjusted, error);
}

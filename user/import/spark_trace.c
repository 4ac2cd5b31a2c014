/* A trace for each Spark job. Lanes and steps cover all of it, even where spans are left out. */
#include <string.h>

#include "base/compare.h"
#include "import/span_lanes.h"
#include "import/spark_tree.h"
#include "trace/annotate.h"

#define MAX_JOB_SPANS 2000
/* A task that is launched this soon after its core fell free was waiting for it. */
#define LAUNCH_DELAY (50 * MILLISECOND)
#define DRIVER 0 /* its resource and its lane */

struct job_trace {
	const struct spark_log *log;
	const struct spark_slot *slots;
	const struct spark_job *job;
	struct trace *trace;
	const struct tree_node *nodes;
	const struct spark_part *parts;
	uint32_t *spans;               /* each part's own, or else its nearest ancestor's */
	GHashTable *resources, *lanes; /* by executor, and by worker */
};

static uint32_t add_resource(struct job_trace *out, const char *label, const char *host)
{
	struct trace *trace = out->trace;
	uint32_t index = trace_add_resource(trace, label);
	GArray *attrs = trace_resource(trace, index)->attrs;

	attr_set_text(trace, attrs, "service.name", out->log->name ?: "spark");
	attr_set_text(trace, attrs, "service.instance.id", label);
	attr_set_text(trace, attrs, "host.name", host);
	attr_set_text(trace, attrs, "spark.app.id", out->log->id);
	return index;
}

static uint32_t lane_of(struct job_trace *out, const struct spark_task *task)
{
	if (!task)
		return DRIVER;
	void *worker = GUINT_TO_POINTER(spark_task_worker(task));
	uint32_t lane = GPOINTER_TO_UINT(g_hash_table_lookup(out->lanes, worker));
	uint32_t resource = GPOINTER_TO_UINT(g_hash_table_lookup(out->resources, task->executor));

	if (!resource) {
		g_autofree char *label = g_strconcat("executor ", task->executor->id, NULL);

		resource = add_resource(out, label, task->executor->host);
		g_hash_table_insert(out->resources, task->executor, GUINT_TO_POINTER(resource));
	}
	if (!lane) {
		lane = trace_add_lane(out->trace, resource, spark_task_worker(task), "core");
		g_hash_table_insert(out->lanes, worker, GUINT_TO_POINTER(lane));
	}
	return lane;
}

/* Spark names a job after the stage that gives its result, which is the one with the highest id. */
static const char *job_name(const struct spark_job *job)
{
	const struct spark_stage *last = NULL;

	for (guint i = 0; i < job->stages->len; i++)
		if (!last || ((struct spark_stage *)job->stages->pdata[i])->id > last->id)
			last = job->stages->pdata[i];
	return job->name ?: last ? last->name : NULL;
}

static const char *part_name(struct job_trace *out, const struct spark_part *part)
{
	if (part->task)
		return part->name ?: "task";
	const char *detail = part->stage ? part->stage->name : job_name(out->job);
	g_autofree char *name =
		g_strdup_printf("%s %.200s", part->stage ? "stage" : "job", detail ?: "");

	return trace_text(out->trace, g_strchomp(name));
}

static void set_failure(struct trace *trace, struct span *span, const char *reason)
{
	span->status = STATUS_ERROR;
	span->status_message = trace_text(trace, reason);
}

static void describe_task(struct trace *trace, struct span *span, const struct spark_task *task)
{
	attr_set_int(trace, span->attrs, "spark.task.id", task->id);
	attr_set_int(trace, span->attrs, "spark.task.index", task->index);
	attr_set_int(trace, span->attrs, "spark.task.attempt", task->attempt);
	attr_set_bool(trace, span->attrs, "spark.task.speculative", task->speculative);
	attr_set_text(trace, span->attrs, "spark.task.outcome", task->outcome ?: "Running");
	if (task->outcome && strcmp(task->outcome, "Success") != 0)
		set_failure(trace, span, task->outcome);
}

static void describe(struct job_trace *out, struct span *span, const struct spark_part *part)
{
	struct trace *trace = out->trace;
	const struct lane *lane = trace_lane(trace, span->lane);

	attr_set_int(trace, span->attrs, "thread.id", lane->tid);
	attr_set_text(trace, span->attrs, "thread.name", lane->name);
	if (part->stage)
		attr_set_int(trace, span->attrs, "spark.stage.id", part->stage->id);
	if (part->level == LEVEL_PHASE) {
		trace_annotate_activity(trace, span, part->activity);
	} else if (part->task) {
		describe_task(trace, span, part->task);
	} else if (part->stage) {
		attr_set_int(trace, span->attrs, "spark.stage.attempt", part->stage->attempt);
		attr_set_int(trace, span->attrs, "spark.stage.tasks", part->stage->tasks->len);
		if (part->stage->failure)
			set_failure(trace, span, part->stage->failure);
	} else {
		if (out->job->id >= 0)
			attr_set_int(trace, span->attrs, "spark.job.id", out->job->id);
		trace->cause.unfinished = !out->job->end;
		trace->cause.incomplete = out->job->lost_events;
		if (out->job->failed)
			set_failure(trace, span, "JobFailed");
	}
}

static uint32_t add_span(struct job_trace *out, uint32_t index, uint64_t seed)
{
	const struct tree_node *node = &out->nodes[index];
	const struct spark_part *part = &out->parts[index];
	struct trace *trace = out->trace;
	uint32_t lane = lane_of(out, part->task),
		 parent = index ? out->spans[node->parent] : NO_INDEX;
	uint32_t added = trace_add_span(trace, parent, trace_lane(trace, lane)->resource,
					hash_mix(seed, index) | 1, part_name(out, part));
	struct span *span = trace_span(trace, added);

	span->start = node->start;
	span->end = node->end;
	span->lane = lane;
	describe(out, span, part);
	if (node->detached) {
		span->kind = SPAN_CONSUMER;
		trace_span(trace, parent)->kind = SPAN_PRODUCER;
		trace_add_link(trace, added, trace->id, span->parent_id);
	}
	return added;
}

/* What is on the path, from the top down, and then the rest: so a parent is always chosen first. */
static int compare_importance(const void *left, const void *right, void *context)
{
	const struct job_trace *out = context;
	uint32_t i = *(uint32_t *)left, j = *(uint32_t *)right;
	const struct tree_node *a = &out->nodes[i], *b = &out->nodes[j];
	int by_class =
		ORDER(b->on_path, a->on_path) ?: ORDER(out->parts[i].level, out->parts[j].level);

	return by_class ?: ORDER(b->end - b->start, a->end - a->start);
}

static void add_spans(struct job_trace *out, uint32_t n_parts, uint64_t seed)
{
	g_autofree uint32_t *ranked = g_new(uint32_t, n_parts);
	g_autofree bool *chosen = g_new0(bool, n_parts);

	for (uint32_t i = 0; i < n_parts; i++)
		ranked[i] = i;
	g_qsort_with_data(ranked, n_parts, sizeof(*ranked), compare_importance, out);
	for (uint32_t i = 0; i < MIN(n_parts, MAX_JOB_SPANS); i++)
		chosen[ranked[i]] = true;
	for (uint32_t i = 0; i < n_parts; i++)
		out->spans[i] =
			chosen[i] ? add_span(out, i, seed) : out->spans[out->nodes[i].parent];
	if (n_parts > MAX_JOB_SPANS)
		attr_set_int(out->trace, trace_span(out->trace, 0)->attrs,
			     "spark.job.spans_omitted", n_parts - MAX_JOB_SPANS);
}

static void draw_part(struct job_trace *out, const struct tree_node *node,
		      const struct spark_part *part)
{
	uint32_t index = lane_of(out, part->task);
	const struct lane *lane = trace_lane(out->trace, index);
	const char *name = part_name(out, part);
	struct lane_call call = { node->start, node->end, part->level % LEVEL_TASK, name, true };
	struct lane_state state = { node->start, node->end, LANE_BLOCKED, part->activity, name };
	struct edge edges[] = {
		{ EDGE_MESSAGE, DRIVER, index, node->start, node->start, NULL, true },
		{ EDGE_MESSAGE, index, DRIVER, node->end, node->end, NULL, true },
	};

	/* Stages off the path run beside those on it, and the driver has one lane. */
	if (part->task || node->on_path)
		g_array_append_val(lane->calls, call);
	if (part->activity == ACTIVITY_CPU || part->activity == ACTIVITY_UNKNOWN)
		state.kind = part->activity == ACTIVITY_CPU ? LANE_RUNNING : LANE_UNKNOWN;
	if (part->level == LEVEL_PHASE || (part->task && !part->task->measured))
		g_array_append_val(lane->states, state);
	if (part->level == LEVEL_TASK && node->on_path) {
		state = (struct lane_state){ node->start, node->end, LANE_BLOCKED, ACTIVITY_PEER,
					     name };
		g_array_append_val(trace_lane(out->trace, DRIVER)->states, state);
		g_array_append_vals(out->trace->edges, edges, G_N_ELEMENTS(edges));
	}
}

/* Why a stage had no task on the path, from the task that came next. */
static const char *name_gap(const struct job_trace *out, const struct spark_stage *stage,
			    const struct spark_task *next, struct step *step)
{
	nanos_t freed = next ? out->slots[next - spark_task_at(out->log, 0)].core_freed : 0;

	if (stage ? stage->lost_events : out->job->lost_events)
		return "a gap in the log";
	if (next && next->speculative)
		return "a wait for a straggler";
	if (freed <= step->start + MICROSECOND || freed < step->end - LAUNCH_DELAY)
		return "scheduling";
	step->activity = ACTIVITY_RUNQUEUE;
	return "a wait for a free core";
}

static void add_steps(struct job_trace *out, const GArray *sections)
{
	for (guint i = 0; i < sections->len; i++) {
		const struct tree_section *section =
			&g_array_index(sections, struct tree_section, i);
		const struct spark_part *part = &out->parts[section->node];
		const struct spark_task *next =
			i + 1 < sections->len ? out->parts[section[1].node].task : NULL;
		struct step step = { section->start, section->end, part->activity,
				     out->spans[section->node], .lane = lane_of(out, part->task) };
		const char *what =
			part->task ? part_name(out, part) : name_gap(out, part->stage, next, &step);
		const char *stage = part->stage ? part->stage->name : NULL;
		g_autofree char *function =
			stage ? g_strdup_printf("%s (%.200s)", what, stage) : NULL;

		step.function = trace_text(out->trace, function ?: what);
		g_array_append_val(out->trace->steps, step);
	}
}

static struct trace *job_trace(const struct spark_log *log, const struct spark_slot *slots,
			       const struct spark_job *job)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct tree_node));
	g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct spark_part));

	spark_tree_build(log, slots, job, nodes, parts);
	g_autoptr(GArray) sections = tree_path(nodes);
	g_autofree uint32_t *spans = g_new0(uint32_t, nodes->len);
	g_autoptr(GHashTable) resources = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) lanes = g_hash_table_new(NULL, NULL);
	struct job_trace out = {
		log,   slots,     job,  trace_new(), (void *)nodes->data, (void *)parts->data,
		spans, resources, lanes
	};
	uint64_t seed = hash_mix(hash_mix(hash_text(0, log->id ?: ""), job->id), out.nodes->start);
	uint64_t id[] = { GUINT64_TO_BE(seed), GUINT64_TO_BE(hash_text(seed, "job")) };

	memcpy(out.trace->id, id, sizeof(id));
	trace_add_lane(out.trace, add_resource(&out, "driver", NULL), SPARK_DRIVER, "scheduler");
	add_spans(&out, nodes->len, seed);
	for (guint i = 0; i < nodes->len; i++)
		draw_part(&out, &out.nodes[i], &out.parts[i]);
	span_lanes_sort(out.trace);
	add_steps(&out, sections);
	trace_annotate_from_steps(out.trace);
	return out.trace;
}

void spark_traces(const struct spark_log *log, trace_fn *take, void *context)
{
	g_autofree struct spark_slot *slots = spark_slots(log);

	for (guint i = 0; i < log->jobs->len; i++) {
		const struct spark_job *job = log->jobs->pdata[i];

		/* Nothing is known of it but its end. */
		if (!job->started && !job->stages->len)
			continue;
		g_autoptr(Trace) trace = job_trace(log, slots, job);

		take(trace, context);
	}
}

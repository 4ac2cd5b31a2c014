/* A Spark application as an activity graph, edge for edge as SnailTrail's converter makes it. */
#include "base/compare.h"
#include "import/spark.h"

/* A moment at which the driver is known to have been doing something. */
struct driver_point {
	nanos_t time;
	const struct spark_stage *stage;
	enum graph_kind kind; /* what it was doing up to then */
};

static int compare_points(const void *a, const void *b)
{
	return ORDER(((struct driver_point *)a)->time, ((struct driver_point *)b)->time);
}

static void add_driver(struct activity_graph *graph, const struct spark_log *log, GArray *order)
{
	g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(struct driver_point));
	const struct driver_point *previous = NULL;
	uint32_t batch = 0;

	array_each(const uint32_t, index, order) {
		const struct spark_task *task = spark_task_at(log, *index);
		struct driver_point own[] = {
			{ task->launch, task->stage, GRAPH_SCHEDULING },
			{ task->result, task->stage, GRAPH_WAITING },
			{ task->finish, task->stage, GRAPH_BUFFER },
		};

		g_array_append_vals(points, own, task->fetched ? 3 : 2);
	}
	g_array_sort(points, compare_points);
	array_each(const struct driver_point, point, points) {
		/* The time between batches has always been given to operator 0. */
		if (previous)
			graph_add_activity(graph, SPARK_DRIVER, point->kind,
					   point->stage->batch > batch ? 0 : point->stage->id,
					   previous->time, point->time);
		batch = MAX(batch, point->stage->batch);
		previous = point;
	}
}

static int compare_jobs(const void *a, const void *b)
{
	return ORDER((*(struct spark_job *const *)a)->start,
		     (*(struct spark_job *const *)b)->start);
}

static void amend(struct activity_graph *graph, struct graph_edge edge, enum graph_kind kind,
		  nanos_t start, nanos_t end)
{
	edge.kind = kind;
	edge.start = start;
	edge.end = end;
	if (start < end)
		g_array_append_val(graph->amended, edge);
}

/*
 * SnailTrail's driver schedules from one task to the next, and knows nothing of jobs. But it is
 * idle while no job runs, and it begins with the first job. The graph holds only the driver so far.
 */
static void amend_driver(struct activity_graph *graph, const struct spark_log *log)
{
	g_autoptr(GPtrArray) jobs = g_ptr_array_new();
	nanos_t busy_until = 0;
	guint next = 0;

	/* Where a job's times are lost, nothing shows that the driver was idle. */
	for (guint i = 0; i < log->jobs->len; i++) {
		const struct spark_job *job = log->jobs->pdata[i];

		if (!job->start || job->id < 0)
			return;
		g_ptr_array_add(jobs, log->jobs->pdata[i]);
	}
	if (!jobs->len || !graph->edges->len)
		return;
	g_ptr_array_sort(jobs, compare_jobs);
	g_autoptr(GArray) edges = g_array_copy(graph->edges);
	struct graph_edge lead_in = g_array_index(edges, struct graph_edge, 0);

	lead_in.kind = GRAPH_SCHEDULING;
	lead_in.end = lead_in.start;
	lead_in.start = MIN(lead_in.end, ((struct spark_job *)jobs->pdata[0])->start);
	g_array_prepend_val(edges, lead_in);
	array_each(const struct graph_edge, edge, edges) {
		nanos_t now = edge->start;

		for (; edge->kind == GRAPH_SCHEDULING && next < jobs->len; next++) {
			const struct spark_job *job = jobs->pdata[next];
			nanos_t idle_from = MAX(now, busy_until);

			if (job->start > edge->end)
				break;
			if (idle_from < job->start) {
				amend(graph, *edge, edge->kind, now, idle_from);
				amend(graph, *edge, GRAPH_IDLE, idle_from, job->start);
				now = job->start;
			}
			busy_until = MAX(busy_until, job->end ?: NEVER);
		}
		amend(graph, *edge, edge->kind, now, edge->end);
	}
}

static void add_phases(struct activity_graph *graph, const struct spark_task *task)
{
	static const enum graph_kind kinds[N_PHASES] = {
		[PHASE_DESERIALIZE] = GRAPH_DESERIALIZATION, [PHASE_FETCH] = GRAPH_BUFFER,
		[PHASE_COMPUTE] = GRAPH_PROCESSING,          [PHASE_WRITE] = GRAPH_BUFFER,
		[PHASE_SERIALIZE] = GRAPH_SERIALIZATION,
	};
	nanos_t now = task->start;

	for (enum spark_phase phase = 0; phase < N_PHASES; now += task->phases[phase++])
		if (task->phases[phase] || kinds[phase] != GRAPH_BUFFER)
			graph_add_activity(graph, spark_task_worker(task), kinds[phase],
					   task->stage->id, now, now + task->phases[phase]);
}

static void add_task(struct activity_graph *graph, const struct spark_task *task)
{
	uint32_t worker = spark_task_worker(task);

	if (!g_hash_table_contains(graph->worker_names, GUINT_TO_POINTER(worker)))
		graph_set_name(graph->worker_names, worker, "executor %s core %u",
			       task->executor->id, task->core);
	graph_add_message(graph, GRAPH_CONTROL_MESSAGE, SPARK_DRIVER, task->launch, worker,
			  task->start);
	if (task->measured)
		add_phases(graph, task);
	else
		graph_add_activity(graph, worker, GRAPH_UNKNOWN, task->stage->id, task->start,
				   task->end);
	if (task->outcome)
		graph_add_message(graph, GRAPH_CONTROL_MESSAGE, worker, task->end, SPARK_DRIVER,
				  task->result);
}

static int compare_workers(const void *a, const void *b)
{
	return ORDER(*(uint32_t *)a, *(uint32_t *)b);
}

static GArray *stage_workers(const struct spark_log *log, const struct spark_stage *stage)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *workers = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	array_each(const uint32_t, index, stage->tasks) {
		uint32_t worker = spark_task_worker(spark_task_at(log, *index));

		if (g_hash_table_add(seen, GUINT_TO_POINTER(worker)))
			g_array_append_val(workers, worker);
	}
	g_array_sort(workers, compare_workers);
	return workers;
}

static bool add_shuffles(struct activity_graph *graph, const struct spark_log *log,
			 const struct spark_stage *stage, GError **error)
{
	g_autoptr(GArray) readers = stage_workers(log, stage);

	for (guint i = 0; i < stage->parents->len; i++) {
		const struct spark_stage *parent = stage->parents->pdata[i];
		g_autoptr(GArray) writers = stage_workers(log, parent);

		if (graph->edges->len + (uint64_t)writers->len * readers->len > MAX_GRAPH_EDGES)
			return fail(error,
				    "%s: its shuffles take the graph over the limit of %d edges\n"
				    "  leave out --shuffle",
				    log->file, MAX_GRAPH_EDGES);
		array_each(const uint32_t, writer, writers)
			array_each(const uint32_t, reader, readers)
				graph_add_message(graph, GRAPH_DATA_MESSAGE, *writer,
						  parent->completed, *reader,
						  stage->submitted ?: parent->completed);
	}
	return true;
}

struct activity_graph *spark_graph(const struct spark_log *log, bool shuffle, GError **error)
{
	g_autoptr(ActivityGraph) graph = activity_graph_new();
	g_autoptr(GArray) order = spark_launch_order(log);

	graph_set_name(graph->worker_names, SPARK_DRIVER, "driver");
	add_driver(graph, log, order);
	amend_driver(graph, log);
	array_each(const uint32_t, index, order)
		add_task(graph, spark_task_at(log, *index));
	for (guint i = 0; i < log->stages->len; i++) {
		const struct spark_stage *stage = log->stages->pdata[i];

		graph_set_name(graph->operator_names, stage->id, "stage %d", stage->id);
		if (shuffle && !add_shuffles(graph, log, stage, error))
			return NULL;
	}
	return g_steal_pointer(&graph);
}

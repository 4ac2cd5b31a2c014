#include "summary/runs.h"

/* Going back in time, a run starts or stops holding contexts here. */
struct run_edge {
	uint32_t next; /* 1 + the index of another edge at the same context; or 0 */
	uint16_t band;
	bool opens;
};

struct thread_runs {
	const struct timeline *timeline;
	VECTOR(uint32_t) heads; /* as `next`, by context, counted back from the thread's last */
	VECTOR(struct run_edge) edges;
};

struct run_sweep {
	covered_fn *visit;
	void *data;
};

static void add_edge(struct thread_runs *thread, uint32_t boundary, int band, bool opens)
{
	uint32_t age = thread->timeline->contexts.len - boundary;

	while (thread->heads.len <= age)
		*vector_push(&thread->heads) = 0;
	*vector_push(&thread->edges) = (struct run_edge){ thread->heads.data[age], band, opens };
	thread->heads.data[age] = thread->edges.len;
}

void runs_add(struct runs *runs, const struct interval *run, int band)
{
	struct thread_runs *thread = table_get(&runs->threads, (uintptr_t)run->timeline);

	if (!thread) {
		thread = g_new0(struct thread_runs, 1);
		thread->timeline = run->timeline;
		table_set(&runs->threads, (uintptr_t)run->timeline, thread);
	}
	uint32_t first = run->context - run->timeline->contexts.data;

	add_edge(thread, first + run->run_length, band, true);
	add_edge(thread, first, band, false);
}

static void cross(struct coverage *coverage, const struct run_edge *edge)
{
	if (edge->opens) {
		if (!coverage->counts[edge->band]++)
			coverage->bands[coverage->n_bands++] = edge->band;
	} else if (!--coverage->counts[edge->band]) {
		uint16_t *band = coverage->bands;

		while (*band != edge->band)
			band++;
		*band = coverage->bands[--coverage->n_bands];
	}
}

static void free_thread(void *data)
{
	struct thread_runs *thread = data;

	g_free(thread->heads.data);
	g_free(thread->edges.data);
	g_free(thread);
}

static bool sweep_thread(void *value, void *context)
{
	struct thread_runs *thread = value;
	const struct run_sweep *sweep = context;
	struct coverage coverage = { 0 };

	for (uint32_t age = 0; age < thread->heads.len; age++) {
		for (uint32_t i = thread->heads.data[age]; i; i = thread->edges.data[i - 1].next)
			cross(&coverage, &thread->edges.data[i - 1]);
		if (coverage.n_bands)
			sweep->visit(thread->timeline, thread->timeline->contexts.len - age - 1,
				     &coverage, sweep->data);
	}
	free_thread(thread);
	return true;
}

void runs_drain(struct runs *runs, covered_fn *visit, void *data)
{
	table_sweep(&runs->threads, sweep_thread, &(struct run_sweep){ visit, data });
}

void runs_clear(struct runs *runs)
{
	table_clear(&runs->threads, free_thread);
}

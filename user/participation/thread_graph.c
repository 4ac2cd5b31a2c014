/* Each tick copies out what is newly known, before the model coarsens or drops it. */
#include "participation/thread_windows.h"

/* Open waits are listed each second, so after this long a thread with none has been running. */
#define LISTING_DELAY (1200 * MILLISECOND)
#define STACK_DELAY (2 * MILLISECOND)
#define SAMPLE_REACH (20 * MILLISECOND)
/* Ticks this far apart mean that nothing was observed between them. */
#define LONGEST_SILENCE (10 * SECOND)
#define TID_BITS 22

struct thread_graphs {
	struct thread_windows windows;
	nanos_t wall_offset;
	nanos_t last_tick;
	bool started;
	GHashTable *read_until; /* nanos_t, by timeline, which it holds */
};

struct reader {
	struct thread_graphs *graphs;
	const struct model *model;
	const struct timeline *timeline;
	uint32_t worker;
};

/* The thread's id, with the number of its recording above that. */
static uint32_t worker_of(const struct model *model, const struct timeline *timeline)
{
	guint source = 0;

	g_ptr_array_find(model->sources, timeline->process->source, &source);
	return source << TID_BITS | (timeline->tid & ((1 << TID_BITS) - 1));
}

/* The function is the innermost probed call; outside any, the stack's. */
static void add(const struct reader *reader, enum graph_kind kind, nanos_t start, nanos_t end,
		const struct known_stack *stack)
{
	if (start >= end)
		return;
	const struct context *context = timeline_context_at(reader->timeline, start);
	struct thread_place place = { reader->worker, reader->timeline, NULL, context->carrying };
	nanos_t offset = reader->graphs->wall_offset;

	if (context->call || stack)
		place.function = context->call ? context->call->name : stack->function;
	thread_windows_add(&reader->graphs->windows, &place, kind, start + offset, end + offset);
}

static void add_wake(const struct reader *reader, const struct timeline *waker, nanos_t when)
{
	nanos_t offset = reader->graphs->wall_offset;

	/* A parent is woken after the exit that we see. */
	thread_windows_wake(&reader->graphs->windows, worker_of(reader->model, waker),
			    MIN(when, waker->exited) + offset, reader->worker, when + offset);
}

/* The thread `tid`, if we could see what it was doing at `when`. */
static const struct timeline *seen_waker(const struct reader *reader, uint32_t tid, nanos_t when)
{
	const struct timeline *waker = timeline_other(reader->timeline, tid, when);

	return waker && waker != reader->timeline && waker->known_since < when ? waker : NULL;
}

/* In one context. A sample names the time before it. */
static void read_run(const struct reader *reader, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = reader->timeline;

	for (uint32_t i = history_before(&timeline->samples, from); i < timeline->samples.len;
	     i++) {
		const struct sample *sample = timeline_sample(timeline, i);

		if (sample->at >= to)
			break;
		if (sample->kind != SAMPLE_CPU)
			continue;
		nanos_t start = MAX(from, sample->at - SAMPLE_REACH);

		add(reader, GRAPH_THREAD + ACTIVITY_CPU, from, start, NULL);
		add(reader, GRAPH_THREAD + ACTIVITY_CPU, start, sample->at, sample->stack);
		from = sample->at;
	}
	add(reader, GRAPH_THREAD + ACTIVITY_CPU, from, to, NULL);
}

static void read_running(const struct reader *reader, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = reader->timeline;
	bool may_have_blocked = reader->model->lossy_until > timeline->last_event;
	nanos_t sure = may_have_blocked ? MIN(to, timeline->last_event) : to;

	for (uint32_t i = history_before(&timeline->contexts, from + 1); from < sure; i++) {
		nanos_t next =
			i < timeline->contexts.len ? timeline_context(timeline, i)->since : NEVER;

		read_run(reader, from, MIN(next, sure));
		from = MIN(next, sure);
	}
	add(reader, GRAPH_THREAD + ACTIVITY_UNKNOWN, from, to, NULL);
}

static void read_wait(const struct reader *reader, const struct wait *wait, nanos_t from,
		      nanos_t to)
{
	const struct known_stack *stack = timeline_wait_stack(reader->timeline, wait, SAMPLE_WAIT);
	bool by_task = wait->marks & MARK_BY_TASK && !(wait->marks & MARK_COARSE);
	const struct timeline *waker =
		by_task ? seen_waker(reader, wait->waker, wait->woken) : NULL;
	/* Until it ends, only a wait for a device or a timer is known for what it is. */
	bool undecided = wait->woken == NEVER &&
			 (wait->blocked == ACTIVITY_UNKNOWN || wait->blocked == ACTIVITY_NETWORK);

	add(reader, waker || undecided ? GRAPH_WAITING : GRAPH_THREAD + wait->blocked, from,
	    MIN(to, wait->woken), stack);
	if (waker && wait->woken > from && wait->woken <= to)
		add_wake(reader, waker, wait->woken);
	add(reader, GRAPH_THREAD + wait->runnable, MAX(from, wait->woken), to, stack);
}

static void read_history(const struct reader *reader, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = reader->timeline;
	const struct wait *open = &timeline->open_wait;
	uint32_t i = history_before(&timeline->waits, from);

	for (i -= i > 0; from < to && i < timeline->waits.len + (open->marks != 0); i++) {
		const struct wait *wait =
			i < timeline->waits.len ? timeline_wait(timeline, i) : open;
		nanos_t start = CLAMP(wait->start, from, to), end = CLAMP(wait->end, start, to);

		read_running(reader, from, start);
		if (start < end)
			read_wait(reader, wait, start, end);
		from = end;
	}
	read_running(reader, from, to);
}

/* Creating a thread is its first wake-up. */
static void read_birth(const struct reader *reader)
{
	const struct timeline *timeline = reader->timeline;
	const struct timeline *creator =
		seen_waker(reader, timeline->creator, timeline->known_since);
	nanos_t born = timeline->known_since;
	nanos_t into_window = (born + reader->graphs->wall_offset) % reader->graphs->windows.width;

	if (!creator)
		return;
	add(reader, GRAPH_WAITING,
	    MAX(born - into_window, timeline->earlier ? timeline->earlier->exited : INT64_MIN),
	    born, NULL);
	add_wake(reader, creator, born);
}

/* Reads up to its last event, but no less far than `settled` and no further than `limit`. */
static void read_thread(struct thread_graphs *graphs, const struct model *model,
			struct timeline *timeline, nanos_t settled, nanos_t limit)
{
	struct reader reader = { graphs, model, timeline, worker_of(model, timeline) };
	nanos_t *read_until = g_hash_table_lookup(graphs->read_until, timeline);

	if (!read_until) {
		read_until = g_memdup2(&timeline->known_since, sizeof(nanos_t));
		timeline->references++;
		g_hash_table_insert(graphs->read_until, timeline, read_until);
		read_birth(&reader);
	}
	nanos_t known = MIN(CLAMP(timeline->last_event, settled, limit), timeline->exited);

	read_history(&reader, *read_until, known);
	*read_until = MAX(*read_until, known);
}

static gboolean is_retired(void *timeline, void *value G_GNUC_UNUSED, void *unused G_GNUC_UNUSED)
{
	return ((struct timeline *)timeline)->references == 1;
}

/* Observation starts with the first thread. One clock offset keeps the windows even. */
static bool start(struct thread_graphs *graphs, const struct model *model)
{
	nanos_t first = NEVER;

	for (guint i = 0; i < model->timelines->len; i++) {
		const struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->known_since < first && timeline->process->source->tick.wall_time) {
			first = timeline->known_since;
			graphs->wall_offset = timeline->process->source->wall_offset;
		}
	}
	if (first == NEVER)
		return false;
	graphs->windows.from =
		MAX(0, MAX(first, model->now - LONGEST_SILENCE) + graphs->wall_offset);
	return graphs->started = true;
}

/* When the last target exited; else now. */
static nanos_t end_of_run(const struct model *model)
{
	nanos_t end = INT64_MIN;

	for (guint i = 0; i < model->timelines->len; i++) {
		const struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->standing == THREAD_TRACED)
			end = MAX(end, timeline->exited);
	}
	return end == INT64_MIN ? model->now : MIN(end, model->now);
}

static void advance(struct thread_graphs *graphs, struct model *model, nanos_t settled, bool last)
{
	for (guint i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->known_since != NEVER)
			read_thread(graphs, model, timeline, settled,
				    last ? settled : model->now - STACK_DELAY);
	}
	g_hash_table_foreach_remove(graphs->read_until, is_retired, NULL);
	thread_windows_close(&graphs->windows, settled + graphs->wall_offset, last);
	model_pin(model, settled);
}

void thread_graphs_tick(struct thread_graphs *graphs, struct model *model, bool last)
{
	if (!graphs->started && !start(graphs, model))
		return;
	if (graphs->last_tick && model->now - graphs->last_tick > LONGEST_SILENCE) {
		advance(graphs, model, graphs->last_tick, true);
		graphs->windows.from = MAX(0, model->now + graphs->wall_offset);
	}
	graphs->last_tick = model->now;
	advance(graphs, model, last ? end_of_run(model) : model->now - LISTING_DELAY, last);
}

struct thread_graphs *thread_graphs_new(nanos_t window, graph_fn *take, void *context)
{
	struct thread_graphs *graphs = g_new0(struct thread_graphs, 1);

	graphs->windows =
		(struct thread_windows){ .width = window, .take = take, .context = context };
	thread_windows_init(&graphs->windows);
	graphs->read_until =
		g_hash_table_new_full(NULL, NULL, (GDestroyNotify)timeline_unref, g_free);
	return graphs;
}

void thread_graphs_free(struct thread_graphs *graphs)
{
	thread_windows_clear(&graphs->windows);
	g_hash_table_unref(graphs->read_until);
	g_free(graphs);
}

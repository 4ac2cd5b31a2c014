/* Each tick copies out what is newly known, before the model coarsens or drops it. */
#include "participation/thread_graph.h"

#include "model/intervals.h"
#include "participation/thread_windows.h"

#define STACK_DELAY (2 * MILLISECOND)
/* Ticks this far apart mean that nothing was observed between them. */
#define LONGEST_SILENCE (10 * SECOND)
#define TID_BITS 22

struct thread_graphs {
	struct thread_windows windows;
	nanos_t wall_offset;
	nanos_t last_tick;
	bool started;
	struct table read_until; /* nanos_t, by a hash of a thread's id and its first time */
};

struct thread_reader {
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
static void add(const struct thread_reader *reader, enum graph_kind kind,
		const struct interval *interval)
{
	const struct context *context = interval->context;
	struct thread_place place = { reader->worker, reader->timeline, NULL, context->carrying };
	nanos_t offset = reader->graphs->wall_offset;

	if (context->call || interval->stack)
		place.function = context->call ? context->call->name : interval->stack->function;
	thread_windows_add(&reader->graphs->windows, &place, kind, interval->start + offset,
			   interval->end + offset);
}

static void add_wake(const struct thread_reader *reader, const struct timeline *waker, nanos_t when)
{
	nanos_t offset = reader->graphs->wall_offset;

	/* A parent is woken after the exit that we see. */
	thread_windows_wake(&reader->graphs->windows, worker_of(reader->model, waker),
			    MIN(when, waker->exited) + offset, reader->worker, when + offset);
}

/* Whether we could see what the waker or the creator was doing at `when`. */
static bool is_seen(const struct interval *interval, nanos_t when)
{
	return interval->other && interval->other != interval->timeline &&
	       interval->other->known_since < when;
}

static void add_blocked(const struct thread_reader *reader, const struct interval *blocked)
{
	const struct wait *wait = blocked->wait;
	bool woken_by_seen = !(wait->marks & MARK_COARSE) && is_seen(blocked, wait->woken);
	/* Until it ends, only a wait for a device or a timer is known for what it is. */
	bool undecided = wait->woken == NEVER &&
			 (wait->blocked == ACTIVITY_UNKNOWN || wait->blocked == ACTIVITY_NETWORK);

	add(reader, woken_by_seen || undecided ? GRAPH_WAITING : GRAPH_THREAD + blocked->activity,
	    blocked);
	if (woken_by_seen && blocked->end == wait->woken)
		add_wake(reader, blocked->other, wait->woken);
}

static void add_history(const struct thread_reader *reader, nanos_t from, nanos_t to)
{
	/* Nothing is read before its open waits have been listed, so silence is running. */
	g_autoptr(GArray) intervals = intervals_read_all(
		intervals_open(reader->model, reader->timeline, from, to, to, DETAIL_ALL));

	array_each(const struct interval, interval, intervals) {
		if (interval->state == INTERVAL_BLOCKED) {
			add_blocked(reader, interval);
		} else if (interval->state != INTERVAL_UNBORN) {
			add(reader, GRAPH_THREAD + interval->activity, interval);
		} else if (is_seen(interval, interval->end)) {
			/* Creating a thread is its first wake-up. */
			add(reader, GRAPH_WAITING, interval);
			add_wake(reader, interval->other, interval->end);
		}
	}
}

/* A new thread has waited for its creator since the window began, or since its id fell free. */
static void add_birth(const struct thread_reader *reader)
{
	const struct timeline *timeline = reader->timeline;
	nanos_t born = timeline->known_since;
	nanos_t into_window = (born + reader->graphs->wall_offset) % reader->graphs->windows.width;
	nanos_t from = MAX(born - into_window, timeline->earlier ? timeline->earlier->exited : 0);

	if (timeline->creator)
		add_history(reader, MIN(from, born - 1), born);
}

/*
 * Reads up to its last event, but no less far than `settled` and no further than `limit`. Moves its
 * entry from the last tick's table to this one's, so that a thread that is gone leaves none.
 */
static void add_thread(const struct thread_reader *reader, const struct table *last_tick,
		       nanos_t settled, nanos_t limit)
{
	const struct timeline *timeline = reader->timeline;
	uint64_t life = hash_mix(reader->worker, timeline->known_since);
	nanos_t from = GPOINTER_TO_SIZE(table_get(last_tick, life));
	nanos_t to = MIN(CLAMP(timeline->last_event, settled, limit), timeline->exited);

	if (!from) {
		from = timeline->known_since;
		add_birth(reader);
	}
	add_history(reader, from, to);
	table_set(&reader->graphs->read_until, life, GSIZE_TO_POINTER(MAX(from, to) ?: 1));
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

		if (timeline->tracking == THREAD_TRACED)
			end = MAX(end, timeline->exited);
	}
	return end == INT64_MIN ? model->now : MIN(end, model->now);
}

static void advance(struct thread_graphs *graphs, const struct model *model, nanos_t settled,
		    bool last)
{
	struct table last_tick = graphs->read_until;

	graphs->read_until = (struct table){ 0 };
	for (guint i = 0; i < model->timelines->len; i++) {
		const struct timeline *timeline = model->timelines->pdata[i];
		struct thread_reader reader = { graphs, model, timeline,
						worker_of(model, timeline) };

		if (timeline->known_since != NEVER)
			add_thread(&reader, &last_tick, settled,
				   last ? settled : model->now - STACK_DELAY);
	}
	table_clear(&last_tick, NULL);
	thread_windows_close(&graphs->windows, settled + graphs->wall_offset, last);
}

nanos_t thread_graphs_tick(struct thread_graphs *graphs, const struct model *model, bool last)
{
	nanos_t settled = last ? end_of_run(model) : model->now - LISTING_DELAY;

	if (!graphs->started && !start(graphs, model))
		return NEVER;
	if (graphs->last_tick && model->now - graphs->last_tick > LONGEST_SILENCE) {
		advance(graphs, model, graphs->last_tick, true);
		graphs->windows.from = MAX(0, model->now + graphs->wall_offset);
	}
	graphs->last_tick = model->now;
	advance(graphs, model, settled, last);
	return settled;
}

struct thread_graphs *thread_graphs_new(nanos_t window, graph_fn *take, void *context)
{
	struct thread_graphs *graphs = g_new0(struct thread_graphs, 1);

	graphs->windows =
		(struct thread_windows){ .width = window, .take = take, .context = context };
	thread_windows_init(&graphs->windows);

	return graphs;
}

void thread_graphs_free(struct thread_graphs *graphs)
{
	thread_windows_clear(&graphs->windows);
	table_clear(&graphs->read_until, NULL);
	g_free(graphs);
}

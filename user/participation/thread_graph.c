/* Each tick copies out what is newly known, before the model coarsens or drops it. */
#include "participation/thread_graph.h"

#include "event/syscalls.h"
#include "model/intervals.h"
#include "participation/thread_windows.h"

#define STACK_DELAY (2 * MILLISECOND)
/* Ticks this far apart mean that nothing was observed between them. */
#define LONGEST_SILENCE (10 * SECOND)
#define TID_BITS 22

#define MAX_WAITS_ON_THE_WAY 8

/* From `time` on, an idle wait was for something that the worker `from` had set going. */
struct arrival {
	nanos_t time, woken;
	uint32_t from;
};

struct thread_graphs {
	struct thread_windows windows;
	nanos_t wall_offset;
	nanos_t last_tick;
	bool started;
	struct table arrivals;   /* by a hash of a thread's id and its wake-up */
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

/*
 * Whether the thread had nothing to do. Only keys show where requests are, so without them a thread
 * that sleeps or collects I/O outside any call may well be what they all wait for.
 */
static bool is_idle(const struct timeline *timeline, const struct wait *wait)
{
	enum syscall_class class = syscall_class(wait->syscall);

	if (!timeline->process->source->keyed)
		return class == CLASS_POLL && timeline->tracking == THREAD_TRACED &&
		       intervals_is_idle(timeline, wait);
	if (wait->blocked == ACTIVITY_STOPPED || (class != CLASS_REAP && class != CLASS_SLEEP))
		return intervals_is_idle(timeline, wait);
	const struct context *context = timeline_context_at(timeline, wait->start);

	return !context->call && !context->carrying;
}

/* The thread acted at `when` on what the worker `from` had asked of it at `asked`. */
static void note_arrival(struct thread_graphs *graphs, const struct model *model,
			 const struct timeline *timeline, nanos_t when, const struct timeline *from,
			 nanos_t asked)
{
	const struct wait *wait = intervals_wait_at(timeline, when);
	nanos_t worked = 0;

	/* On its way, it may have waited for a lock or two. */
	for (int i = 0;
	     wait && i < MAX_WAITS_ON_THE_WAY && wait->marks & MARK_BY_TASK && wait->futex; i++)
		wait = intervals_wait_before(timeline, wait, &worked);
	if (!wait || wait->woken <= asked)
		return;
	uint64_t key = hash_mix(worker_of(model, timeline), wait->woken);
	struct arrival *known = table_get(&graphs->arrivals, key);
	struct arrival arrival = { asked, wait->woken, worker_of(model, from) };

	if (!known)
		table_set(&graphs->arrivals, key, g_memdup2(&arrival, sizeof(arrival)));
	else if (arrival.time < known->time)
		*known = arrival;
}

void thread_graphs_add_request(struct thread_graphs *graphs, const struct model *model,
			       const struct request *outermost)
{
	for (uint32_t i = outermost->n_calls; i--;) {
		const struct call *call = outermost->calls[i];

		if (call->start + TICK_PERIOD < graphs->last_tick)
			break;
		if (call->handoff.from)
			note_arrival(graphs, model, call->timeline, call->start,
				     call->handoff.from->timeline, call->handoff.time);
	}
}

/* A thread that blocks in the middle of its work has asked something of its waker. */
static void note_awaited_wakers(struct thread_graphs *graphs, const struct model *model,
				const struct timeline *timeline)
{
	nanos_t worked = 0;

	for (const struct wait *wait = intervals_wait_at(timeline, NEVER);
	     wait && wait->end >= graphs->last_tick;
	     wait = intervals_wait_before(timeline, wait, &worked)) {
		const struct timeline *waker =
			wait->marks & MARK_BY_TASK
				? timeline_other(timeline, wait->waker, wait->woken)
				: NULL;

		if (waker && !intervals_is_idle(timeline, wait))
			note_arrival(graphs, model, waker, wait->woken, timeline, wait->start);
	}
}

static bool free_if_settled(void *arrival, void *settled)
{
	if (((struct arrival *)arrival)->woken >= *(nanos_t *)settled)
		return false;
	g_free(arrival);
	return true;
}

/* It is idle until work is on its way to it, and from then on waits for a disk or a peer. */
static void add_idle(const struct thread_reader *reader, struct interval idle)
{
	const struct arrival *arrival =
		table_get(&reader->graphs->arrivals, hash_mix(reader->worker, idle.wait->woken));
	nanos_t offset = reader->graphs->wall_offset;
	struct interval awaiting = idle;

	awaiting.start = idle.end = arrival ? CLAMP(arrival->time, idle.start, idle.end) : idle.end;
	add(reader, GRAPH_IDLE, &idle);
	if (arrival && arrival->time == awaiting.start && arrival->from != reader->worker)
		thread_windows_wake(&reader->graphs->windows, arrival->from, arrival->time + offset,
				    reader->worker, arrival->time + offset);
	add(reader, GRAPH_THREAD + awaiting.activity, &awaiting);
}

static void add_blocked(const struct thread_reader *reader, const struct interval *blocked)
{
	const struct wait *wait = blocked->wait;
	bool woken_by_seen = !(wait->marks & MARK_COARSE) && is_seen(blocked, wait->woken);
	/* Until it ends, only a wait for a device or a timer is known for what it is. */
	bool undecided = wait->woken == NEVER &&
			 (wait->blocked == ACTIVITY_UNKNOWN || wait->blocked == ACTIVITY_NETWORK);

	if (woken_by_seen || undecided)
		add(reader, GRAPH_WAITING, blocked);
	else if (is_idle(reader->timeline, wait))
		add_idle(reader, *blocked);
	else
		add(reader, GRAPH_THREAD + blocked->activity, blocked);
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
	for (const GList *link = model->requests.head; link; link = link->next)
		thread_graphs_add_request(graphs, model, link->data);
	for (guint i = 0; i < model->timelines->len; i++)
		note_awaited_wakers(graphs, model, model->timelines->pdata[i]);
	for (guint i = 0; i < model->timelines->len; i++) {
		const struct timeline *timeline = model->timelines->pdata[i];
		struct thread_reader reader = { graphs, model, timeline,
						worker_of(model, timeline) };

		if (timeline->known_since != NEVER)
			add_thread(&reader, &last_tick, settled,
				   last ? settled : model->now - STACK_DELAY);
	}
	table_clear(&last_tick, NULL);
	table_sweep(&graphs->arrivals, free_if_settled, &settled);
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
	advance(graphs, model, settled, last);
	graphs->last_tick = model->now;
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
	table_clear(&graphs->arrivals, g_free);
	g_free(graphs);
}

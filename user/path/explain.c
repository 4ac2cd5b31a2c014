#include "path/explain.h"

#include "model/waits.h"

/* Longer chains of wakers end in `peer`. */
#define MAX_CHAIN 500
/* A wait that goes on after a timer does so this soon, and is looked for this many waits ahead. */
#define MAX_RESUME_GAP (10 * MILLISECOND)
#define MAX_RESUMPTIONS 64
/* A thread wakes its joiner at most this long before its exit is reported. */
#define EXIT_LAG MILLISECOND

/* One hop, while it is given its segments. */
struct walk {
	struct path *path;
	const struct model *model;
	const struct timeline *timeline;
	uint32_t hop;
	int depth;
	struct position *moved; /* NULL where the spine may not move */
};

static bool explain(const struct walk *walk);

static void emit(const struct walk *walk, const struct interval *segment)
{
	if (segment->start < segment->end)
		*vector_push(&walk->path->segments) = *segment;
}

/* The last call of the request's own that the waker was in during the wait, or NULL. */
static const struct call *own_call_on(const struct timeline *waker, const struct request *outermost,
				      nanos_t from, nanos_t to)
{
	for (uint32_t i = history_before(&waker->contexts, to); i--;) {
		const struct context *context = timeline_context(waker, i);

		if (context->call && call_is_of(context->call, outermost) &&
		    !context->call->is_root && context->call->index != UNLISTED)
			return context->call;
		if (context->since <= from)
			break;
	}
	return NULL;
}

/* Whether the wait joins a branch of the request that was under way well before it began. */
static bool joins_branch(const struct timeline *waker, const struct request *outermost,
			 const struct interval *blocked)
{
	nanos_t head_start = MAX((blocked->end - blocked->start) / 8, MILLISECOND);

	return waker != outermost->root.timeline &&
	       (waker->exited <= blocked->end + EXIT_LAG || wait_is_for_message(blocked->wait)) &&
	       context_is_of(timeline_context_at(waker, blocked->start - head_start), outermost) &&
	       context_is_of(timeline_context_at(waker, blocked->start), outermost);
}

static bool move_spine(const struct walk *walk, const struct timeline *waker,
		       const struct interval *blocked)
{
	const struct request *outermost = walk->path->outermost;
	const struct call *waiting = blocked->context->call;

	if (!walk->moved || !outermost->n_calls ||
	    (waiting && call_is_of(waiting, outermost) && !waiting->is_root))
		return false;
	const struct call *own = own_call_on(waker, outermost, blocked->start, blocked->end);

	*walk->moved = (struct position){ waker, blocked->end, own };
	return own || (!waker->process->source->keyed && joins_branch(waker, outermost, blocked));
}

/* The waker explains the time for which it is known; before that it is a peer. */
static void explain_waker(const struct walk *walk, struct interval blocked)
{
	const struct timeline *waker = blocked.other;
	nanos_t known = !waker || waker == walk->timeline || walk->depth >= MAX_CHAIN ? NEVER
			: waker->creator ? blocked.start
					 : waker->known_since;

	if (known < blocked.end) {
		struct hop hop = { .kind = HOP_WAKE,
				   .parent = walk->hop,
				   .start = MAX(known, blocked.start),
				   .end = blocked.end,
				   .timeline = waker,
				   .request = path_hop(walk->path, walk->hop)->request,
				   .wait = blocked.wait,
				   .context = blocked.context };
		struct walk inner = { walk->path,           walk->model,     waker,
				      walk->path->hops.len, walk->depth + 1, NULL };

		*vector_push(&walk->path->hops) = hop;
		explain(&inner);
		blocked.end = hop.start;
	}
	blocked.activity = ACTIVITY_PEER;
	emit(walk, &blocked);
}

/* Whether a timer only interrupted the wait: the same probed call at once waited there again. */
static bool is_resumed_by(const struct timeline *timeline, const struct wait *wait,
			  const struct wait *next)
{
	if (wait->blocked != ACTIVITY_SLEEP || !wait->object || wait->object != next->object ||
	    wait->syscall != next->syscall || next->start - wait->end > MAX_RESUME_GAP ||
	    (wait->marks | next->marks) & (MARK_COARSE | MARK_LOST))
		return false;
	const struct call *call = timeline_context_at(timeline, wait->start)->call;
	const struct call *again = timeline_context_at(timeline, next->start)->call;

	return call && again && !call->is_root && call->request &&
	       call->request == again->request && call->name == again->name &&
	       call->caller == again->caller;
}

/* The wait whose end says what this one was for: itself, or the last that resumed it. */
static const struct wait *last_resumption(const struct timeline *timeline, const struct wait *wait)
{
	if (wait->blocked != ACTIVITY_SLEEP || !wait->object || wait == &timeline->open_wait)
		return wait;
	const struct wait *end = timeline_wait(timeline, timeline->waits.len), *last = wait;

	for (const struct wait *next = wait + 1; next < end && next < wait + MAX_RESUMPTIONS;
	     next++) {
		if (next->woken == next->start)
			continue; /* it was only preempted */
		if (!is_resumed_by(timeline, last, next))
			return last;
		last = next;
	}
	return timeline->open_wait.marks && is_resumed_by(timeline, last, &timeline->open_wait)
		       ? &timeline->open_wait
		       : last;
}

/* True if the spine moved. */
static bool explain_blocked(const struct walk *walk, struct interval *blocked)
{
	const struct wait *wait = last_resumption(walk->timeline, blocked->wait);

	blocked->activity = wait->blocked;
	if (wait != blocked->wait && wait->marks & MARK_BY_TASK)
		blocked->other = timeline_other(walk->timeline, wait->waker, wait->woken);
	/* A sum of waits has no one time at which to look at its waker. */
	if (!(wait->marks & MARK_BY_TASK) || wait->marks & (MARK_COARSE | MARK_OPEN)) {
		emit(walk, blocked);
		return false;
	}
	if (blocked->other && blocked->end == wait->woken &&
	    move_spine(walk, blocked->other, blocked))
		return true;
	explain_waker(walk, *blocked);
	return false;
}

static bool explain(const struct walk *walk)
{
	struct path *path = walk->path;
	const struct hop *hop = path_hop(path, walk->hop);
	struct interval_reader reader =
		intervals_open(walk->model, walk->timeline, hop->start, hop->end,
			       hop_ran_at(path, hop), path->is_sketch ? DETAIL_RUNS : DETAIL_ALL);

	for (struct interval interval; intervals_previous(&reader, &interval);) {
		interval.hop = walk->hop;
		if (interval.wait) {
			path->incomplete |= interval.wait->marks & MARK_LOST;
			path->coarse |= interval.wait->marks & MARK_COARSE;
		}
		if (interval.state == INTERVAL_UNBORN)
			explain_waker(walk, interval);
		else if (interval.state != INTERVAL_BLOCKED)
			emit(walk, &interval);
		else if (explain_blocked(walk, &interval))
			return true;
	}
	return false;
}

bool explain_hop(struct path *path, const struct model *model, const struct hop *hop,
		 struct position *moved)
{
	struct walk walk = { path, model, hop->timeline, path->hops.len, 0, moved };

	if (hop->start >= hop->end)
		return false;
	*vector_push(&path->hops) = *hop;
	if (!explain(&walk))
		return false;
	path_hop(path, walk.hop)->start = moved->time;
	return true;
}

void explain_as_unknown(struct path *path, const struct hop *hop)
{
	struct interval unseen = { hop->start,           hop->end,      INTERVAL_UNSEEN,
				   ACTIVITY_UNKNOWN,     hop->timeline, &timeline_no_context,
				   .hop = path->hops.len };

	*vector_push(&path->hops) = *hop;
	emit(&(struct walk){ .path = path }, &unseen);
}

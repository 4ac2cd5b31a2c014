#include "path/explain.h"

#include "model/waits.h"
#include "path/walk.h"

/* Longer chains of wakers end in `peer`. */
#define MAX_CHAIN 500
/* A wait that goes on after a timer does so this soon, and is looked for this many waits ahead. */
#define MAX_RESUME_GAP (10 * MILLISECOND)
#define MAX_RESUMPTIONS 64
/* A thread wakes its joiner at most this long before its exit is reported. */
#define EXIT_LAG MILLISECOND

static bool explain(const struct walk *walk, nanos_t from, nanos_t to);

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
			 const struct segment *blocked)
{
	nanos_t head_start = MAX((blocked->end - blocked->start) / 8, MILLISECOND);

	return waker != outermost->root.timeline &&
	       (waker->exited <= blocked->end + EXIT_LAG || wait_is_for_message(blocked->wait)) &&
	       context_is_of(timeline_context_at(waker, blocked->start - head_start), outermost) &&
	       context_is_of(timeline_context_at(waker, blocked->start), outermost);
}

static bool move_spine(const struct walk *walk, const struct timeline *waker,
		       const struct segment *blocked)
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
static void explain_waker(const struct walk *walk, const struct timeline *waker,
			  struct segment blocked)
{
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
		explain(&inner, hop.start, hop.end);
		blocked.end = hop.start;
	}
	blocked.activity = ACTIVITY_PEER;
	blocked.other = waker;
	emit(walk, blocked);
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

/* The part of a wait between `from` and `to`. True if the spine moved. */
static bool explain_wait(const struct walk *walk, const struct wait *wait, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = walk->timeline;
	struct segment part = {
		.start = MAX(from, wait->woken),
		.end = to,
		.activity = wait->runnable,
		.context = timeline_context_at(timeline, from),
		.wait = wait,
		.stack = timeline_wait_stack(timeline, wait, SAMPLE_WAIT),
		.runnable = true,
	};

	walk->path->incomplete |= wait->marks & MARK_LOST;
	walk->path->coarse |= wait->marks & MARK_COARSE;
	if (wait->cpu_holder && wait->runnable == ACTIVITY_RUNQUEUE)
		part.other = timeline_other(timeline, wait->cpu_holder, wait->end);
	emit(walk, part);

	part.start = from;
	part.end = MIN(to, wait->woken);
	part.runnable = false;
	part.other = NULL;
	if (part.start >= part.end)
		return false;
	wait = last_resumption(timeline, wait);
	part.activity = wait->blocked;
	if (wait->marks & MARK_BY_TASK)
		part.other = timeline_other(timeline, wait->waker, wait->woken);
	/* A sum of waits has no one time at which to look at its waker. */
	if (!(wait->marks & MARK_BY_TASK) || wait->marks & (MARK_COARSE | MARK_OPEN)) {
		emit(walk, part);
		return false;
	}
	if (part.other && part.end == wait->woken && move_spine(walk, part.other, &part))
		return true;
	explain_waker(walk, part.other, part);
	return false;
}

static void explain_prehistory(const struct walk *walk, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = walk->timeline;

	if (from >= to)
		return;
	if (timeline->creator)
		explain_waker(walk,
			      timeline_other(timeline, timeline->creator, timeline->known_since),
			      (struct segment){ from, to,
						.context = timeline_context_at(timeline, from) });
	else
		emit_unknown(walk, from, to);
}

static bool explain(const struct walk *walk, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = walk->timeline;
	const struct wait *open = &timeline->open_wait;
	nanos_t known = CLAMP(timeline->known_since, from, to);

	if (open->marks && open->start < to) {
		explain_wait(walk, open, MAX(known, open->start), to);
		to = MAX(known, open->start);
	}
	for (uint32_t i = history_before(&timeline->waits, to); i && to > known; i--) {
		const struct wait *wait = timeline_wait(timeline, i - 1);
		nanos_t start = MAX(known, wait->start);

		if (wait->end <= known)
			break;
		explain_running(walk, wait->end, to);
		if (explain_wait(walk, wait, start, MIN(to, wait->end)))
			return true;
		to = start;
	}
	explain_running(walk, known, to);
	explain_prehistory(walk, from, known);
	return false;
}

bool explain_hop(struct path *path, const struct model *model, const struct hop *hop,
		 struct position *moved)
{
	struct walk walk = { path, model, hop->timeline, path->hops.len, 0, moved };

	if (hop->start >= hop->end)
		return false;
	*vector_push(&path->hops) = *hop;
	if (!explain(&walk, hop->start, hop->end))
		return false;
	path_hop(path, walk.hop)->start = moved->time;
	return true;
}

void explain_as_unknown(struct path *path, const struct hop *hop)
{
	struct walk walk = { .path = path, .timeline = hop->timeline, .hop = path->hops.len };

	*vector_push(&path->hops) = *hop;
	emit(&walk, (struct segment){ hop->start, hop->end, ACTIVITY_UNKNOWN,
				      .context = &timeline_no_context });
}

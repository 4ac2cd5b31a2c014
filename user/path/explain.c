#include "path/explain.h"

#include "model/waits.h"
#include "path/long_waits.h"

/* Longer chains of wakers end in `peer`. */
#define MAX_CHAIN 500
/* A thread wakes its joiner at most this long before its exit is reported. */
#define EXIT_LAG MILLISECOND

/* A hand-off, while the wake-ups that ended it are followed back. */
struct gap {
	const struct hop *hop;
	const struct timeline *peer; /* the thread that sent the reply, once that is found */
};

/* One hop, while it is given its segments. */
struct walk {
	struct path *path;
	const struct model *model;
	const struct timeline *timeline;
	uint32_t hop;
	int depth;
	struct position *moved; /* NULL where the spine may not move */
	struct gap *gap; /* set if this thread had, or was passing on, what the gap waited for */
};

static nanos_t explain(const struct walk *walk);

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

/* A sum of waits has no one time at which to look at its waker. */
static bool has_waker_to_follow(const struct wait *wait)
{
	return wait->marks & MARK_BY_TASK && !(wait->marks & (MARK_COARSE | MARK_OPEN));
}

static bool move_spine(const struct walk *walk, const struct interval *blocked)
{
	const struct timeline *waker = blocked->other;
	const struct request *outermost = walk->path->outermost;
	const struct call *waiting = blocked->context->call;

	if (!waker || !outermost->n_calls || !has_waker_to_follow(blocked->wait) ||
	    blocked->end != blocked->wait->woken ||
	    (waiting && call_is_of(waiting, outermost) && !waiting->is_root))
		return false;
	const struct call *own = own_call_on(waker, outermost, blocked->start, blocked->end);

	*walk->moved = (struct position){ waker, blocked->end, own };
	return own || (!waker->process->source->keyed && joins_branch(waker, outermost, blocked));
}

/*
 * The waker explains the time for which it is known; before that it is a peer. Returns the time
 * back to which that went, which is the interval's start unless a gap's trail is lost.
 */
static nanos_t explain_waker(const struct walk *walk, struct interval blocked, struct gap *gap)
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
		struct walk inner = { walk->path,      walk->model, waker, walk->path->hops.len,
				      walk->depth + 1, NULL,        gap };

		*vector_push(&walk->path->hops) = hop;
		blocked.end = explain(&inner);
		if (blocked.end > hop.start)
			return blocked.end;
	}
	/* Within the peer that answered, the thread that we followed first may still show a stop.
	 */
	if (gap && gap->peer && walk->depth)
		return blocked.end;
	blocked.activity = ACTIVITY_PEER;
	emit(walk, &blocked);
	return blocked.start;
}

/* Whether the thread, once woken, handled nothing but messages like the reply until that came. */
static bool was_woken_for(const struct call *reply, const struct interval *blocked)
{
	const struct timeline *timeline = blocked->timeline;

	for (uint32_t i = history_before(&timeline->contexts, blocked->end);
	     i < timeline->contexts.len && timeline_context(timeline, i)->since < reply->start;
	     i++) {
		const struct call *call = timeline_context(timeline, i)->call;

		if (call && call->start >= blocked->end)
			return call->name == reply->name;
	}
	return true;
}

/*
 * Whether the wake-up that ended an idle wait can have brought the request. One from outside the
 * process counts only on the thread that took the request's own message, and as that message came.
 */
static bool is_tied_to_request(const struct walk *walk, const struct interval *blocked)
{
	const struct hop *gap = walk->gap->hop;
	const struct wait *wait = blocked->wait;
	const struct process *waker = blocked->other ? blocked->other->process : NULL;

	if (wait->marks & (MARK_SIGNALLED | MARK_OPEN) ||
	    !(wait->marks & MARK_BY_TASK || wait->blocked == ACTIVITY_NETWORK))
		return false;
	if (waker == walk->timeline->process)
		return true;
	if (gap->reply)
		return !walk->depth && wait_is_for_message(wait) &&
		       was_woken_for(gap->reply, blocked);
	if (!gap->handoff.message)
		return false;
	if (wait->blocked == ACTIVITY_NETWORK)
		return !walk->depth;
	return waker == gap->handoff.from->timeline->process;
}

/* The item was not yet there, so whatever ended this wait explains all the rest of the gap. */
static nanos_t explain_idle(const struct walk *walk, struct interval *blocked, nanos_t from)
{
	if (!is_tied_to_request(walk, blocked))
		return blocked->end;
	blocked->start = from;
	if (blocked->activity == ACTIVITY_NETWORK) {
		emit(walk, blocked);
		return from;
	}
	if (walk->gap->hop->reply && blocked->other &&
	    blocked->other->process != walk->timeline->process)
		walk->gap->peer = blocked->other;
	return explain_waker(walk, *blocked, walk->gap);
}

/* Returns the time back to which it explained, which is not before `from`. */
static nanos_t explain_blocked(const struct walk *walk, struct interval *blocked, nanos_t from,
			       bool before_stop)
{
	blocked->start = MAX(from, long_wait_start(blocked, walk->path->outermost->root.start));
	/* Whoever sent the signal that stopped the thread is not whom it was waiting for. */
	if (before_stop && blocked->wait->marks & MARK_SIGNALLED) {
		blocked->activity = ACTIVITY_UNKNOWN;
		blocked->other = NULL;
	} else if (has_waker_to_follow(blocked->wait)) {
		return explain_waker(walk, *blocked, NULL);
	}
	emit(walk, blocked);
	return blocked->start;
}

/* Goes back from the hop's end, and returns where it stopped. The hop then starts there. */
static nanos_t explain(const struct walk *walk)
{
	struct path *path = walk->path;
	const struct hop *hop = path_hop(path, walk->hop);
	struct interval_reader reader =
		intervals_open(walk->model, walk->timeline, hop->start, hop->end,
			       hop_ran_at(path, hop), path->is_sketch ? DETAIL_RUNS : DETAIL_ALL);
	bool before_stop = false;

	for (struct interval interval; intervals_previous(&reader, &interval);) {
		interval.hop = walk->hop;
		if (interval.wait) {
			path->incomplete |= interval.wait->marks & MARK_LOST;
			path->coarse |= interval.wait->marks & MARK_COARSE;
		}
		if (interval.state == INTERVAL_UNBORN) {
			reader.to = explain_waker(walk, interval, walk->gap);
			break;
		}
		if (interval.state != INTERVAL_BLOCKED) {
			emit(walk, &interval);
			continue;
		}
		if (walk->gap && intervals_is_idle(walk->timeline, interval.wait)) {
			reader.to = explain_idle(walk, &interval, reader.from);
			break;
		}
		if (walk->moved && move_spine(walk, &interval)) {
			reader.to = interval.end;
			break;
		}
		reader.to = explain_blocked(walk, &interval, reader.from, before_stop);
		before_stop = interval.activity == ACTIVITY_STOPPED;
	}
	return path_hop(path, walk->hop)->start = reader.to;
}

/*
 * No wake-up says where the request was before `to`. It was with the peer that then answered, if
 * there is one. Either way, a stop of the process that had it needs no wake-up to be seen.
 */
static void explain_lost_trail(const struct walk *walk, nanos_t to)
{
	const struct gap *gap = walk->gap;
	const struct timeline *holder = gap->peer ?: gap->hop->handoff.from->timeline;
	struct interval_reader reader =
		intervals_open(walk->model, holder, gap->hop->start, to, 0, DETAIL_STATES);
	struct interval rest = { gap->hop->start,    to,
				 INTERVAL_UNSEEN,    gap->peer ? ACTIVITY_PEER : ACTIVITY_UNKNOWN,
				 walk->timeline,     &timeline_no_context,
				 .other = gap->peer, .hop = walk->hop };

	for (struct interval stop; intervals_previous(&reader, &stop);) {
		if (stop.activity != ACTIVITY_STOPPED)
			continue;
		rest.start = stop.end;
		emit(walk, &rest);
		stop.hop = walk->hop;
		stop.context = &timeline_no_context;
		emit(walk, &stop);
		rest.end = stop.start;
	}
	rest.start = path_hop(walk->path, walk->hop)->start = gap->hop->start;
	emit(walk, &rest);
}

bool explain_hop(struct path *path, const struct model *model, const struct hop *hop,
		 struct position *moved)
{
	struct gap gap = { hop, NULL };
	struct walk walk = { path,
			     model,
			     hop->timeline,
			     path->hops.len,
			     0,
			     moved,
			     hop->kind == HOP_HANDOFF ? &gap : NULL };

	if (hop->start >= hop->end)
		return false;
	*vector_push(&path->hops) = *hop;

	nanos_t reached = explain(&walk);

	if (walk.gap && reached > hop->start)
		explain_lost_trail(&walk, reached);
	return !walk.gap && reached > hop->start;
}

void explain_as_unknown(struct path *path, const struct hop *hop)
{
	struct interval unseen = { hop->start,           hop->end,      INTERVAL_UNSEEN,
				   ACTIVITY_UNKNOWN,     hop->timeline, &timeline_no_context,
				   .hop = path->hops.len };

	*vector_push(&path->hops) = *hop;
	emit(&(struct walk){ .path = path }, &unseen);
}

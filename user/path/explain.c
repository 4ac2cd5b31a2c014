#include "path/explain.h"

#include "event/syscalls.h"
#include "model/futexes.h"
#include "model/questions.h"
#include "model/sessions.h"
#include "model/waits.h"
#include "path/holders.h"
#include "path/long_waits.h"
#include "path/lost_trail.h"
#include "path/messages.h"

/* Longer chains of wakers end in `peer`. */
#define MAX_CHAIN 500
/* A thread wakes its joiner at most this long before its exit is reported. */
#define EXIT_LAG MILLISECOND

/* Locks are read one after another, so a cycle must have stood for this long to be real. */
#define LEAST_DEADLOCK (100 * MILLISECOND)

/* One hop, while it is given its segments. */
struct walk {
	struct path *path;
	const struct model *model;
	const struct timeline *timeline;
	uint32_t hop;
	int depth;
	struct position *moved; /* NULL where the spine may not move */
	const struct hop *gap;  /* the hand-off, if this thread had or was passing on its request */
	nanos_t peer_asked; /* in a peer that keys don't lead to: by when it had the question; else
			       0 */
};

static nanos_t explain(const struct walk *walk);

static void emit(const struct walk *walk, const struct interval *segment)
{
	path_add_segment(walk->path, segment);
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
static nanos_t explain_other(const struct walk *walk, struct interval blocked,
			     enum evidence evidence, const struct hop *gap, nanos_t peer_asked)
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
				   .context = blocked.context,
				   .evidence = evidence };
		struct walk inner = { walk->path,      walk->model, waker, walk->path->hops.len,
				      walk->depth + 1, NULL,        gap,   peer_asked };

		*vector_push(&walk->path->hops) = hop;
		blocked.end = explain(&inner);
		if (blocked.end > hop.start)
			return blocked.end;
	}
	/* Within a peer that answered, the thread that we followed first may still show a stop.
	 */
	if (peer_asked)
		return blocked.end;
	blocked.activity = ACTIVITY_PEER;
	emit(walk, &blocked);
	return blocked.start;
}

static nanos_t explain_waker(const struct walk *walk, struct interval blocked,
			     const struct hop *gap, nanos_t peer_asked)
{
	return explain_other(walk, blocked, EVIDENCE_WAKE_UP, gap, peer_asked);
}

/* Whether the thread, once woken, handled nothing but messages like the reply until that came. */
static bool was_woken_for(const struct call *reply, const struct interval *blocked)
{
	const struct timeline *timeline = blocked->timeline;

	for (uint32_t i = history_before(&timeline->contexts, blocked->end);
	     i < timeline->contexts.len && timeline_context(timeline, i)->since < reply->start;
	     i++) {
		const struct call *call = timeline_context(timeline, i)->call;

		/* A root may count from earlier, when its bytes arrived. */
		if (call && (call->is_root || call->start >= blocked->end))
			return call->name == reply->name;
	}
	return true;
}

/* The request's last message from that thread during the gap, up to `when`; or NULL. */
static const struct call *own_send(const struct walk *walk, const struct timeline *timeline,
				   nanos_t when)
{
	const struct call *send =
		messages_last_sent(walk->path->outermost, timeline->process, when);

	return send && send->timeline == timeline && send->start >= walk->gap->start ? send : NULL;
}

/*
 * Whether the wake-up that ended an idle wait can have brought the request. One from outside the
 * process must have brought a message of this request's, or of one that was there before it.
 */
static bool is_tied_to_request(const struct walk *walk, const struct interval *blocked)
{
	const struct hop *gap = walk->gap;
	const struct timeline *waker = blocked->other;
	bool takes_message = gap->handoff.message && !gap->reply && !walk->depth;

	if (blocked->wait->oldest_served &&
	    blocked->wait->oldest_served <= (walk->peer_asked ?: gap->start))
		return true;
	if (!waker)
		return takes_message && blocked->activity == ACTIVITY_NETWORK;
	if (waker->process == walk->timeline->process)
		return true;
	if (takes_message)
		return waker->process == gap->handoff.from->timeline->process;
	return !walk->peer_asked && own_send(walk, waker, blocked->end);
}

static void explain_lost_trail(const struct walk *walk, struct interval rest,
			       const struct timeline *holder)
{
	rest.hop = walk->hop;
	lost_trail_explain(walk->path, walk->model, rest, holder);
}

/*
 * If this wake-up brought a peer's answer, returns when the request asked; else NEVER. The thread
 * is the one that took the answer by its key, or else the one that asked. Sets `taken` to a time by
 * which the peer had begun on the question.
 */
static nanos_t question_time(const struct walk *walk, const struct interval *blocked,
			     nanos_t *taken)
{
	const struct hop *gap = walk->gap;

	if (walk->peer_asked || !wait_is_for_message(blocked->wait))
		return NEVER;
	if (gap->reply)
		return *taken = !walk->depth && was_woken_for(gap->reply, blocked)
					? gap->handoff.time
					: NEVER;
	const struct call *send = own_send(walk, walk->timeline, blocked->end);

	if (send)
		return *taken = messages_is_received(send) ? NEVER : send->start;
	const struct wait *asked = long_wait_question(blocked, walk->path->outermost, gap->start);

	if (!asked)
		return NEVER;
	*taken = asked->end + MILLISECOND;
	return asked->woken;
}

/* Whether following `other` would lead back to a thread that is waiting for this one. */
static bool leads_back(const struct walk *walk, const struct timeline *other, bool *only_by_locks)
{
	*only_by_locks = true;
	for (const struct hop *hop = path_hop(walk->path, walk->hop); hop->timeline != other;
	     hop = path_hop(walk->path, hop->parent)) {
		if (hop->kind != HOP_WAKE)
			return false;
		*only_by_locks &= hop->evidence == EVIDENCE_OWNER ||
				  (hop->wait && hop->wait->lock == LOCK_SESSION);
	}
	return true;
}

/* The thread that usually ends this open wait, if one stands out and is not waiting for us. */
static const struct timeline *usual_waker(const struct walk *walk, const struct interval *blocked)
{
	const struct timeline *waker = holders_usual_waker(walk->model, blocked, blocked->start);
	bool only_by_locks;

	return waker && !leads_back(walk, waker, &only_by_locks) ? waker : NULL;
}

/*
 * The request was not yet there, so whatever ended this wait explains all the rest of the gap.
 * Moves the reader as far back as that went. True if that leads back to this thread.
 */
static bool explain_idle(const struct walk *walk, struct interval blocked,
			 struct interval_reader *reader)
{
	const struct wait *wait = blocked.wait;
	nanos_t asked, taken = NEVER;

	reader->to = blocked.end;
	if (handoff_holds_reply(&walk->gap->handoff))
		return false;
	if (wait->marks & MARK_OPEN && !walk->gap->handoff.message &&
	    (blocked.other = usual_waker(walk, &blocked))) {
		blocked.start = reader->from;
		reader->to =
			explain_other(walk, blocked, EVIDENCE_HABIT, walk->gap, walk->peer_asked);
		return false;
	}
	if (wait->marks & (MARK_SIGNALLED | MARK_OPEN) ||
	    !(wait->marks & MARK_BY_TASK || wait->blocked == ACTIVITY_NETWORK))
		return false;
	if (is_tied_to_request(walk, &blocked)) {
		reader->to = blocked.start = reader->from;
		if (blocked.other)
			reader->to = explain_waker(walk, blocked, walk->gap, walk->peer_asked);
		else
			emit(walk, &blocked);
		return false;
	}
	asked = question_time(walk, &blocked, &taken);
	if (asked >= blocked.end)
		return false;
	reader->to = blocked.start = MAX(asked, reader->from);

	struct interval rest = { blocked.start, explain_waker(walk, blocked, walk->gap, taken),
				 .activity = ACTIVITY_PEER, .other = blocked.other,
				 .awaited = walk->gap->awaited };

	explain_lost_trail(walk, rest, blocked.other ?: walk->timeline);
	return true;
}

/*
 * An event loop that has turned to other requests is woken for them too. Only whoever woke it last
 * before the reply has shown that it had a part in ours.
 */
static bool woke_loop_for_another(const struct walk *walk, const struct interval *blocked)
{
	const struct request *outermost = walk->path->outermost;

	if (walk->depth || !blocked->other || outermost->root.probe || outermost->is_stall ||
	    context_is_of(blocked->context, outermost) ||
	    !long_wait_is_unprobed_loop(blocked->timeline, blocked->wait))
		return false;

	const struct wait *last =
		outermost->ended_on ? intervals_wait_at(blocked->timeline, outermost->end) : NULL;

	return !last || last->waker != blocked->wait->waker;
}

/* Whether the waker only sent a signal, and is not whom the thread was waiting for. */
static bool was_interrupted(const struct walk *walk, const struct interval *blocked,
			    bool before_stop)
{
	const struct timeline *timeline = blocked->timeline;

	/* An event loop is woken by all its clients. Only our own can be what we were waiting for.
	 */
	if (!walk->path->outermost->root.probe && blocked->other &&
	    blocked->other->process->is_client && blocked->other->process != timeline->process &&
	    syscall_class(blocked->wait->syscall) == CLASS_POLL &&
	    (!blocked->wait->object || blocked->wait->object->kind == OBJECT_OTHER))
		return true;
	if (woke_loop_for_another(walk, blocked))
		return true;
	/* A thread may be waiting for a signal, but not on a futex, and not for one that stops it.
	 */
	if (blocked->wait->marks & MARK_SIGNALLED)
		return before_stop || blocked->wait->futex;
	/* A kill is not always marked. */
	return walk->path->outermost->unfinished && timeline->exited != NEVER &&
	       blocked->wait->futex && blocked->other &&
	       blocked->other->process != timeline->process;
}

/* Gives `unknown` to the time that the waker did not explain, from `from` to `until`. */
static void leave_unexplained(const struct walk *walk, struct interval blocked, nanos_t from,
			      nanos_t until)
{
	blocked.start = from;
	blocked.end = until;
	blocked.activity = ACTIVITY_UNKNOWN;
	blocked.other = NULL;
	emit(walk, &blocked);
}

/* Outside a gap. Returns how far back it went: to the start, or to the end of an earlier wait. */
static nanos_t explain_woken(const struct walk *walk, const struct interval *blocked)
{
	nanos_t until = explain_waker(walk, *blocked, NULL, 0);
	nanos_t from = CLAMP(blocked->wait->start, blocked->start, until);

	leave_unexplained(walk, *blocked, from, until);
	return from;
}

/* The same, always back to the start. */
static void explain_whole(const struct walk *walk, const struct interval *blocked,
			  enum evidence evidence)
{
	leave_unexplained(walk, *blocked, blocked->start,
			  explain_other(walk, *blocked, evidence, NULL, 0));
}

/* `blocked->other` owned the lock. */
static void explain_owner(const struct walk *walk, struct interval blocked)
{
	bool only_by_locks;

	blocked.activity = ACTIVITY_PEER;
	if (leads_back(walk, blocked.other, &only_by_locks)) {
		blocked.closes_cycle =
			only_by_locks && blocked.end - blocked.start >= LEAST_DEADLOCK;
		emit(walk, &blocked);
	} else if (blocked.wait->lock == LOCK_FILE) {
		/* A process holds such a lock, and any of its threads may be the one to let go. */
		struct interval_reader reader = intervals_open(
			walk->model, blocked.other, blocked.end - 1, blocked.end, 0, DETAIL_STATES);
		struct interval theirs;

		if (intervals_previous(&reader, &theirs) && theirs.activity == ACTIVITY_STOPPED)
			explain_whole(walk, &blocked, EVIDENCE_OWNER);
		else
			emit(walk, &blocked);
	} else {
		explain_whole(walk, &blocked, EVIDENCE_OWNER);
	}
}

/* Each thread that held the lock explains the time since the unlock before its own. */
static void explain_lock(const struct walk *walk, struct interval blocked, enum evidence evidence)
{
	nanos_t from = blocked.start, when = MIN(blocked.wait->woken, walk->model->now);
	const struct futex_wake_up *unlock;

	for (int n_holders = 1; blocked.end > from; when = unlock->time) {
		unlock = blocked.wait->futex && blocked.wait->lock != LOCK_SESSION &&
					 n_holders < MAX_CHAIN
				 ? futexes_unlock_before(walk->model, walk->timeline, blocked.wait,
							 when)
				 : NULL;
		if (unlock && blocked.other && unlock->waker == blocked.other->tid)
			continue;
		blocked.start = unlock ? CLAMP(unlock->time, from, blocked.end) : from;
		if (blocked.start < blocked.end) {
			n_holders++;
			if (evidence == EVIDENCE_OWNER)
				explain_owner(walk, blocked);
			else if (blocked.other)
				explain_whole(walk, &blocked, EVIDENCE_WAKE_UP);
			else
				emit(walk, &blocked);
		}
		if (!unlock)
			break;
		blocked.end = blocked.start;
		blocked.other = timeline_other(walk->timeline, unlock->waker, unlock->time);
		evidence = EVIDENCE_WAKE_UP;
	}
}

/*
 * Whether a timed wait on a futex or a descriptor is the last that is known of a thread whose
 * request is still open. It has most likely begun the next, of which nothing has been heard yet.
 */
static bool may_be_resumed_unseen(const struct walk *walk, const struct interval *blocked)
{
	const struct timeline *timeline = blocked->timeline;
	const struct wait *wait = blocked->wait;

	return blocked->activity == ACTIVITY_SLEEP && walk->path->cut_off != NEVER &&
	       (wait->futex || wait_is_for_message(wait) ||
		syscall_class(wait->syscall) == CLASS_REAP) &&
	       !timeline->open_wait.marks && wait->end == timeline->last_event &&
	       walk->path->cut_off - wait->end < LISTING_DELAY && !walk->depth;
}

/* Returns the time back to which it explained, which is not before `from`. */
static nanos_t explain_blocked(const struct walk *walk, struct interval *blocked, nanos_t from,
			       bool before_stop)
{
	const struct wait *wait = blocked->wait;
	bool interrupted = was_interrupted(walk, blocked, before_stop);
	bool only_by_locks;
	/* The victim of a deadlock wakes the other, as it lets go. */
	bool is_in_cycle = wait->lock == LOCK_SESSION && blocked->other &&
			   wait->waker == wait->lock_holder &&
			   leads_back(walk, blocked->other, &only_by_locks);
	/* A server may have a thread of its own for ending the waits that have timed out. */
	bool is_timed_out =
		wait->lock == LOCK_SESSION && wait->lock_holder && blocked->other &&
		wait->waker != wait->lock_holder &&
		!sessions_id(blocked->other, timeline_context_at(blocked->other, wait->woken));
	bool was_woken = !interrupted && !is_in_cycle && !is_timed_out && has_waker_to_follow(wait);
	const struct timeline *owner = was_woken ? NULL : holders_owner(blocked);
	bool goes_on = may_be_resumed_unseen(walk, blocked);
	const struct blocker *blocker =
		sessions_blocker(walk->path->outermost, walk->timeline, wait);

	/* It gave up on something, and what showed what that was came before the attach. */
	bool lacks_start = walk->path->outermost->predates_attach && !walk->depth && wait->futex &&
			   blocked->activity == ACTIVITY_SLEEP;

	if (owner || goes_on || lacks_start || (wait->lock == LOCK_SESSION && !was_woken))
		blocked->activity = ACTIVITY_UNKNOWN;
	blocked->start = long_wait_start(blocked, from, walk->path->outermost->root.start);
	if (interrupted) {
		blocked->activity = ACTIVITY_UNKNOWN;
		blocked->other = NULL;
	}

	bool may_go_by_habit =
		blocked->activity == ACTIVITY_UNKNOWN && (goes_on || wait->marks & MARK_OPEN);

	if (owner) {
		blocked->other = owner;
		explain_lock(walk, *blocked, EVIDENCE_OWNER);
	} else if (blocker && blocker->awaited && blocked->activity == ACTIVITY_UNKNOWN) {
		blocked->activity = ACTIVITY_PEER;
		blocked->state = INTERVAL_UNSEEN;
		blocked->awaited = blocker->awaited;
		emit(walk, blocked);
	} else if (wait->marks & MARK_OPEN && blocked->activity == ACTIVITY_UNKNOWN &&
		   !walk->depth &&
		   (blocked->other = holders_by_elimination(walk->model, blocked))) {
		explain_whole(walk, blocked, EVIDENCE_ELIMINATION);
	} else if (wait->futex && wait->lock != LOCK_SESSION && !(wait->marks & MARK_COARSE) &&
		   blocked->activity != ACTIVITY_STOPPED && holders_is_lock(walk->timeline, wait)) {
		explain_lock(walk, *blocked, EVIDENCE_WAKE_UP);
	} else if (was_woken) {
		return explain_woken(walk, blocked);
	} else if (may_go_by_habit && holders_is_timer(blocked)) {
		blocked->activity = ACTIVITY_SLEEP;
		emit(walk, blocked);
	} else if (may_go_by_habit && !intervals_is_idle(walk->timeline, wait) &&
		   (blocked->other = usual_waker(walk, blocked))) {
		explain_whole(walk, blocked, EVIDENCE_HABIT);
	} else {
		if (may_go_by_habit && holders_usually_times_out(blocked))
			blocked->activity = ACTIVITY_SLEEP;
		emit(walk, blocked);
	}
	return blocked->start;
}

/*
 * A poll of the request's own event loop while its question was open shows that the answer had not
 * come. Whoever ended the poll counts only if the answer came with that. False if it is no such
 * poll.
 */
static bool explain_question(const struct walk *walk, struct interval *blocked, nanos_t from)
{
	const struct request *outermost = walk->path->outermost;
	const struct question *question =
		outermost->questions && !walk->depth &&
				walk->timeline == outermost->root.timeline &&
				long_wait_is_unprobed_loop(walk->timeline, blocked->wait)
			? questions_open_during(outermost, blocked->wait->start, blocked->end)
			: NULL;

	if (!question || blocked->activity == ACTIVITY_STOPPED)
		return false;
	blocked->start = MAX(from, question->asked);
	if (question->woke_asker && has_waker_to_follow(blocked->wait) && blocked->other &&
	    intervals_wait_at(walk->timeline, question->answered) == blocked->wait) {
		explain_whole(walk, blocked, EVIDENCE_WAKE_UP);
		return true;
	}
	*blocked = (struct interval){ blocked->start,
				      blocked->end,
				      .activity = ACTIVITY_PEER,
				      .state = INTERVAL_UNSEEN,
				      .timeline = walk->timeline,
				      .context = blocked->context,
				      .awaited = question->peer->text,
				      .hop = walk->hop };
	emit(walk, blocked);
	return true;
}

/* Whether the waker was itself waiting in a call like the one in which it was waited for. */
static bool is_queued_too(const struct hop *hop, const struct interval *blocked)
{
	const struct call *ours = blocked->context->call, *theirs = hop->context->call;

	return ours && theirs && ours->name == theirs->name && blocked->other &&
	       blocked->wait->syscall == hop->wait->syscall && has_waker_to_follow(blocked->wait);
}

/*
 * How far back a thread that woke a gap's consumer can explain it. One that did so as it began
 * another request, of its own accord, has nothing to do with ours before that.
 */
static nanos_t relevant_since(const struct walk *walk, const struct hop *hop)
{
	const struct request *theirs =
		walk->gap && hop->kind == HOP_WAKE
			? timeline_context_at(hop->timeline, hop->end)->request
			: NULL;

	if (!theirs || (theirs = theirs->outermost) == walk->path->outermost ||
	    theirs->root.timeline != hop->timeline || theirs->root.end < hop->end ||
	    theirs->connection || !theirs->root.probe ||
	    theirs->root.lines & theirs->root.probe->recv_lines)
		return hop->start;
	return CLAMP(theirs->root.start, hop->start, hop->end);
}

/* A wait that is still on is not heard of until the next listing, but its span is. */
static bool awaits_client(const struct interval *interval)
{
	if (interval->context->carrying || interval->state == INTERVAL_RUNNABLE)
		return false;
	return interval->wait
		       ? interval->wait->lock != LOCK_SESSION && wait_is_for_message(interval->wait)
		       : interval->state == INTERVAL_UNSEEN && interval->context->call;
}

/* Goes back from the hop's end, and returns where it stopped. The hop then starts there. */
static nanos_t explain(const struct walk *walk)
{
	struct path *path = walk->path;
	const struct hop own = *path_hop(path, walk->hop), *hop = &own;
	bool is_waker = hop->kind == HOP_WAKE && hop->wait && !walk->gap;
	struct interval queued = { 0 };
	struct interval_reader reader =
		intervals_open(walk->model, walk->timeline, relevant_since(walk, hop), hop->end,
			       hop_ran_at(path, hop), path->is_sketch ? DETAIL_RUNS : DETAIL_ALL);
	bool before_stop = false;

	for (struct interval interval; intervals_previous(&reader, &interval);) {
		interval.hop = walk->hop;
		if (interval.wait) {
			path->incomplete |= interval.wait->marks & MARK_LOST;
			path->coarse |= interval.wait->marks & MARK_COARSE;
		}
		if (is_waker &&
		    (interval.state == INTERVAL_BLOCKED || interval.state == INTERVAL_UNBORN) &&
		    holders_came_later(hop->context, hop->wait, hop->end, &interval)) {
			/* Until then, it is whoever this thread had to wait for in its turn. */
			queued.start = reader.from;
			reader.to = queued.end = interval.end;
			if (queued.wait)
				reader.to = explain_waker(walk, queued, NULL, 0);
			break;
		}
		if (interval.state == INTERVAL_UNBORN) {
			reader.to = explain_waker(walk, interval, walk->gap, walk->peer_asked);
			break;
		}
		/* What a holder's client does between its statements is its own affair. */
		if (is_waker && hop->wait->lock == LOCK_SESSION && awaits_client(&interval)) {
			interval.activity = ACTIVITY_PEER;
			interval.other = NULL;
			emit(walk, &interval);
			continue;
		}
		if (!interval.wait || interval.state == INTERVAL_RUNNABLE) {
			emit(walk, &interval);
			continue;
		}
		if (walk->gap && intervals_is_idle(walk->timeline, interval.wait)) {
			if (explain_idle(walk, interval, &reader))
				continue;
			break;
		}
		if (explain_question(walk, &interval, reader.from)) {
			reader.to = interval.start;
			continue;
		}
		if (is_waker && is_queued_too(hop, &interval))
			queued = interval;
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
 * Whether a gap's trail ends at `when` on the thread that sent its message, in a poll that the
 * other end ended. The message had then been sent, and was waiting for room in its connection.
 */
static bool is_in_connection(const struct path *path, const struct hop *gap, nanos_t when)
{
	const struct timeline *sender = gap->handoff.from->timeline;
	const struct hop *last = path_hop(path, path->hops.len - 1);

	if (!gap->handoff.message || last->kind != HOP_WAKE || last->timeline != sender ||
	    last->start != when)
		return false;
	const struct wait *wait = intervals_wait_at(sender, when);
	const struct timeline *waker = wait ? timeline_other(sender, wait->waker, when) : NULL;

	return wait && wait_is_for_message(wait) &&
	       (wait->blocked == ACTIVITY_NETWORK ||
		(waker && waker->process == gap->timeline->process));
}

bool explain_hop(struct path *path, const struct model *model, const struct hop *hop,
		 struct position *moved)
{
	struct walk walk = { path,
			     model,
			     hop->timeline,
			     path->hops.len,
			     0,
			     moved,
			     hop->kind == HOP_HANDOFF ? hop : NULL,
			     0 };

	if (hop->start >= hop->end)
		return false;
	*vector_push(&path->hops) = *hop;

	struct interval rest = { hop->start, explain(&walk),
				 .activity = hop->reply || hop->awaited ? ACTIVITY_PEER
									: ACTIVITY_UNKNOWN,
				 .awaited = hop->awaited };

	if (!walk.gap || rest.start == rest.end)
		return rest.start < rest.end;
	path_hop(path, walk.hop)->start = hop->start;
	if (!hop->reply && is_in_connection(path, hop, rest.end))
		rest.activity = ACTIVITY_NETWORK;
	if (handoff_holds_reply(&hop->handoff)) {
		rest.activity = ACTIVITY_PEER;
		rest.awaited = path->outermost->peer ? path->outermost->peer->text : NULL;
	}
	explain_lost_trail(&walk, rest,
			   rest.activity == ACTIVITY_NETWORK ? hop->timeline
							     : hop->handoff.from->timeline);
	return false;
}

void explain_without_trail(struct path *path, const struct model *model, const struct hop *hop,
			   enum activity activity, const struct timeline *holder,
			   const struct timeline *peer)
{
	struct walk walk = { path, model, hop->timeline, .hop = path->hops.len };
	struct interval rest = { hop->start, hop->end, .activity = activity, .other = peer,
				 .awaited = hop->awaited };

	*vector_push(&path->hops) = *hop;
	explain_lost_trail(&walk, rest, holder);
}

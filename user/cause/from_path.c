#include "cause/from_path.h"

#include "cause/reasons.h"
#include "cause/state.h"
#include "cause/wording.h"
#include "event/syscalls.h"
#include "model/sessions.h"
#include "path/holders.h"

#define FEW_SEGMENTS 256
/* This many sleeps in one place look like polling. */
#define LEAST_POLLS 8
#define LEAST_CPU_SHARE 0.25

static const struct timeline *blamed_thread(const struct interval *segment)
{
	return segment->activity == ACTIVITY_PEER && segment->other ? segment->other
								    : segment->timeline;
}

/* The request was with a peer that no wake-up names. The thread that waited is not to blame. */
static bool is_with_nameless_peer(const struct interval *segment)
{
	return (segment->activity == ACTIVITY_PEER || segment->awaited) &&
	       segment->state == INTERVAL_UNSEEN && !segment->other;
}

/* The wait whose object the segment was blocked on, or NULL. A stop has nothing to do with it. */
static const struct wait *blocking_wait(const struct interval *segment)
{
	return segment->state == INTERVAL_BLOCKED && (segment->activity != ACTIVITY_STOPPED ||
						      segment->reason == REASON_FROZEN_FILESYSTEM)
		       ? segment->wait
		       : NULL;
}

struct place segment_place(const struct interval *segment)
{
	const struct timeline *thread = blamed_thread(segment);
	const struct call *call = segment->context->call, *outer = call;
	struct place place = {
		process_label(thread->process),
		timeline_name_at(thread, segment->start + (segment->end - segment->start) / 2),
		.activity = segment->activity
	};

	if (is_with_nameless_peer(segment)) {
		static char *name;

		name = name ?: name_intern("an untraced peer");
		return (struct place){ .thread = segment->awaited ?: name,
				       .activity = segment->activity };
	}
	if (thread != segment->timeline || segment->run_length)
		return place;
	while (outer && outer->caller && !outer->caller->is_root)
		outer = outer->caller;
	if (call)
		place.function = call->name;
	/* A root says only that it was in the request; a span was chosen to say more. After
	 * a tail call, the stack holds the root's caller and not the root. */
	if (segment->stack && segment->stack->function &&
	    (!call || (call->is_root && !call->in_tail_call)))
		place.function = segment->stack->function;
	else if (outer && outer->name != place.function)
		place.outer = outer->name;
	if (segment->state == INTERVAL_BLOCKED && segment->wait->object)
		place.syscall = syscall_name(segment->wait->syscall);
	return place;
}

char *segment_object(const struct interval *segment)
{
	const struct wait *wait = blocking_wait(segment);

	if (segment->state == INTERVAL_RUNNABLE && segment->other)
		return thread_text(timeline_name_at(segment->other,
						    segment->wait ? segment->wait->woken : NEVER),
				   segment->other->tid);
	if (segment->awaited)
		return g_strdup(segment->awaited);
	return wait ? object_text(wait->object ? wait->object->text : NULL, wait->futex) : NULL;
}

uint64_t segment_object_id(const struct interval *segment)
{
	const struct wait *wait = blocking_wait(segment);

	if (segment->state == INTERVAL_RUNNABLE && segment->other)
		return segment->other->tid;
	if (segment->awaited)
		return (uintptr_t)segment->awaited;
	return !wait ? 0 : wait->object ? wait->object->text_hash : wait->futex;
}

static uint64_t facet_of(const void *piece, enum facet facet, const void *context G_GNUC_UNUSED)
{
	const struct interval *segment = piece;

	if (is_with_nameless_peer(segment))
		return (uintptr_t)segment->awaited;
	if (facet == FACET_PROCESS)
		return (uintptr_t)blamed_thread(segment)->process;

	if (facet == FACET_THREAD)
		return (uintptr_t)blamed_thread(segment)->name;
	if (facet == FACET_FUNCTION)
		return (uintptr_t)segment_place(segment).function;
	if (segment->reason && segment->reason != REASON_JOURNAL)
		return segment->reason + segment_object_id(segment);
	/* A timed wait's futex says nothing, and is often a new one each time. */
	return segment->activity == ACTIVITY_SLEEP && !segment->wait->object
		       ? 0
		       : segment_object_id(segment);
}

static const struct interval *find_culprit(struct cause *cause, const struct path *path)
{
	struct suspect few[FEW_SEGMENTS];
	g_autofree struct suspect *many = path->segments.len > FEW_SEGMENTS
						  ? g_new(struct suspect, path->segments.len)
						  : NULL;
	struct suspect *suspects = many ?: few;
	uint32_t count = 0;

	array_each(const struct interval, segment, &path->segments)
		if (segment->activity == cause->activity && segment->end > segment->start)
			suspects[count++] =
				(struct suspect){ segment, segment->end - segment->start, 0 };
	return cause_find_culprit(cause, suspects, count, facet_of, NULL);
}

/* The statement that the thread ran, or had run last, for another request; or NULL. */
static const char *other_statement(const struct path *path, const struct interval *at)
{
	const struct request *request = at->context->request;

	if (request ? request->outermost == path->outermost
		    : at->timeline == path->outermost->root.timeline)
		return NULL;
	return sessions_statement(at->timeline, at->context);
}

static struct party party_of(const struct path *path, const struct interval *segment)
{
	const struct timeline *thread = blamed_thread(segment);

	return (struct party){ segment_place(segment), thread->process->pid, thread->tid,
			       .name_process =
				       thread->process != path->outermost->root.timeline->process };
}

static struct party thread_party(const struct path *path, const struct timeline *timeline)
{
	return party_of(
		path, &(struct interval){ .timeline = timeline, .context = &timeline_no_context });
}

static bool stack_mentions(const struct known_stack *stack, const char *word)
{
	for (uint32_t i = 0; stack && i < stack->n_frames; i++)
		if (stack->frames[i].module && stack->frames[i].function &&
		    strstr(stack->frames[i].function, word))
			return true;
	return false;
}

/* `waiting` is what a thread was at while it waited for `other`. Its wait may be NULL. */
static void add_waiter(struct cause *cause, const struct path *path, const struct interval *waiting,
		       const struct timeline *other)
{
	struct party *waiter = &cause->chain[MIN(cause->chain_length, MAX_CHAIN_LISTED - 1)];
	struct interval place = { .timeline = waiting->timeline,
				  .context = waiting->context,
				  .stack = waiting->stack };

	*waiter = party_of(path, &place);
	waiter->awaits_lock = waiting->wait && holders_is_lock(waiting->timeline, waiting->wait);
	if (waiter->awaits_lock && !cause->held) {
		cause->held = HELD_LOCK;
		cause->holder = thread_party(path, other);
	}
	/* Only a writer leaves its id in the lock. */
	if (waiter->awaits_lock && waiting->wait->lock != LOCK_RWLOCK &&
	    stack_mentions(waiting->stack, "wrlock"))
		cause->doubt = cause->doubt ?: DOUBT_LAST_READER;
	waiter->statement = other_statement(path, waiting);
	waiter->in_statement = waiting->context->carrying;
	cause->chain_length++;
}

/* `at` is what the holder of a session's lock was at. In a deadlock, the nearest is the one to
 * name. */
static void name_session(struct cause *cause, const struct path *path, const struct interval *at)
{
	const struct session *session = &at->timeline->worker.session;
	bool is_busy = at->context->carrying || (at->wait && at->wait->lock == LOCK_SESSION);

	if (cause->holder.session && !cause->is_deadlock)
		return;
	cause->held = HELD_LOCK;
	cause->holder = thread_party(path, at->timeline);
	cause->holder.session = sessions_id(at->timeline, at->context);
	cause->holder.statement = other_statement(path, at);
	cause->holder.in_statement = is_busy;
	cause->holder.in_transaction = !is_busy && session->holds_in_transaction;
}

static void find_chain(struct cause *cause, const struct path *path, struct interval culprit)
{
	const struct hop *hop = path_hop(path, culprit.hop);

	/* A peer has no hop of its own, so the thread that waited for it comes first. */
	if (culprit.activity == ACTIVITY_PEER && culprit.other &&
	    (hop->kind == HOP_WAKE ||
	     (culprit.wait && holders_is_lock(culprit.timeline, culprit.wait))))
		add_waiter(cause, path, &culprit, culprit.other);
	for (; hop->kind == HOP_WAKE; hop = path_hop(path, hop->parent)) {
		struct interval waiting = { .timeline = path_hop(path, hop->parent)->timeline,
					    .context = hop->context,
					    .wait = hop->wait };

		if (hop->wait)
			waiting.stack =
				timeline_wait_stack(waiting.timeline, hop->wait, SAMPLE_WAIT);
		add_waiter(cause, path, &waiting, hop->timeline);
		if (hop->wait && hop->wait->lock == LOCK_SESSION)
			name_session(cause, path, &culprit);
		culprit = waiting;
		if (hop->evidence == EVIDENCE_HABIT)
			cause->doubt = DOUBT_USUAL_WAKER;
		else if (hop->evidence == EVIDENCE_ELIMINATION)
			cause->doubt = DOUBT_GUESSED_READER;
	}
	if (hop->kind != HOP_HANDOFF)
		return;
	if (hop->evidence == EVIDENCE_PROFILE)
		cause->doubt = cause->doubt ?: DOUBT_NAMED_CONSUMER;
	cause->handoff = hop->handoff.key;
	cause->awaited = cause->awaited ?: hop->awaited;
}

/* A sleep says only that nobody woke the thread, and not that it was waiting for nobody. */
static enum doubt doubt_of_sleep(const struct path *path, const struct interval *culprit)
{
	const struct wait *wait = culprit->wait;
	unsigned n_alike = 0;

	if (holders_is_timer(culprit))
		return DOUBT_NONE;
	if (wait->futex || wait->object)
		return DOUBT_TIMED_OUT;
	array_each(const struct interval, segment, &path->segments)
		n_alike += segment->activity == ACTIVITY_SLEEP &&
			   segment->timeline == culprit->timeline &&
			   segment->context->call == culprit->context->call;
	return n_alike >= LEAST_POLLS ? DOUBT_POLLED : DOUBT_NONE;
}

static enum doubt doubt_of_culprit(const struct path *path, const struct interval *culprit)
{
	const struct wait *wait = blocking_wait(culprit);

	if (path->outermost->thread_is_guess)
		return DOUBT_GUESSED_READER;
	if (wait && wait->marks & MARK_COARSE && culprit->activity == ACTIVITY_PEER)
		return DOUBT_COARSE;
	return wait && culprit->activity == ACTIVITY_SLEEP ? doubt_of_sleep(path, culprit)
							   : DOUBT_NONE;
}

/* The address of the peer that the culprit's hand-off waited for; or NULL. */
static const char *address_of(const struct path *path, const struct interval *culprit)
{
	const struct call *from = path_hop(path, culprit->hop)->handoff.from;

	return from && from->message && from->message->socket ? from->message->socket->text
							      : culprit->awaited;
}

static uint64_t holder_facet(const void *piece, enum facet facet, const void *context G_GNUC_UNUSED)
{
	const struct timeline *holder = ((const struct interval *)piece)->other;

	return facet == FACET_PROCESS ? (uintptr_t)process_label(holder->process) : 0;
}

/* The program that had the CPU most, by one of its threads, if it had a good part. Sets its share.
 */
static const struct timeline *find_cpu_holder(struct cause *cause, const struct path *path)
{
	struct suspect few[FEW_SEGMENTS];
	g_autofree struct suspect *many = path->segments.len > FEW_SEGMENTS
						  ? g_new(struct suspect, path->segments.len)
						  : NULL;
	struct suspect *suspects = many ?: few;
	struct cause theirs = { 0 };
	uint32_t count = 0;

	array_each(const struct interval, segment, &path->segments)
		if (segment->activity == ACTIVITY_RUNQUEUE && segment->other)
			suspects[count++] =
				(struct suspect){ segment,
						  (segment->end - segment->start) *
							  (segment->wait->cpu_share ?: 100) / 100,
						  0 };

	const struct interval *longest =
		cause_find_culprit(&theirs, suspects, count, holder_facet, NULL);
	double share = (double)theirs.culprit_time / cause->totals[ACTIVITY_RUNQUEUE];

	if (!longest || share < LEAST_CPU_SHARE)
		return NULL;
	cause->beneath.share = share;
	return longest->other;
}

static void count_behind(struct cause *cause, const struct path *path)
{
	struct table ahead = { 0 };

	array_each(const struct interval, segment, &path->segments) {
		if (!segment_is_behind(path, segment))
			continue;
		struct request *other = segment->context->request->outermost;

		cause->behind += segment->end - segment->start;
		table_set(&ahead, (uintptr_t)other, other);
	}
	cause->behind_requests = ahead.size;
	table_clear(&ahead, NULL);
}

void cause_from_path(struct cause *cause, const struct path *path)
{
	*cause = (struct cause){ .unread = path->outermost->unread,
				 .incomplete = path->incomplete,
				 .predates_attach = path->outermost->predates_attach,
				 .unfinished = path->outermost->unfinished ||
					       !path->outermost->ended_on };
	array_each(const struct interval, segment, &path->segments) {
		cause->duration += segment->end - segment->start;
		cause->totals[segment->activity] += segment->end - segment->start;
	}
	cause->activity = activity_largest(cause->totals);
	if (!path->is_sketch)
		count_behind(cause, path);

	g_autofree char *state = state_of_path(path, cause->duration);
	const struct interval *culprit = find_culprit(cause, path);

	if (state)
		g_strlcpy(cause->state, state, sizeof(cause->state));

	if (!culprit)
		return;
	cause->beneath = reasons_is_our_probe(path, cause->duration)
				 ? (struct underlying){ .reason = REASON_PROBE }
				 : reasons_of_cause(path, culprit, cause->totals[cause->activity]);

	const struct wait *wait = blocking_wait(culprit);
	const struct timeline *holder =
		cause->activity == ACTIVITY_RUNQUEUE ? find_cpu_holder(cause, path) : NULL;

	cause->awaited = culprit->awaited;
	cause->is_deadlock = culprit->closes_cycle;
	if (is_with_nameless_peer(culprit)) {
		cause->culprit.place = segment_place(culprit);
		const struct blocker *blocker =
			sessions_blocker(path->outermost, culprit->timeline, culprit->wait);

		cause->object = address_of(path, culprit);
		if (blocker && blocker->session) {
			cause->held = HELD_LOCK;
			cause->holder = (struct party){ .session = blocker->session };
		}
		find_chain(cause, path, *culprit);
		return;
	}
	cause->culprit = party_of(path, culprit);
	cause->culprit.name_process |= blamed_thread(culprit)->process->instance != NULL;
	cause->object = wait && wait->object ? wait->object->text : NULL;
	cause->futex = wait ? wait->futex : 0;
	if (holder) {
		cause->held = HELD_CPU;
		cause->holder = thread_party(path, holder);
	}
	find_chain(cause, path, *culprit);
	cause->doubt = cause->doubt ?: doubt_of_culprit(path, culprit);
}

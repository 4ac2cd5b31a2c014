#include "cause/from_path.h"

#include "cause/wording.h"
#include "event/syscalls.h"

#define FEW_SEGMENTS 256

static const struct timeline *blamed_thread(const struct interval *segment)
{
	return segment->activity == ACTIVITY_PEER && segment->other ? segment->other
								    : segment->timeline;
}

/* The request was with a peer that no wake-up names. The thread that waited is not to blame. */
static bool is_with_nameless_peer(const struct interval *segment)
{
	return segment->activity == ACTIVITY_PEER && segment->state == INTERVAL_UNSEEN &&
	       !segment->other;
}

/* The wait whose object the segment was blocked on, or NULL. A stop has nothing to do with it. */
static const struct wait *blocking_wait(const struct interval *segment)
{
	return segment->state == INTERVAL_BLOCKED && segment->activity != ACTIVITY_STOPPED
		       ? segment->wait
		       : NULL;
}

struct place segment_place(const struct interval *segment)
{
	const struct timeline *thread = blamed_thread(segment);
	const struct call *call = segment->context->call, *outer = call;
	struct place place = { process_label(thread->process), thread->name,
			       .activity = segment->activity };

	if (is_with_nameless_peer(segment)) {
		static char *name;

		name = name ?: name_intern("an untraced peer");
		return (struct place){ .thread = name, .activity = ACTIVITY_PEER };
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
		return thread_text(segment->other->name, segment->other->tid);
	if (segment->peer)
		return g_strdup(segment->peer->text);
	return wait ? object_text(wait->object ? wait->object->text : NULL, wait->futex) : NULL;
}

uint64_t segment_object_id(const struct interval *segment)
{
	const struct wait *wait = blocking_wait(segment);

	if (segment->state == INTERVAL_RUNNABLE && segment->other)
		return segment->other->tid;
	if (segment->peer)
		return segment->peer->text_hash;
	return !wait ? 0 : wait->object ? wait->object->text_hash : wait->futex;
}

static uint64_t facet_of(const void *piece, enum facet facet, const void *context G_GNUC_UNUSED)
{
	const struct interval *segment = piece;

	if (is_with_nameless_peer(segment))
		return 0;
	if (facet == FACET_PROCESS)
		return (uintptr_t)blamed_thread(segment)->process;

	if (facet == FACET_THREAD)
		return (uintptr_t)blamed_thread(segment)->name;
	if (facet == FACET_FUNCTION)
		return (uintptr_t)segment_place(segment).function;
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
static const char *other_statement(const struct path *path, const struct context *context)
{
	if (!context->request || context->request->outermost == path->outermost)
		return NULL;
	const struct call *root = &context->request->root;

	for (int i = 0; i < root->n_attributes; i++) {
		const struct value *value = &root->attributes[i];

		if (value->type == VALUE_TEXT &&
		    !strcmp(root->probe->probe.fields[value->field].name, "db.query.text"))
			return value->text;
	}
	return NULL;
}

static struct party party_of(const struct path *path, const struct interval *segment)
{
	const struct timeline *thread = blamed_thread(segment);

	return (struct party){ segment_place(segment), thread->process->pid, thread->tid,
			       .name_process =
				       thread->process != path->outermost->root.timeline->process };
}

static void add_waiter(struct cause *cause, const struct path *path, const struct interval *waiting)
{
	struct party *waiter = &cause->chain[MIN(cause->chain_length, MAX_CHAIN_LISTED - 1)];

	*waiter = party_of(path, waiting);
	waiter->statement = other_statement(path, waiting->context);
	waiter->in_statement = waiting->context->carrying;
	cause->chain_length++;
}

static void find_chain(struct cause *cause, const struct path *path, struct interval culprit)
{
	const struct hop *hop = path_hop(path, culprit.hop);

	/* A peer has no hop of its own, so the thread that waited for it comes first. */
	if (blamed_thread(&culprit) != culprit.timeline && hop->kind == HOP_WAKE) {
		culprit.other = NULL;
		add_waiter(cause, path, &culprit);
	}
	for (; hop->kind == HOP_WAKE; hop = path_hop(path, hop->parent)) {
		struct interval waiting = { .timeline = path_hop(path, hop->parent)->timeline,
					    .context = hop->context };

		if (hop->wait)
			waiting.stack =
				timeline_wait_stack(waiting.timeline, hop->wait, SAMPLE_WAIT);
		add_waiter(cause, path, &waiting);
	}
	if (hop->kind == HOP_HANDOFF)
		cause->handoff = hop->handoff.key;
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
				 .unfinished = path->outermost->unfinished ||
					       !path->outermost->ended_on };
	array_each(const struct interval, segment, &path->segments) {
		cause->duration += segment->end - segment->start;
		cause->totals[segment->activity] += segment->end - segment->start;
	}
	cause->activity = activity_largest(cause->totals);
	if (!path->is_sketch)
		count_behind(cause, path);

	const struct interval *culprit = find_culprit(cause, path);

	if (!culprit)
		return;
	const struct wait *wait = blocking_wait(culprit);
	const struct timeline *holder = culprit->state == INTERVAL_RUNNABLE ? culprit->other : NULL;

	if (is_with_nameless_peer(culprit)) {
		cause->culprit.place = segment_place(culprit);
		cause->object = culprit->peer ? culprit->peer->text : NULL;
		find_chain(cause, path, *culprit);
		return;
	}
	cause->culprit = party_of(path, culprit);
	cause->culprit.name_process |= blamed_thread(culprit)->process->instance != NULL;
	cause->object = wait && wait->object ? wait->object->text : NULL;
	cause->futex = wait ? wait->futex : 0;
	if (holder)
		cause->holder =
			party_of(path, &(struct interval){ .timeline = holder,
							   .context = &timeline_no_context });
	find_chain(cause, path, *culprit);
}

#include "cause/cause.h"

#include "base/text.h"
#include "event/syscalls.h"
#include "model/waits.h"

#define MAX_CHAIN_TOLD 3

const struct timeline *segment_thread(const struct segment *segment)
{
	return segment->activity == ACTIVITY_PEER && segment->other ? segment->other
								    : segment->timeline;
}

struct place segment_place(const struct segment *segment)
{
	const struct timeline *thread = segment_thread(segment);
	const struct call *call = segment->context->call, *outer = call;
	struct place place = { process_label(thread->process), thread->name,
			       .activity = segment->activity };

	if (thread != segment->timeline)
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
	if (segment->wait && !segment->runnable && segment->wait->object)
		place.syscall = syscall_name(segment->wait->syscall);
	return place;
}

char *segment_object(const struct segment *segment)
{
	if (segment->runnable && segment->other)
		return g_strdup_printf("%s (%u)", segment->other->name, segment->other->tid);
	if (!segment->wait || segment->runnable || segment->activity == ACTIVITY_STOPPED)
		return NULL;
	return wait_object_text(segment->wait);
}

uint64_t segment_object_id(const struct segment *segment)
{
	const struct wait *wait = segment->wait;

	if (segment->runnable)
		return segment->other ? segment->other->tid : 0;
	if (!wait || segment->activity == ACTIVITY_STOPPED)
		return 0;
	return wait->object ? wait->object->text_hash : wait->futex;
}

void place_unref(const struct place *place)
{
	name_unref(place->process);
	name_unref(place->thread);
	name_unref(place->outer);
	name_unref(place->function);
}

char *place_text(const struct place *place, const char *object)
{
	GString *text = g_string_new(place->thread);

	if (place->function)
		g_string_append(text, " in ");
	if (place->outer)
		g_string_append_printf(text, "%s, ", function_short_name(place->outer));
	if (place->function)
		g_string_append(text, function_short_name(place->function));
	if (object && place->activity == ACTIVITY_RUNQUEUE)
		g_string_append_printf(text, ", CPU held by %s", object);
	else if (object && place->syscall)
		g_string_append_printf(text, ", %s %s", place->syscall, object);
	else if (object && place->activity == ACTIVITY_UNKNOWN)
		g_string_append_printf(text, ", blocked on %s", object);
	return g_string_free(text, FALSE);
}

/* Ever finer ways to say that two segments are in one place; 0 is the activity alone. */
enum {
	BY_PROCESS = 1,
	BY_THREAD,
	BY_FUNCTION,
	BY_OBJECT
};

static const void *facet(const struct segment *segment, int level)
{
	switch (level) {
	case BY_PROCESS:
		return segment_thread(segment)->process;
	case BY_THREAD:
		return segment_thread(segment)->name;
	case BY_FUNCTION:
		return segment_place(segment).function;
	default:
		if (segment->runnable)
			return segment->other;
		return segment->wait && segment->wait->object ? segment->wait->object->text : NULL;
	}
}

/* Keeps the segments of the one value of the facet that has the most time. */
static void narrow(GPtrArray *segments, int level)
{
	g_autoptr(GHashTable) totals = g_hash_table_new(NULL, NULL);
	const void *best = NULL;
	size_t most = 0;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < segments->len; i++) {
		const struct segment *segment = segments->pdata[i];
		const void *value = facet(segment, level);
		size_t total = GPOINTER_TO_SIZE(g_hash_table_lookup(totals, value)) + segment->end -
			       segment->start;

		g_hash_table_insert(totals, (void *)value, GSIZE_TO_POINTER(total));
		if (total > most) {
			most = total;
			best = value;
		}
	}
	for (uint32_t i = 0; i < segments->len; i++)
		if (facet(segments->pdata[i], level) == best)
			segments->pdata[kept++] = segments->pdata[i];
	g_ptr_array_set_size(segments, kept);
}

static const struct segment *find_culprit(const struct path *path, enum activity cause)
{
	g_autoptr(GPtrArray) suspects = g_ptr_array_new();
	const struct segment *longest = NULL;

	array_each(struct segment, segment, &path->segments)
		if (segment->activity == cause && segment->end > segment->start)
			g_ptr_array_add(suspects, segment);
	for (int level = BY_PROCESS; level <= BY_OBJECT && suspects->len > 1; level++)
		narrow(suspects, level);
	for (uint32_t i = 0; i < suspects->len; i++) {
		const struct segment *segment = suspects->pdata[i];

		if (!longest || segment->end - segment->start > longest->end - longest->start)
			longest = segment;
	}
	return longest;
}

void verdict_reach(struct verdict *verdict, const struct path *path)
{
	g_autoptr(GHashTable) ahead = g_hash_table_new(NULL, NULL);

	*verdict = (struct verdict){ .cause = ACTIVITY_CPU };
	array_each(struct segment, segment, &path->segments) {
		nanos_t length = segment->end - segment->start;

		verdict->duration += length;
		verdict->totals[segment->activity] += length;
		if (segment_is_behind(path, segment)) {
			verdict->behind += length;
			g_hash_table_add(ahead, segment->context->request->outermost);
		}
	}
	for (int activity = 0; activity < N_ACTIVITIES; activity++)
		if (verdict->totals[activity] > verdict->totals[verdict->cause])
			verdict->cause = activity;
	verdict->behind_requests = g_hash_table_size(ahead);
	verdict->culprit = find_culprit(path, verdict->cause);
}

/* Names the process too where the thread isn't in the request's own. */
static void tell_process(GString *text, const struct path *path, const struct timeline *thread)
{
	const struct process *process = thread->process;

	if (process != path->outermost->root.timeline->process || process->instance)
		g_string_append_printf(text, "%s (%u) ", process_label(process), process->pid);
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

static void tell_waiter(GString *text, const struct path *path, const struct segment *waiting)
{
	const struct timeline *waiter = waiting->timeline;
	const char *statement = other_statement(path, waiting->context);
	struct place place = segment_place(waiting);

	g_string_append(text, waiter->name);
	if (waiter->process != path->outermost->root.timeline->process)
		g_string_append_printf(text, " (%u)", waiter->process->pid);
	if (place.function)
		g_string_append_printf(text, " in %s", function_short_name(place.function));
	if (statement)
		g_string_append_printf(text, " %s \"%s\"",
				       waiting->context->carrying ? "for" : "after", statement);
}

static void tell_chain(GString *text, const struct path *path, const struct segment *culprit)
{
	const struct hop *hop = path_hop(path, culprit->hop);
	int told = 0;

	/* A peer has no hop of its own, so the thread that waited for it comes first. */
	if (segment_thread(culprit) != culprit->timeline && hop->kind == HOP_WAKE) {
		struct segment waiting = *culprit;

		waiting.other = NULL;
		g_string_append(text, ", awaited by ");
		tell_waiter(text, path, &waiting);
		told++;
	}
	for (; hop->kind == HOP_WAKE; hop = path_hop(path, hop->parent), told++) {
		if (told >= MAX_CHAIN_TOLD && path_hop(path, hop->parent)->kind == HOP_WAKE)
			continue;
		struct segment waiting = { .timeline = path_hop(path, hop->parent)->timeline,
					   .context = hop->context };

		if (hop->wait)
			waiting.stack =
				timeline_wait_stack(waiting.timeline, hop->wait, SAMPLE_WAIT);
		g_autoptr(GString) waiter = g_string_new(NULL);

		tell_waiter(waiter, path, &waiting);
		/* A convoy on one lock is the same words again and again. */
		if (told && g_str_has_suffix(text->str, waiter->str) &&
		    text->str[text->len - waiter->len - 1] == ' ')
			continue;
		g_string_append(text, !told                   ? ", awaited by "
				      : told > MAX_CHAIN_TOLD ? ", and through others by "
							      : ", and that by ");
		g_string_append(text, waiter->str);
	}
	if (hop->kind == HOP_HANDOFF)
		g_string_append_printf(text, ", during hand-off \"%s\"", hop->handoff.key);
}

char *verdict_sentence(const struct verdict *verdict, const struct path *path)
{
	const struct segment *culprit = verdict->culprit;
	GString *text = g_string_new(NULL);

	g_string_append_printf(
		text, "%s of %s%s was %s", duration_text(verdict->totals[verdict->cause]),
		duration_text(verdict->duration),
		path->outermost->ended_on && !path->outermost->unfinished ? "" : " so far",
		activity_name(verdict->cause));
	if (culprit) {
		struct place place = segment_place(culprit);
		g_autofree char *object = segment_object(culprit);
		g_autofree char *where = place_text(&place, object);

		g_string_append(text, ": ");
		tell_process(text, path, segment_thread(culprit));
		g_string_append(text, where);
		tell_chain(text, path, culprit);
	}
	if (verdict->behind * 10 >= verdict->duration && verdict->behind_requests)
		g_string_append_printf(text, "; %s behind %u other request%s",
				       duration_text(verdict->behind), verdict->behind_requests,
				       verdict->behind_requests == 1 ? "" : "s");
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}

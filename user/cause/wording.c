#include "cause/wording.h"

#include <inttypes.h>

#include "base/text.h"

char *thread_text(const char *name, uint32_t tid)
{
	return g_strdup_printf("%s (%u)", name, tid);
}

char *object_text(const char *object, uint64_t futex)
{
	return object || !futex ? g_strdup(object) : g_strdup_printf("futex 0x%" PRIx64, futex);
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

char *cause_object_text(const struct cause *cause)
{
	return cause->holder.tid ? thread_text(cause->holder.place.thread, cause->holder.tid)
				 : object_text(cause->object, cause->futex);
}

static char *waiter_text(const struct party *waiter)
{
	GString *text = g_string_new(waiter->place.thread);

	if (waiter->name_process)
		g_string_append_printf(text, " (%u)", waiter->pid);
	if (waiter->place.function)
		g_string_append_printf(text, " in %s", function_short_name(waiter->place.function));
	if (waiter->statement)
		g_string_append_printf(text, " %s \"%s\"", waiter->in_statement ? "for" : "after",
				       waiter->statement);
	return g_string_free(text, FALSE);
}

static void tell_chain(GString *text, const struct cause *cause)
{
	g_autofree char *previous = NULL;

	for (uint32_t i = 0; i < MIN(cause->chain_length, MAX_CHAIN_LISTED); i++) {
		char *waiter = waiter_text(&cause->chain[i]);
		bool skips = i == MAX_CHAIN_LISTED - 1 && cause->chain_length > MAX_CHAIN_LISTED;

		/* A convoy on one lock is the same words again and again. */
		if (g_strcmp0(waiter, previous))
			g_string_append_printf(text, ", %s by %s",
					       !i      ? "awaited"
					       : skips ? "and through others"
						       : "and that",
					       waiter);
		g_free(previous);
		previous = waiter;
	}
	if (cause->handoff)
		g_string_append_printf(text, ", during hand-off \"%s\"", cause->handoff);
}

char *cause_sentence(const struct cause *cause)
{
	const struct party *culprit = &cause->culprit;

	if (cause->from_spans && !cause->culprit_time)
		return NULL;
	if (cause->from_spans)
		return g_strdup_printf("%s of %s went to %s in %s",
				       duration_text(cause->culprit_time),
				       duration_text(cause->duration), culprit->place.function,
				       culprit->place.process);
	GString *text = g_string_new(NULL);

	g_string_append_printf(text, "%s of %s%s was %s",
			       duration_text(cause->totals[cause->activity]),
			       duration_text(cause->duration), cause->unfinished ? " so far" : "",
			       activity_name(cause->activity));
	if (cause->culprit_time) {
		g_autofree char *object = cause_object_text(cause);
		g_autofree char *where = place_text(&culprit->place, object);
		const char *there = duration_text(cause->culprit_time);

		/* A place is given only the time that was spent there. */
		if (strcmp(there, duration_text(cause->totals[cause->activity])) != 0)
			g_string_append_printf(text, ", %s of it in one place", there);
		g_string_append(text, ": ");
		if (culprit->name_process)
			g_string_append_printf(text, "%s (%u) ", culprit->place.process,
					       culprit->pid);
		g_string_append(text, where);
		tell_chain(text, cause);
	}
	if (cause->behind * 10 >= cause->duration && cause->behind_requests)
		g_string_append_printf(text, "; %s behind %u other request%s",
				       duration_text(cause->behind), cause->behind_requests,
				       cause->behind_requests == 1 ? "" : "s");
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}

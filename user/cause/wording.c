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
	else if (object && place->activity == ACTIVITY_MEMORY)
		g_string_append_printf(text, ", on %s", object);
	else if (object && place->activity == ACTIVITY_UNKNOWN)
		g_string_append_printf(text, ", blocked on %s", object);
	return g_string_free(text, FALSE);
}

char *cause_object_text(const struct cause *cause)
{
	return cause->held == HELD_CPU ? thread_text(cause->holder.place.thread, cause->holder.tid)
				       : object_text(cause->object, cause->futex);
}

const char *doubt_text(enum doubt doubt)
{
	static const char *const texts[] = {
		[DOUBT_USUAL_WAKER] = "a guess, since that thread ended the earlier such waits",
		[DOUBT_GUESSED_READER] = "a guess, since no other thread was at work",
		[DOUBT_NAMED_CONSUMER] =
			"a guess, since that thread serves the queue and never idled",
		[DOUBT_LAST_READER] = "if readers held the lock, that was only the last of them",
		[DOUBT_TIMED_OUT] = "a timeout, which may have been a wait for someone else",
		[DOUBT_POLLED] =
			"it slept again and again, and may have been polling for someone else",
		[DOUBT_COARSE] = "many short waits were summed, and their wakers not followed",
	};

	return texts[doubt];
}

static void tell_user(GString *text, const struct underlying *beneath)
{
	if (beneath->process)
		g_string_append_printf(text, "%s (%u)", beneath->process, beneath->pid);
	if (beneath->cgroup && (beneath->cgroup[1] || !beneath->process))
		g_string_append_printf(text, "%scgroup %s", beneath->process ? " in " : "",
				       beneath->cgroup);
	g_string_append_printf(text, ", with %.0f%% of its %s", 100 * beneath->share,
			       beneath->by_requests ? "requests" : "bytes");
}

/* "sdb was flooded by rsync (8812), with 94% of its bytes"; NULL if there is no reason. */
static char *underlying_text(const struct underlying *beneath)
{
	static const char *const texts[N_REASONS] = {
		[REASON_JOURNAL] = "waiting for the file system's journal",
		[REASON_DIRTY_PAGES] = "paused for having too many dirty pages",
		[REASON_CPU_LIMIT] = "held by the CPU limit",
		[REASON_IO_LIMIT] = "held by the I/O limit",
		[REASON_RECLAIM] = "reclaiming memory",
		[REASON_THRASHING] =
			"reading the same pages again and again, under the memory limit",
		[REASON_MAJOR_FAULT] = "a page had to be read from disk",
		[REASON_FORK] = "copying page tables for a fork",
		[REASON_UNMAP] = "unmapping memory",
		[REASON_RETRANSMIT] = "packets were lost and sent again",
		[REASON_RECEIVE_WINDOW] = "the peer was not reading, and its window was full",
		[REASON_NAGLE] = "Nagle's algorithm held a small write back",
		[REASON_CONNECT] = "its connection was not accepted",
		[REASON_SIGNAL] = "by a signal or a debugger",
		[REASON_FROZEN_CGROUP] = "its cgroup was frozen",
		[REASON_FROZEN_FILESYSTEM] = "the file system was frozen",
		[REASON_PROBE] = "waitspan's own breakpoint held it up",
	};
	enum reason reason = beneath->reason;
	const char *disk = beneath->disk ?: "(unnamed)";

	if (!reason)
		return NULL;
	if (reason == REASON_DEVICE)
		return g_strdup_printf("the drive %s itself took %s a request", disk,
				       duration_text(beneath->service_time));

	GString *text = g_string_new(NULL);

	if (reason == REASON_NEIGHBOUR || reason == REASON_OWN_LOAD ||
	    (reason == REASON_JOURNAL && beneath->share)) {
		g_string_printf(text,
				reason == REASON_NEIGHBOUR ? "%s was flooded by "
				: reason == REASON_OWN_LOAD
					? "%s was busy with the daemon's own I/O, by "
					: "the journal on %s was writing the data of ",
				disk);
		tell_user(text, beneath);
	} else {
		g_string_append(text, texts[reason]);
		if (beneath->cgroup)
			g_string_append_printf(text, " %s cgroup %s",
					       reason == REASON_RECLAIM ? "in" : "of",
					       beneath->cgroup);
	}
	return g_string_free(text, FALSE);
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
					       skips ? "and through others"
					       : cause->chain[i].awaits_lock
						       ? "holding a lock awaited"
					       : !i ? "awaited"
						    : "and that",
					       waiter);
		g_free(previous);
		previous = waiter;
	}
	if (cause->handoff)
		g_string_append_printf(text, ", during hand-off \"%s\"", cause->handoff);
}

static void tell_culprit(GString *text, const struct cause *cause)
{
	const struct party *culprit = &cause->culprit;
	g_autofree char *object = cause_object_text(cause);
	g_autofree char *where = place_text(&culprit->place, object);

	if (cause->awaited && !culprit->tid) {
		g_string_append_printf(text, "waiting for %s", cause->awaited);
		if (cause->object && strcmp(cause->object, cause->awaited) != 0)
			g_string_append_printf(text, " (%s)", cause->object);
		return;
	}
	if (culprit->name_process)
		g_string_append_printf(text, "%s (%u)", culprit->place.process, culprit->pid);
	/* A stop is the whole process's, whichever thread we saw it on. */
	if (!culprit->name_process || cause->activity != ACTIVITY_STOPPED ||
	    reason_is_freeze(cause->beneath.reason))
		g_string_append_printf(text, "%s%s", culprit->name_process ? " " : "", where);
}

static void tell_session(GString *text, const struct party *holder)
{
	g_string_append_printf(text, "session %" PRIu64 "%s", holder->session,
			       holder->in_transaction ? ", idle in a transaction" : "");
	if (holder->statement)
		g_string_append_printf(text, "%s \"%s\"",
				       holder->in_statement ? ", running" : " after",
				       holder->statement);
}

/* "osd.0 (12) bstore_kv_sync in submit_transaction" */
static void tell_who(GString *text, const struct cause *cause, bool is_whole_process)
{
	const struct place *place = &cause->culprit.place;

	g_string_append(text, place->process ?: "a process");
	if (cause->culprit.pid)
		g_string_append_printf(text, " (%u)", cause->culprit.pid);
	if (!is_whole_process && place->thread && g_strcmp0(place->thread, place->process))
		g_string_append_printf(text, " %s", place->thread);
	if (!is_whole_process && place->function)
		g_string_append_printf(text, " in %s", function_short_name(place->function));
}

static void tell_deed(GString *text, const struct cause *cause)
{
	static const char *const deeds[N_ACTIVITIES] = {
		[ACTIVITY_CPU] = "was computing",
		[ACTIVITY_RUNQUEUE] = "waited for a CPU",
		[ACTIVITY_THROTTLED] = "was throttled",
		[ACTIVITY_DISK] = "waited for disk",
		[ACTIVITY_NETWORK] = "waited for the network",
		[ACTIVITY_SLEEP] = "slept",
		[ACTIVITY_MEMORY] = "waited for memory",
		[ACTIVITY_STOPPED] = "was stopped",
		[ACTIVITY_PEER] = "was awaited, and is not traced",
		[ACTIVITY_UNKNOWN] = "waited, for an unknown cause",
	};
	enum reason reason = cause->beneath.reason;
	g_autofree char *beneath = underlying_text(&cause->beneath);
	bool holds_it = cause->held == HELD_LOCK && cause->holder.tid == cause->culprit.tid;

	if (cause->awaited && !cause->culprit.tid) {
		tell_culprit(text, cause);
		g_string_append(text, beneath ? "" : ", which has not answered");
	} else if (cause->is_deadlock) {
		g_string_append(text, "a deadlock, with ");
		tell_who(text, cause, false);
	} else {
		tell_who(text, cause,
			 cause->activity == ACTIVITY_STOPPED && !reason_is_freeze(reason));
		g_string_append_printf(text, " %s",
				       cause->activity == ACTIVITY_PEER && holds_it
					       ? "held a lock"
					       : deeds[cause->activity]);
		if (cause->object && cause->activity != ACTIVITY_SLEEP)
			g_string_append_printf(text, ", on %s", cause->object);
		if (cause->held == HELD_CPU)
			g_string_append_printf(text, ", which %s (%u) had for %.0f%% of that time",
					       cause->holder.place.process, cause->holder.pid,
					       100 * cause->beneath.share);
	}
	if (beneath)
		g_string_append_printf(text, "%s%s", reason == REASON_SIGNAL ? " " : ": ", beneath);
}

char *cause_headline(const struct cause *cause)
{
	const struct party *holder = &cause->holder;
	GString *text = g_string_new(cause->state);

	if (cause->from_spans) {
		g_string_printf(text, "%s in %s took the time",
				cause->culprit.place.function ?: "a span",
				cause->culprit.place.process ?: "a service");
		return g_string_free(text, FALSE);
	}
	g_string_append(text, *cause->state ? ": " : "");
	if (holder->session) {
		g_string_append(text, cause->is_deadlock ? "in a deadlock with " : "blocked by ");
		tell_session(text, holder);
		if (!holder->in_statement || cause->is_deadlock)
			return g_string_free(text, FALSE);
		g_string_append(text, "; ");
	}
	tell_deed(text, cause);
	if (cause->held == HELD_LOCK && !holder->session && !cause->is_deadlock &&
	    (cause->activity != ACTIVITY_PEER || holder->tid != cause->culprit.tid)) {
		if (holder->tid == cause->culprit.tid)
			g_string_append(text, ", holding a lock");
		else
			g_string_append_printf(text, "; %s (%u) waited for that, holding a lock",
					       holder->place.thread, holder->tid);
	}
	if (cause->doubt)
		g_string_append_printf(text, " (%s)", doubt_text(cause->doubt));
	return g_string_free(text, FALSE);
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
	g_autofree char *beneath = underlying_text(&cause->beneath);
	GString *text = g_string_new(cause->state);

	g_string_append(text, *cause->state ? ": " : "");
	g_string_append_printf(
		text, "%s of %s%s%s was %s%s", duration_text(cause->totals[cause->activity]),
		cause->predates_attach ? "at least " : "", duration_text(cause->duration),
		cause->unfinished ? " so far" : "", activity_name(cause->activity),
		cause->is_deadlock ? ", in a deadlock" : "");
	if (beneath)
		g_string_append_printf(text, " (%s)", beneath);
	if (cause->culprit_time) {
		const char *there = duration_text(cause->culprit_time);

		/* A place is given only the time that was spent there. */
		if (strcmp(there, duration_text(cause->totals[cause->activity])) != 0)
			g_string_append_printf(text, ", %s of it in one place", there);
		g_string_append(text, ": ");
		tell_culprit(text, cause);
		if (cause->held == HELD_CPU && cause->beneath.share < 0.9)
			g_string_append_printf(text, " for %.0f%% of it",
					       100 * cause->beneath.share);
		tell_chain(text, cause);
	}
	if (cause->holder.session) {
		g_string_append(text, "; blocked by ");
		tell_session(text, &cause->holder);
	}
	if (cause->behind * 10 >= cause->duration && cause->behind_requests)
		g_string_append_printf(text, "; %s behind %u other request%s",
				       duration_text(cause->behind), cause->behind_requests,
				       cause->behind_requests == 1 ? "" : "s");
	if (cause->unread > cause->duration && cause->unfinished)
		g_string_append_printf(text, "; its bytes have lain unread for %s",
				       duration_text(cause->unread));
	if (cause->doubt)
		g_string_append_printf(text, " (%s)", doubt_text(cause->doubt));
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}

#include "watch/streaks.h"

#include "base/vector.h"

/* A look has had time to find a stall in a streak that outlasts the threshold by this. */
#define FAIR_LOOK (400 * MILLISECOND)
/* A thread that is often at one site is bound to be found there many times running, now and then.
 */
#define VISITS_GROWTH 8
#define UNREAD_LISTED_FOR (1200 * MILLISECOND)

static const char visits_kind[] = "a thread that waits again and again";

struct streak {
	uint64_t site;
	nanos_t since, seen_at;
	uint32_t pid;
	bool was_looked_at;
	const char *kind;
};

struct sampled_thread {
	struct thread_sample last;
	struct streak wait, visits; /* one wait or run; any number of waits at one site */
	bool is_blamed;
};

struct site_habit {
	nanos_t patience; /* NEVER for a site that is ignored */
	bool is_of_visits;
	nanos_t longest; /* of the suspects that the look under way has seen there */
};

struct streaks {
	nanos_t threshold, forget_at;
	bool is_in_look;      /* or at its end */
	bool has_lengths;     /* some habit has its `longest` */
	unsigned n_fruitless; /* looks, since the sites were last forgotten */
	const struct watched_tasks *tasks;
	VECTOR(struct sampled_thread) threads;
	struct table unread; /* struct streak, by its site */
	struct table habits; /* struct site_habit */
};

struct streaks *streaks_new(nanos_t threshold, const struct watched_tasks *tasks)
{
	struct streaks streaks = { threshold, .tasks = tasks };

	return g_memdup2(&streaks, sizeof(streaks));
}

void streaks_free(struct streaks *streaks)
{
	table_clear(&streaks->unread, g_free);
	table_clear(&streaks->habits, g_free);
	g_free(streaks->threads.data);
	g_free(streaks);
}

static void add_sample(struct sampled_thread *thread, const struct thread_sample *sample,
		       nanos_t now)
{
	static const char *const kinds[] = {
		[SAMPLED_RUNNING] = "a thread that runs, or waits to",
		[SAMPLED_SLEEPING] = "a thread that sleeps",
		[SAMPLED_UNINTERRUPTIBLE] = "a thread that waits in the kernel",
		[SAMPLED_STOPPED] = "a thread that is stopped",
	};
	const struct thread_sample *last = &thread->last;
	bool is_same_site = sample->tid == last->tid && sample->site == last->site;

	if (!is_same_site || sample->switches != last->switches ||
	    sample->io_calls != last->io_calls) {
		thread->wait = (struct streak){ sample->site, now, .pid = sample->pid,
						.kind = kinds[sample->state] };
		thread->is_blamed = false;
	}
	if (!is_same_site || !thread->visits.site)
		thread->visits = (struct streak){ ~sample->site, now, .pid = sample->pid,
						  .kind = visits_kind };
	thread->wait.seen_at = thread->visits.seen_at = now;
	thread->last = *sample;
}

void streaks_add_samples(struct streaks *streaks, const struct thread_sample *samples, size_t count,
			 nanos_t now)
{
	while (streaks->threads.len < count)
		*vector_push(&streaks->threads) = (struct sampled_thread){ 0 };
	for (size_t i = 0; i < count; i++)
		add_sample(&streaks->threads.data[i], &samples[i], now);
}

/* One wait is still known to be the same, by the count of switches. */
void streaks_break(struct streaks *streaks)
{
	array_each(struct sampled_thread, thread, &streaks->threads)
		thread->visits.site = 0;
}

void streaks_add_unread(struct streaks *streaks, const struct event *event)
{
	const struct message_event *message = &event->message;
	const struct watched_thread *thread = table_get(&streaks->tasks->threads, event->tid);
	uint64_t site = message->flags & MESSAGE_FULL ? message->outgoing : message->incoming;
	struct streak *streak = table_get(&streaks->unread, site);

	if (!thread || !(message->flags & MESSAGE_SERVER) ||
	    (!streak && streaks->unread.size >= MAX_UNREAD_STREAKS))
		return;
	if (!streak)
		table_set(&streaks->unread, site, streak = g_new0(struct streak, 1));
	if (!streak->site || message->arrived > streak->seen_at)
		*streak = (struct streak){ site, message->arrived ?: event->time,
					   .pid = thread->process->pid, .kind = "a socket" };
	streak->seen_at = event->time;
}

/* One reading of all streaks. */
struct streak_reading {
	struct streaks *streaks;
	struct alarm *alarm;
	nanos_t now;
	bool is_looking;
};

/* For a site that is new. A program with many false alarms has many sites, so this grows too. */
static nanos_t first_patience(const struct streaks *streaks)
{
	return streaks->threshold / 4 * MIN(1 + streaks->n_fruitless / 2, 3);
}

static nanos_t patience_at(const struct streaks *streaks, uint64_t site, nanos_t at_first)
{
	const struct site_habit *habit = table_get(&streaks->habits, site);

	return MAX(habit ? habit->patience : 0, at_first);
}

static void note_longest(struct streaks *streaks, const struct streak *streak, nanos_t length)
{
	uint64_t site = streak->site;
	struct site_habit *habit = table_get(&streaks->habits, site);

	if (!habit && streaks->habits.size < MAX_SITES)
		table_set(&streaks->habits, site, habit = g_new0(struct site_habit, 1));
	if (!habit)
		return;
	habit->longest = MAX(habit->longest, length);
	streaks->has_lengths = true;
	habit->is_of_visits = streak->kind == visits_kind;
}

/* Samples are a quarter of the threshold apart, give or take a little. */
static void read_streak(const struct streak_reading *reading, struct streak *streak,
			nanos_t patience, bool is_stop)
{
	nanos_t length = streak->seen_at - streak->since, threshold = reading->streaks->threshold;

	if (length + threshold / 16 < patience)
		return;
	/* A look that is under way may not hear of a wait until it ends, or is listed. */
	bool is_yet_to_be_seen = streak->kind != visits_kind && length < UNREAD_LISTED_FOR;

	if (reading->is_looking ? is_yet_to_be_seen : !streak->was_looked_at)
		alarm_add_new(reading->alarm, streak->kind, streak->pid, streak->since,
			      is_stop && length >= threshold);
	/* The one that sets a look off may be over before that begins. */
	if (reading->is_looking || (!streak->was_looked_at && !reading->streaks->is_in_look))
		note_longest(reading->streaks, streak, length);
	streak->was_looked_at |= reading->is_looking;
	reading->alarm->has_suspects = true;
}

/* If a request were held up by that sleep, its own timer would tell. */
static bool is_left_to_timers(const struct streaks *streaks, const struct sampled_thread *thread)
{
	const struct watched_process *process =
		table_get(&streaks->tasks->processes, thread->last.pid);

	return thread->last.state == SAMPLED_SLEEPING && process &&
	       process->timed_since <= thread->wait.since;
}

static void read_thread(const struct streak_reading *reading, struct sampled_thread *thread)
{
	const struct streaks *streaks = reading->streaks;
	bool is_stop = thread->last.state == SAMPLED_STOPPED;

	if ((is_stop || thread->is_blamed) &&
	    reading->now - thread->wait.since >= streaks->threshold) {
		reading->alarm->overdue_since =
			MIN(reading->alarm->overdue_since, thread->wait.since);
		reading->alarm->stopped_pid =
			is_stop ? thread->last.pid : reading->alarm->stopped_pid;
	}
	if (thread->visits.since == reading->now)
		return;

	nanos_t patience = patience_at(streaks, thread->wait.site, first_patience(streaks));

	if (is_stop) {
		read_streak(reading, &thread->wait, MIN(patience, streaks->threshold), true);
		return;
	}
	if (patience == NEVER || is_left_to_timers(streaks, thread))
		return;
	read_streak(reading, &thread->wait, patience, false);
	if (thread->last.state != SAMPLED_RUNNING && thread->visits.since < thread->wait.since)
		read_streak(reading, &thread->visits,
			    MAX(patience, patience_at(streaks, thread->visits.site,
						      2 * first_patience(streaks))),
			    false);
}

static bool read_unread(void *data, void *context)
{
	const struct streak_reading *reading = context;
	struct streak *streak = data;

	if (reading->now - streak->seen_at > UNREAD_LISTED_FOR) {
		g_free(streak);
		return true;
	}
	read_streak(reading, streak,
		    patience_at(reading->streaks, streak->site, reading->streaks->threshold / 2),
		    false);
	return false;
}

static bool reset(void *habit, void *unused G_GNUC_UNUSED)
{
	((struct site_habit *)habit)->longest = 0;
	return false;
}

void streaks_read(struct streaks *streaks, nanos_t now, bool is_looking, struct alarm *alarm)
{
	struct streak_reading reading = { streaks, alarm, now, is_looking };

	streaks->is_in_look |= is_looking;
	if (!streaks->is_in_look && streaks->has_lengths) {
		table_sweep(&streaks->habits, reset, NULL);
		streaks->has_lengths = false;
	}
	if (!streaks->is_in_look &&
	    (now >= streaks->forget_at || streaks->habits.size >= MAX_SITES)) {
		table_clear(&streaks->habits, g_free);
		streaks->forget_at = now + SITES_LAST;
		streaks->n_fruitless = 0;
	}
	array_each(struct sampled_thread, thread, &streaks->threads)
		if (thread->last.tid)
			read_thread(&reading, thread);
	table_sweep(&streaks->unread, read_unread, &reading);
}

/* A streak that ended short of the threshold says nothing of one that would reach it. */
static bool learn(void *data, void *context)
{
	struct site_habit *habit = data;
	nanos_t threshold = ((const struct streaks *)context)->threshold;

	if (habit->longest >= threshold + FAIR_LOOK)
		habit->patience = NEVER;
	else if (habit->is_of_visits)
		habit->patience = MAX(habit->patience, VISITS_GROWTH * habit->longest);
	else if (habit->longest >= threshold - threshold / 16)
		habit->patience = MAX(habit->patience, 2 * habit->longest);
	else
		habit->patience = MAX(habit->patience, MIN(2 * habit->longest, threshold));
	return false;
}

void streaks_end_look(struct streaks *streaks, bool was_fruitless)
{
	streaks->n_fruitless += was_fruitless;
	if (was_fruitless)
		table_sweep(&streaks->habits, learn, streaks);
	streaks->is_in_look = false;
}

void streaks_blame(struct streaks *streaks, uint32_t tid)
{
	array_each(struct sampled_thread, thread, &streaks->threads)
		thread->is_blamed |= tid && thread->last.tid == tid;
}

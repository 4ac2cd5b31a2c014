#include "watch/watcher.h"

#include "base/log.h"
#include "summary/incidents.h"
#include "watch/streaks.h"
#include "watch/timers.h"

/* Time for looks is saved up to this. Each is charged for its start and its end, too. */
#define MOST_CREDIT (60 * SECOND)
#define LOOK_CHARGE (200 * MILLISECOND)
#define LEAST_CREDIT (2 * SECOND)
/* Looks that find nothing have this part of the budget, so they can't use up the rest. */
#define FRUITLESS_PART 0.1
#define MOST_FRUITLESS_CREDIT (20 * SECOND)

/* A look that has found nothing lasts from the first of these, to the threshold and the second. */
#define SHORTEST_LOOK (300 * MILLISECOND)
#define TIME_TO_FIND (900 * MILLISECOND)
#define LONGEST_IN_VAIN (3 * SECOND)
/* An incident is told with no cause, if none has been found in this time. */
#define TIME_TO_TELL (1500 * MILLISECOND)
/* Suspects that keep coming are one incident's, which gets a further look only this often. */
#define LULL (2 * SECOND)
#define LOOK_AGAIN_AFTER (60 * SECOND)

enum look_state {
	LOOK_NONE,
	LOOK_ON,
	LOOK_ENDING,
};

struct look {
	enum look_state state;
	nanos_t started_at, attached_at, lasts_until; /* the second is 0 until it has */
	bool has_found;
	bool is_the_incidents; /* its finding is the incident's cause */
	bool finding_lasts;
	uint32_t culprit;
};

struct watcher {
	struct watcher_options with;
	struct watched_tasks tasks;
	struct timers *timers;
	struct streaks *streaks;
	struct watch_counts counts;
	nanos_t now, fruitless_credit;
	bool is_probing, is_refusing;

	struct look look;
	nanos_t last_look_end;
	nanos_t last_suspect; /* when one was last new, or a look was on */
	bool has_had_lull;    /* since the last look */

	struct watch_incident incident; /* while counts.has_incident */
	uint64_t n_slow;                /* of its requests that have been timed to their ends */
	nanos_t noticed_at;
	bool is_told;
	nanos_t last_incident_end;
};

struct watcher *watcher_new(const struct watcher_options *options)
{
	struct watcher *watcher = g_new0(struct watcher, 1);

	watcher->with = *options;
	watcher->timers = timers_new(options->threshold, &watcher->tasks,
				     &watcher->counts.latencies, &watcher->counts.requests_lost);
	watcher->streaks = streaks_new(options->threshold, &watcher->tasks);
	watcher->counts.credit = MOST_CREDIT;
	watcher->fruitless_credit = MOST_FRUITLESS_CREDIT;
	return watcher;
}

void watcher_free(struct watcher *watcher)
{
	timers_free(watcher->timers);
	streaks_free(watcher->streaks);
	watched_clear(&watcher->tasks);
	g_free(watcher->incident.details);
	g_free(watcher);
}

const struct watch_counts *watcher_counts(const struct watcher *watcher)
{
	return &watcher->counts;
}

void watcher_add_event(const struct event *event, void *context)
{
	struct watcher *watcher = context;

	timers_add_event(watcher->timers, event);
	watched_add_event(&watcher->tasks, event);
	if (event->type == EVENT_UNREAD) {
		streaks_add_unread(watcher->streaks, event);
	} else if (event->type == EVENT_TICK) {
		watcher->counts.events_lost = event->tick.events_lost;
		watcher->counts.probe_cost = event->tick.probe_cost;
	} else if (event->type == EVENT_PROBE && !event->probe.id) {
		watcher->is_probing = true;
	} else if (event->type == EVENT_PROBE_STATE && event->probe_state.probe == ALL_PROBES) {
		watcher->is_probing = event->probe_state.active;
	}
}

static void tell(struct watcher *watcher, enum incident_step step)
{
	if (!watcher->is_told)
		watcher->with.tell(&watcher->incident, WATCH_STARTED, watcher->with.context);
	watcher->is_told = true;
	if (step != WATCH_STARTED)
		watcher->with.tell(&watcher->incident, step, watcher->with.context);
}

static void end_incident(struct watcher *watcher)
{
	struct watch_incident *incident = &watcher->incident;

	tell(watcher, WATCH_ENDED);
	watcher->counts.incidents[incident->activity][incident->reason]++;
	watcher->counts.has_incident = false;
	watcher->last_incident_end = incident->end;
	g_clear_pointer(&incident->details, g_free);
}

/* Opens one, if there is none. */
static void extend_incident(struct watcher *watcher, nanos_t start, nanos_t end, nanos_t worst)
{
	struct watch_incident *incident = &watcher->incident;

	if (!watcher->counts.has_incident) {
		*incident = (struct watch_incident){ .start = NEVER, .activity = ACTIVITY_UNKNOWN };
		watcher->counts.has_incident = true;
		watcher->noticed_at = watcher->now;
		watcher->is_told = false;
		watcher->n_slow = 0;
	}
	incident->start =
		MIN(incident->start, MAX(start, watcher->last_incident_end + MILLISECOND));
	incident->end = MAX(incident->end, MAX(end, incident->start));
	incident->worst = MAX(incident->worst, worst);
}

static void take_alarm(struct watcher *watcher, const struct alarm *alarm, nanos_t now)
{
	struct watch_incident *incident = &watcher->incident;

	if (alarm->slow.count)
		extend_incident(watcher, alarm->slow.start, alarm->slow.end, alarm->slow.worst);
	if (alarm->overdue_since != NEVER)
		extend_incident(watcher, alarm->overdue_since, now, now - alarm->overdue_since);
	if (!watcher->counts.has_incident)
		return;
	watcher->n_slow += alarm->slow.count;
	incident->requests = MAX(incident->requests, watcher->n_slow + alarm->stuck);
	if (alarm->stuck || (!watcher->look.finding_lasts && alarm->overdue_since == NEVER))
		incident->stuck = alarm->stuck;
	/* Seen for ourselves. But it need not be what the slow requests were waiting for. */
	if (alarm->stopped_pid && !incident->details && !incident->requests) {
		incident->activity = ACTIVITY_STOPPED;
		incident->pid = alarm->stopped_pid;
	}
}

static void pass_time(struct watcher *watcher, nanos_t now)
{
	struct watch_counts *counts = &watcher->counts;
	nanos_t elapsed = watcher->now ? now - watcher->now : 0;
	nanos_t earned = elapsed * watcher->with.budget;
	nanos_t spent = watcher->look.state == LOOK_ON ? elapsed : 0;

	watcher->now = now;
	counts->credit = MIN(counts->credit + earned - spent, MOST_CREDIT);
	counts->looking_time += spent;
	counts->probed_time += watcher->is_probing ? elapsed : 0;
	watcher->fruitless_credit =
		MIN(watcher->fruitless_credit + (nanos_t)(earned * FRUITLESS_PART),
		    MOST_FRUITLESS_CREDIT);
}

static bool wants_look(struct watcher *watcher, const struct alarm *alarm)
{
	watcher->has_had_lull |= watcher->now - watcher->last_suspect >= LULL;
	if (!alarm->has_new_suspect)
		return false;
	watcher->last_suspect = watcher->now;
	return !watcher->counts.has_incident || !watcher->incident.traced_from ||
	       watcher->has_had_lull || watcher->now - watcher->last_look_end >= LOOK_AGAIN_AFTER;
}

static void consider_look(struct watcher *watcher, const struct alarm *alarm)
{
	bool was_refusing = watcher->is_refusing;

	watcher->is_refusing = false;
	if (!wants_look(watcher, alarm))
		return;
	if (watcher->counts.credit < LEAST_CREDIT ||
	    (!alarm->is_sure && watcher->fruitless_credit <= 0)) {
		watcher->is_refusing = true;
		watcher->counts.refused_looks += !was_refusing;
		watcher->incident.was_refused = true;
		return;
	}

	g_autoptr(GArray) pids = watched_pids(&watcher->tasks, alarm->new_pid);

	timers_rank(watcher->timers, pids);
	if (!watcher->with.start_look(pids, alarm->new_since, watcher->with.context))
		return;
	log_debug("taking a look at %s in process %u", alarm->new_kind, alarm->new_pid);
	watcher->look = (struct look){ LOOK_ON, .started_at = watcher->now };
	watcher->counts.credit -= LOOK_CHARGE;
}

static bool is_incident_over(const struct watcher *watcher)
{
	return !watcher->look.finding_lasts && watcher->now - watcher->incident.end >= INCIDENT_GAP;
}

/* Long enough for the look to report a wait that is about to end. */
static void look_on(struct watcher *watcher)
{
	watcher->look.lasts_until = watcher->now + TIME_TO_FIND;
}

static bool has_seen_enough(struct watcher *watcher, const struct alarm *alarm)
{
	const struct look *look = &watcher->look;
	nanos_t length = look->attached_at ? watcher->now - look->attached_at : 0;
	bool has_had_time = length >= watcher->with.threshold + TIME_TO_FIND;

	if (watcher->now - look->started_at >= LONGEST_LOOK || watcher->counts.credit <= 0)
		return true;
	/* It has found again what an earlier one did, or nothing. */
	if (watcher->counts.has_incident && watcher->incident.details && !look->is_the_incidents)
		return has_had_time;
	if (watcher->counts.has_incident)
		return is_incident_over(watcher) && length >= SHORTEST_LOOK;
	/* A stall may begin just as a look at a false alarm would have ended. */
	if (alarm->has_new_suspect && alarm->new_since > look->started_at &&
	    length < LONGEST_IN_VAIN)
		look_on(watcher);
	if (watcher->now < look->lasts_until)
		return false;
	return has_had_time || (length >= SHORTEST_LOOK && !alarm->has_suspects);
}

void watcher_review(struct watcher *watcher, const struct thread_sample *samples, size_t count,
		    nanos_t now, nanos_t events_until)
{
	struct alarm alarm = { .overdue_since = NEVER };
	struct watch_counts *counts = &watcher->counts;
	struct look *look = &watcher->look;

	pass_time(watcher, now);
	streaks_add_samples(watcher->streaks, samples, count, now);
	streaks_read(watcher->streaks, now, look->state == LOOK_ON, &alarm);
	if (look->state != LOOK_ENDING || counts->has_incident)
		timers_read(watcher->timers, events_until, look->state == LOOK_ON, &alarm);
	take_alarm(watcher, &alarm, events_until);
	if (look->state == LOOK_NONE) {
		consider_look(watcher, &alarm);
	} else if (look->state == LOOK_ON && has_seen_enough(watcher, &alarm)) {
		look->state = LOOK_ENDING;
		watcher->with.stop_look(watcher->with.context);
	}
	if (counts->has_incident && now - watcher->noticed_at >= TIME_TO_TELL)
		tell(watcher, WATCH_STARTED);
	if (counts->has_incident && look->state == LOOK_NONE && is_incident_over(watcher))
		end_incident(watcher);
	counts->stuck = MAX(alarm.stuck, counts->has_incident ? watcher->incident.stuck : 0);
	counts->activity = watcher->incident.activity;
	counts->reason = watcher->incident.reason;
	counts->processes = watcher->tasks.processes.size;
	counts->starts = watcher->tasks.n_starts;
}

void watcher_look_began(struct watcher *watcher, nanos_t at)
{
	watcher->look.attached_at = at;
}

static bool is_another_cause(const struct watch_incident *incident,
			     const struct look_finding *finding)
{
	return finding->activity != ACTIVITY_UNKNOWN &&
	       (finding->activity != incident->activity || finding->pid != incident->pid);
}

void watcher_add_finding(struct watcher *watcher, const struct look_finding *finding, nanos_t now)
{
	struct watch_incident *incident = &watcher->incident;
	struct look *look = &watcher->look;

	if (watcher->counts.has_incident && incident->details && !look->is_the_incidents &&
	    is_another_cause(incident, finding)) {
		incident->end = CLAMP(finding->start, incident->start, incident->end);
		end_incident(watcher);
	}
	extend_incident(watcher, finding->start, finding->lasts ? now : finding->end,
			finding->worst);
	incident->requests = MAX(incident->requests, finding->requests);
	incident->stuck = finding->stuck;
	look->has_found = true;
	look->finding_lasts = finding->lasts;
	look->culprit = finding->tid;
	look->is_the_incidents |= !incident->details;
	if (!look->is_the_incidents)
		return;
	g_free(incident->details);
	incident->details = g_strdup(finding->details);
	incident->activity = finding->activity;
	incident->reason = finding->reason;
	incident->pid = finding->pid;
	incident->traced_from = look->attached_at;
	/* A cause often becomes clear with the next scan. */
	if (finding->activity != ACTIVITY_UNKNOWN)
		tell(watcher, WATCH_STARTED);
}

void watcher_look_ended(struct watcher *watcher, bool has_failed, nanos_t now)
{
	struct look *look = &watcher->look;
	struct watch_incident *incident = &watcher->incident;
	bool is_fruitless = !look->has_found && !watcher->counts.has_incident;

	watcher->counts.looks++;
	watcher->counts.fruitless_looks += is_fruitless;
	if (is_fruitless)
		watcher->fruitless_credit -= now - look->started_at + LOOK_CHARGE;
	streaks_end_look(watcher->streaks, is_fruitless && !has_failed);
	timers_end_look(watcher->timers, is_fruitless && !has_failed, now);
	if (look->finding_lasts)
		streaks_blame(watcher->streaks, look->culprit);
	if (watcher->counts.has_incident && look->attached_at &&
	    (look->is_the_incidents || !incident->traced_from)) {
		incident->traced_from = look->attached_at;
		tell(watcher, WATCH_TRACED);
	}
	*look = (struct look){ LOOK_NONE };
	watcher->last_look_end = watcher->last_suspect = now;
	watcher->has_had_lull = false;
}

void watcher_resume(struct watcher *watcher)
{
	streaks_break(watcher->streaks);
	watcher->now = 0;
}

void watcher_finish(struct watcher *watcher)
{
	if (watcher->counts.has_incident)
		end_incident(watcher);
}

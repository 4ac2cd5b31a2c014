#include "summary/incident_list.h"

#include "base/compare.h"
#include "cause/wording.h"
#include "summary/incidents.h"

#define SLACK (200 * MILLISECOND)
/* A row that all want passes from session to session, and is still one incident. */
#define LONG_HELD SECOND

static uint64_t hash_name(uint64_t hash, const char *name)
{
	return hash_text(hash, name ?: "");
}

/* "worker-3" and "worker-7" are one to a reader. */
static uint64_t hash_letters(uint64_t hash, const char *name)
{
	for (; name && *name; name++)
		hash = g_ascii_isdigit(*name) ? hash : hash_mix(hash, *name);
	return hash;
}

/* Coarse, since the place varies among the requests of one incident. */
static uint64_t key_of(const struct cause *cause)
{
	uint64_t key = hash_mix(cause->activity, cause->beneath.reason);

	key = hash_name(key, cause->culprit.place.process ?: cause->awaited);
	return cause->activity == ACTIVITY_UNKNOWN ? hash_letters(key, cause->state)
	       : cause->from_spans                 ? hash_name(key, cause->culprit.place.function)
						   : key;
}

struct incident incident_of_request(nanos_t start, const struct cause *cause)
{
	return (struct incident){ .start = start,
				  .end = start + cause->duration,
				  .requests = 1,
				  .stuck = cause->unfinished,
				  .worst_time = cause->duration,
				  .activity = cause->activity,
				  .key = key_of(cause),
				  .session = cause->duration >= LONG_HELD && !cause->is_deadlock &&
							     !cause->holder.in_statement
						     ? cause->holder.session
						     : 0 };
}

static bool have_other_holders(const struct incident *a, const struct incident *b)
{
	return a->session && b->session && a->session != b->session;
}

void incident_set_worst(struct incident *incident, struct trace *head)
{
	const struct cause *cause = &head->cause;
	bool is_placed = cause->activity == ACTIVITY_SLEEP || cause->activity == ACTIVITY_CPU ||
			 cause->from_spans;

	incident_clear(incident);
	incident->worst = trace_ref(head);
	incident->is_kept = false;
	incident->recurrence =
		hash_name(hash_letters(incident->key, cause->state), cause->beneath.process);
	if (is_placed)
		incident->recurrence =
			hash_name(hash_letters(incident->recurrence, cause->culprit.place.thread),
				  cause->culprit.place.outer ?: cause->culprit.place.function);
}

bool incident_goes_on_in(const struct incident *incident, const struct incident *next)
{
	return incident->key == next->key && !have_other_holders(incident, next) &&
	       next->start <= incident->end + INCIDENT_GAP &&
	       incident->start <= next->end + INCIDENT_GAP;
}

void incident_extend(struct incident *incident, const struct incident *other)
{
	incident->start = MIN(incident->start, other->start);
	incident->end = MAX(incident->end, other->end);
	incident->requests += other->requests;
	incident->stuck += other->stuck;
	incident->session = incident->session ?: other->session;
}

void incident_list_add(struct overview *overview, const struct incident *incident)
{
	struct incident copy = *incident;

	trace_ref(copy.worst);
	array_each(struct incident, other, overview->incidents) {
		if (!incident_goes_on_in(other, incident))
			continue;
		if (copy.worst_time > other->worst_time) {
			struct incident milder = *other;

			*other = copy;
			copy = milder;
		}
		incident_extend(other, &copy);
		incident_clear(&copy);
		return;
	}
	g_array_append_val(overview->incidents, copy);
}

static void add_stop(struct overview *overview, const struct trouble *stop)
{
	struct incident own = { .start = stop->start,
				.end = stop->start + stop->duration,
				.lasts = stop->lasts,
				.activity = ACTIVITY_STOPPED,
				.key = hash_name(0, stop->process),
				.headline = stop->summary,
				.pid = stop->pid,
				.process = stop->process };

	own.recurrence = own.key;
	array_each(struct incident, other, overview->incidents) {
		if (other->activity != ACTIVITY_STOPPED || other->start > own.end ||
		    own.start > other->end)
			continue;
		/* A server's processes are often stopped together. */
		if (other->pid == own.pid || !g_strcmp0(other->process, own.process)) {
			other->lasts |= own.lasts;
			return incident_extend(other, &own);
		}
	}
	g_array_append_val(overview->incidents, own);
}

/* Whether it says nothing that `main` doesn't: the same with less evidence, or the catching up. */
static bool is_aftermath(const struct incident *minor, const struct incident *main)
{
	const struct cause *cause = minor->worst ? &minor->worst->cause : NULL;

	if (!cause || minor == main || cause->beneath.reason || cause->from_spans ||
	    have_other_holders(minor, main) || minor->start < main->start - SLACK ||
	    minor->start > main->end + SLACK || minor->end > main->end + INCIDENT_GAP ||
	    (minor->worst_time >= MAX(main->worst_time, main->end - main->start) &&
	     minor->activity != ACTIVITY_UNKNOWN))
		return false;
	if (minor->activity == main->activity && !g_strcmp0(minor->process, main->process))
		return true;
	/* A peer that is named says more than `unknown` does, however long that was. */
	if (cause->awaited && main->activity == ACTIVITY_UNKNOWN && !*main->worst->cause.state)
		return false;
	if (minor->activity == ACTIVITY_UNKNOWN || minor->activity == ACTIVITY_NETWORK ||
	    (minor->activity == ACTIVITY_PEER && cause->held != HELD_LOCK))
		return !*cause->state && minor->worst_time <= main->worst_time;
	return minor->start >= main->end - SLACK &&
	       minor->worst_time <= MAX(main->worst_time, main->end - main->start) / 2;
}

static void fold_aftermaths(GArray *all)
{
	for (guint i = all->len; i--;) {
		const struct incident *minor = &g_array_index(all, struct incident, i);

		array_each(struct incident, main, all) {
			if (!is_aftermath(minor, main))
				continue;
			main->requests += minor->requests;
			main->stuck += minor->stuck;
			g_array_remove_index(all, i);
			break;
		}
	}
}

static bool goes_on(const struct incident *incident, const struct overview *overview)
{
	nanos_t quiet = overview->now - incident->end, length = incident->end - incident->start;

	if (!overview->now)
		return false;
	if (incident->stuck && quiet < SLACK)
		return true;
	/* Its requests were exported as unfinished, and their threads still wait. */
	array_each(const struct blocked_thread, thread, overview->blocked)
		if (incident->stuck && thread->request && thread->duration > quiet)
			return true;
	return incident->requests > 2 && length > 2 * incident->worst_time &&
	       quiet < MIN(INCIDENT_GAP,
			   2 * length / (nanos_t)incident->requests + incident->worst_time);
}

static int latest_first(const void *a, const void *b)
{
	const struct incident *x = a, *y = b;

	return ORDER(y->lasts, x->lasts) ?: ORDER(y->start, x->start) ?: ORDER(x->key, y->key);
}

static int shortest_first(const void *a, const void *b)
{
	return ORDER(*(const nanos_t *)a, *(const nanos_t *)b);
}

/* A period is given if two thirds of the intervals are within a fifth of their median. */
static void find_recurrence(struct incident *incident, const GArray *all)
{
	g_autoptr(GArray) intervals = g_array_new(FALSE, FALSE, sizeof(nanos_t));
	const struct incident *later = NULL;
	guint n_regular = 0;

	array_each(const struct incident, other, all) {
		if (other->recurrence != incident->recurrence)
			continue;
		incident->count += 1 + other->forgotten;
		if (later)
			g_array_append_vals(intervals, &(nanos_t){ later->start - other->start },
					    1);
		later = other;
	}
	if (intervals->len < 2)
		return;
	g_array_sort(intervals, shortest_first);

	nanos_t period = g_array_index(intervals, nanos_t, intervals->len / 2);

	array_each(const nanos_t, interval, intervals)
		n_regular += ABS(*interval - period) <= period / 5;
	incident->period = 3 * n_regular >= 2 * intervals->len ? period : 0;
}

void incident_list_finish(struct overview *overview)
{
	array_each(struct incident, incident, overview->incidents) {
		const struct cause *cause = &incident->worst->cause;
		g_autofree char *headline = cause_headline(cause);

		incident->headline = overview_text(overview, headline);
		incident->pid = cause->culprit.pid;
		incident->process = overview_text(overview, cause->culprit.place.process);
	}
	array_each(const struct trouble, trouble, overview->troubles)
		if (trouble->kind == TROUBLE_STOPPED && trouble->duration >= LEAST_STOP)
			add_stop(overview, trouble);
	fold_aftermaths(overview->incidents);
	array_each(struct incident, incident, overview->incidents) {
		incident->lasts |= goes_on(incident, overview);
		/* Each session that is in the way now is someone's to end. */
		if (incident->lasts && incident->session)
			incident->recurrence = hash_mix(incident->recurrence, incident->session);
	}
	g_array_sort(overview->incidents, latest_first);
	array_each(struct incident, incident, overview->incidents)
		find_recurrence(incident, overview->incidents);
}

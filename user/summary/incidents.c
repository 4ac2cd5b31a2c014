#include "summary/incidents.h"

#include "base/table.h"
#include "base/vector.h"
#include "summary/histogram.h"
#include "summary/incident_list.h"

#define FAR_ABOVE 10
#define LEAST_SLOW (20 * MILLISECOND)
/* A busy host holds single requests up for less than this all day. */
#define LEAST_ALONE (100 * MILLISECOND)
#define LEAST_RUN 8
#define LEAST_RUN_TIME (500 * MILLISECOND)
#define ALWAYS_SLOW SECOND
#define LEAST_SAMPLES 8
#define MOST_SAMPLES (1 << 20) /* then all count half, so that what is usual can change */
#define MAX_KINDS 256
#define MAX_STATEMENTS 1024
/* No healthy drive takes this long over one request, not even one that spins and is told to flush.
 */
#define NEVER_USUAL_SERVICE (40 * MILLISECOND)
#define MAX_TRACE_BYTES (16 << 20)
#define WHOLE_TRACES_PER_CAUSE 4

struct usual {
	uint32_t bands[N_BANDS], count;
};

struct incidents {
	nanos_t slower_than;
	struct table usual;  /* by name; further names share that of 1 */
	struct table habits; /* the same by statement; further statements have none */
	VECTOR(struct incident) all;
};

struct incidents *incidents_new(nanos_t slower_than)
{
	struct incidents *incidents = g_new0(struct incidents, 1);

	incidents->slower_than = slower_than;
	return incidents;
}

void incidents_set_threshold(struct incidents *incidents, nanos_t slower_than)
{
	incidents->slower_than = slower_than;
}

void incidents_free(struct incidents *incidents)
{
	array_each(struct incident, incident, &incidents->all)
		incident_clear(incident);
	g_free(incidents->all.data);
	table_clear(&incidents->usual, g_free);
	table_clear(&incidents->habits, g_free);
	g_free(incidents);
}

static struct usual *usual_of(const struct incidents *incidents, uint64_t kind)
{
	return table_get(&incidents->usual, kind)
		       ?: incidents->usual.size >= MAX_KINDS ? table_get(&incidents->usual, 1)
							     : NULL;
}

static nanos_t median(const struct usual *usual)
{
	int band = 0;

	for (uint32_t seen = 0;
	     usual && band < N_BANDS - 1 && 2 * (seen += usual->bands[band]) < usual->count;)
		band++;
	return band_start(band);
}

/* What no daemon does by habit, however often it has been seen. */
static bool is_never_usual(const struct cause *cause)
{
	enum reason reason = cause->beneath.reason;

	if (reason == REASON_DEVICE && cause->beneath.service_time < NEVER_USUAL_SERVICE)
		reason = REASON_NONE;
	return !cause->from_spans &&
	       (cause->duration >= ALWAYS_SLOW ||
		(cause->duration >= LEAST_ALONE &&
		 (cause->activity == ACTIVITY_STOPPED || cause->held == HELD_LOCK ||
		  (reason && reason != REASON_JOURNAL))) ||
		reason == REASON_IO_LIMIT || reason == REASON_NEIGHBOUR || reason == REASON_DEVICE);
}

static void learn(struct usual *usual, nanos_t duration)
{
	usual->bands[band_of(duration)]++;
	if (++usual->count < MOST_SAMPLES)
		return;
	usual->count = 0;
	for (int band = 0; band < N_BANDS; band++)
		usual->count += usual->bands[band] /= 2;
}

/* A statement that has always computed for about this long is heavy, and not held up. */
static bool is_habit(const struct incidents *incidents, uint64_t statement,
		     const struct cause *cause)
{
	const struct usual *habit = statement ? table_get(&incidents->habits, statement) : NULL;

	return habit && habit->count >= LEAST_SAMPLES && !is_never_usual(cause) &&
	       (cause->activity == ACTIVITY_CPU || cause->activity == ACTIVITY_RUNQUEUE) &&
	       cause->duration < FAR_ABOVE / 2 * median(habit);
}

static void learn_habit(struct incidents *incidents, uint64_t statement, const struct cause *cause,
			bool is_slow)
{
	struct usual *habit = table_get(&incidents->habits, statement);

	if (!habit && incidents->habits.size < MAX_STATEMENTS)
		table_set(&incidents->habits, statement, habit = g_new0(struct usual, 1));
	if (habit &&
	    (!is_slow || (habit->count < LEAST_SAMPLES && cause->activity == ACTIVITY_CPU)))
		learn(habit, cause->duration);
}

bool incidents_judge(struct incidents *incidents, struct likeness kind, const struct cause *cause)
{
	struct usual *usual = usual_of(incidents, kind.name);

	if (!usual)
		table_set(&incidents->usual, incidents->usual.size >= MAX_KINDS ? 1 : kind.name,
			  usual = g_new0(struct usual, 1));

	bool is_known = usual->count >= LEAST_SAMPLES;
	bool is_slow = incidents->slower_than
			       ? cause->duration >= incidents->slower_than
			       : cause->duration >= LEAST_SLOW &&
					 (!is_known || is_never_usual(cause) ||
					  cause->duration >= FAR_ABOVE * median(usual)) &&
					 !is_habit(incidents, kind.statement, cause);

	if (kind.statement)
		learn_habit(incidents, kind.statement, cause, is_slow);
	if (!is_slow || !is_known)
		learn(usual, cause->duration);
	return is_slow;
}

static bool is_notable(const struct incidents *incidents, const struct incident *incident)
{
	const struct cause *cause = &incident->worst->cause;
	bool is_run = incident->requests >= LEAST_RUN &&
		      incident->end - incident->start >= LEAST_RUN_TIME &&
		      cause->activity != ACTIVITY_RUNQUEUE;

	/* The first requests were taken for slow before anything was known to be usual. */
	return incidents->slower_than ||
	       ((cause->duration >= LEAST_ALONE || is_run) &&
		!is_habit(incidents, incident->kind.statement, cause) &&
		(is_never_usual(cause) ||
		 cause->duration >= FAR_ABOVE * median(usual_of(incidents, incident->kind.name))));
}

static uint32_t count_alike(const struct incidents *incidents, const struct incident *incident)
{
	uint32_t count = 0;

	array_each(const struct incident, other, &incidents->all)
		count += other->recurrence == incident->recurrence;
	return count;
}

/* Those that would not be shown go first. The latest may still grow, and stay. */
static void make_room(struct incidents *incidents)
{
	struct incident *all = incidents->all.data, *loser = NULL;
	uint32_t most = 0;

	for (struct incident *each = all; each < all + MAX_INCIDENTS * 7 / 8 && most != UINT32_MAX;
	     each++) {
		uint32_t count =
			is_notable(incidents, each) ? count_alike(incidents, each) : UINT32_MAX;

		if (!loser || count > most ||
		    (count == most && each->worst_time < loser->worst_time)) {
			most = count;
			loser = each;
		}
	}
	array_each(struct incident, heir, &incidents->all) {
		if (most != UINT32_MAX && heir != loser && heir->recurrence == loser->recurrence) {
			heir->forgotten += 1 + loser->forgotten;
			break;
		}
	}
	incident_clear(loser);
	memmove(loser, loser + 1, (all + --incidents->all.len - loser) * sizeof(*all));
}

struct incident *incidents_add(struct incidents *incidents, struct likeness kind, nanos_t start,
			       const struct cause *cause)
{
	struct incident own = incident_of_request(start, cause), *found = NULL;

	for (uint32_t i = incidents->all.len; i-- && !found;)
		if (incident_goes_on_in(&incidents->all.data[i], &own))
			found = &incidents->all.data[i];
	if (found && own.worst_time <= found->worst_time) {
		incident_extend(found, &own);
		return NULL;
	}
	if (found) {
		incident_extend(found, &own);
	} else {
		if (incidents->all.len == MAX_INCIDENTS)
			make_room(incidents);
		*(found = vector_push(&incidents->all)) = own;
	}
	found->kind = kind;
	found->worst_time = own.worst_time;
	return found;
}

/* With no other branch to stop it, a gain should bring the request back to what is usual. */
static bool is_credible(nanos_t gain, nanos_t excess)
{
	return ABS(gain - excess) <= excess / 5;
}

void incidents_set_worst(struct incidents *incidents, struct incident *incident, struct trace *head,
			 nanos_t gain, bool has_rival)
{
	const struct usual *usual = usual_of(incidents, incident->kind.name);

	incident_set_worst(incident, head);
	incident->gain = has_rival || (usual && usual->count >= LEAST_SAMPLES &&
				       is_credible(gain, incident->worst_time - median(usual)))
				 ? gain
				 : 0;
}

static struct incident *led_by(struct incidents *incidents, const struct trace *trace)
{
	array_each(struct incident, incident, &incidents->all)
		if (!memcmp(incident->worst->id, trace->id, sizeof(trace->id)))
			return incident;
	return NULL;
}

void incidents_complete(struct incidents *incidents, struct trace *trace)
{
	struct incident *incident = led_by(incidents, trace);
	size_t bytes = 0;
	unsigned n_worse = 0;

	if (!incident)
		return;
	array_each(const struct incident, other, &incidents->all) {
		bytes += other->worst->steps->len ? trace_bytes(other->worst) : 0;
		n_worse += other->recurrence == incident->recurrence &&
			   other->worst_time > incident->worst_time;
	}
	if (bytes < MAX_TRACE_BYTES && n_worse < WHOLE_TRACES_PER_CAUSE) {
		trace_unref(incident->worst);
		incident->worst = trace_ref(trace);
	}
}

void incidents_note_kept(struct incidents *incidents, const struct trace *trace)
{
	struct incident *incident = led_by(incidents, trace);

	if (incident)
		incident->is_kept = true;
}

void incidents_report(const struct incidents *incidents, const GPtrArray *open,
		      struct overview *overview)
{
	array_each(const struct incident, incident, &incidents->all)
		if (is_notable(incidents, incident))
			incident_list_add(overview, incident);
	for (guint i = 0; open && i < open->len; i++) {
		struct trace *head = open->pdata[i];
		struct incident own = incident_of_request(trace_span(head, 0)->start, &head->cause);

		incident_set_worst(&own, head);
		incident_list_add(overview, &own);
		incident_clear(&own);
	}
	incident_list_finish(overview);
}

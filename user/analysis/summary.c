#include "analysis/summary.h"

#include "analysis/histogram.h"
#include "analysis/verdict.h"

#define MAX_WORST 5

struct tally {
	struct place place; /* holds references to its names */
	char *object;       /* that of its longest segment */
	nanos_t longest;
	nanos_t time[N_BANDS]; /* by the request's duration */
};

struct summary {
	struct histogram latencies;
	GHashTable *by_place;
	GPtrArray *tallies, *worst;
	uint64_t incomplete, unfinished;
	const char *first_process;
	bool many_processes;
};

static guint place_hash(const void *key)
{
	const struct place *place = key;

	return hash_mix((uintptr_t)place->thread * 3 + (uintptr_t)place->function,
			(uintptr_t)place->process * 5 + (uintptr_t)place->outer + place->activity);
}

static gboolean place_equal(const void *a, const void *b)
{
	const struct place *x = a, *y = b;

	return x->activity == y->activity && x->process == y->process && x->thread == y->thread &&
	       x->outer == y->outer && x->function == y->function && x->syscall == y->syscall;
}

static void place_unref(const struct place *place)
{
	name_unref(place->process);
	name_unref(place->thread);
	name_unref(place->outer);
	name_unref(place->function);
}

static void tally_free(struct tally *tally)
{
	place_unref(&tally->place);
	g_free(tally->object);
	g_free(tally);
}

struct summary *summary_new(void)
{
	struct summary *summary = g_new0(struct summary, 1);

	summary->by_place = g_hash_table_new(place_hash, place_equal);
	summary->tallies = g_ptr_array_new_with_free_func((GDestroyNotify)tally_free);
	summary->worst = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);
	return summary;
}

void summary_free(struct summary *summary)
{
	g_hash_table_unref(summary->by_place);
	g_ptr_array_unref(summary->tallies);
	g_ptr_array_unref(summary->worst);
	g_free(summary);
}

static struct tally *tally_for(struct summary *summary, const struct place *place)
{
	struct tally *tally = g_hash_table_lookup(summary->by_place, place);

	if (tally)
		return tally;
	if (summary->tallies->len >= MAX_CAUSES && place->thread)
		return tally_for(summary, &(struct place){ .activity = place->activity });
	tally = g_new0(struct tally, 1);
	tally->place = (struct place){ name_ref(place->process), name_ref(place->thread),
				       name_ref(place->outer),   name_ref(place->function),
				       place->syscall,           place->activity };
	summary->first_process = summary->first_process ?: place->process;
	summary->many_processes |= place->process && place->process != summary->first_process;
	g_ptr_array_add(summary->tallies, tally);
	g_hash_table_insert(summary->by_place, &tally->place, tally);
	return tally;
}

/* Returns whether this is the tally's longest so far, whose object it wants. */
static bool tally_add(struct tally *tally, int band, nanos_t length)
{
	tally->time[band] += length;
	if (length <= tally->longest || !tally->place.thread)
		return false;
	tally->longest = length;
	g_clear_pointer(&tally->object, g_free);
	return true;
}

void summary_add_path(struct summary *summary, const struct path *path)
{
	int band = histogram_add(&summary->latencies, request_duration(path->top));

	summary->incomplete += path->incomplete;
	summary->unfinished += path->top->unfinished;
	array_each(struct segment, segment, path->segments) {
		struct place place = segment_place(segment);

		/* A whole process stops at once, wherever its threads happen to be. */
		if (place.activity == ACTIVITY_STOPPED)
			place = (struct place){ place.process, place.process,
						.activity = place.activity };
		struct tally *tally = tally_for(summary, &place);

		if (tally_add(tally, band, segment->end - segment->start))
			tally->object = segment_object(segment);
	}
}

void summary_add_trace(struct summary *summary, const struct trace *trace)
{
	int band = histogram_add(&summary->latencies, MAX(0, trace_duration(trace)));
	const struct attr *complete = attr_find(trace_span(trace, 0)->attrs, "waitspan.complete");
	const struct attr *unfinished =
		attr_find(trace_span(trace, 0)->attrs, "waitspan.unfinished");

	summary->incomplete += complete && complete->type == ATTR_BOOL && !complete->flag;
	summary->unfinished += unfinished && unfinished->type == ATTR_BOOL && unfinished->flag;
	array_each(struct step, step, trace->steps) {
		const struct span *span = trace_span(trace, step->span);
		const struct lane *lane =
			step->lane == NO_INDEX ? NULL : trace_lane(trace, step->lane);
		const char *process =
			trace_resource(trace, lane ? lane->resource : span->resource)->label;
		struct place place = { name_intern(process),
				       name_intern(lane ? lane->name : process),
				       .function = name_intern(step->function ?: span->name),
				       .activity = step->activity };
		struct tally *tally = tally_for(summary, &place);

		if (tally_add(tally, band, step->end - step->start))
			tally->object = g_strdup(step->object);
		place_unref(&place);
	}
}

bool summary_wants_worst(const struct summary *summary, nanos_t duration)
{
	/* A trace's times are rounded, which can make it a microsecond longer. */
	return summary->worst->len < MAX_WORST ||
	       duration + MICROSECOND > trace_duration(summary->worst->pdata[MAX_WORST - 1]);
}

void summary_offer_worst(struct summary *summary, struct trace *trace)
{
	uint32_t rank = summary->worst->len;

	while (rank && trace_duration(summary->worst->pdata[rank - 1]) < trace_duration(trace))
		rank--;
	if (rank >= MAX_WORST)
		return;
	g_ptr_array_insert(summary->worst, rank, trace_ref(trace));
	g_ptr_array_set_size(summary->worst, MIN(summary->worst->len, MAX_WORST));
}

static double weighted(const struct tally *tally, const double weights[N_BANDS])
{
	double sum = 0;

	for (int band = 0; band < N_BANDS; band++)
		sum += tally->time[band] * weights[band];
	return sum;
}

static struct cause describe(const struct summary *summary, const struct tally *tally,
			     struct overview *overview)
{
	struct place place = tally->place;

	place.thread = place.thread ?: "(other)";
	g_autofree char *where = place_text(&place, tally->object);
	bool with_process =
		summary->many_processes && place.process && place.process != place.thread;
	g_autofree char *whole = with_process ? g_strconcat(place.process, " ", where, NULL) : NULL;

	return (struct cause){
		.activity = place.activity,
		.process = overview_text(overview, place.process ?: place.thread),
		.thread = overview_text(overview, place.thread),
		.function = overview_text(overview, place.function),
		.object = overview_text(overview, tally->object),
		.place = overview_text(overview, whole ?: where),
	};
}

static int by_slowest(const void *a, const void *b)
{
	const struct cause *x = a, *y = b;

	if (x->slowest != y->slowest)
		return x->slowest > y->slowest ? -1 : 1;
	return (x->overall < y->overall) - (x->overall > y->overall);
}

static void report_causes(const struct summary *summary, struct overview *overview)
{
	double typical[N_BANDS], slowest[N_BANDS], overall[N_BANDS];
	struct cause sums = { 0 };

	band_weights(&summary->latencies, 0.25, 0.75, typical);
	band_weights(&summary->latencies, 0.99, 1, slowest);
	band_weights(&summary->latencies, 0, 1, overall);
	for (uint32_t i = 0; i < summary->tallies->len; i++) {
		const struct tally *tally = summary->tallies->pdata[i];
		struct cause cause = describe(summary, tally, overview);

		sums.typical += cause.typical = weighted(tally, typical);
		sums.slowest += cause.slowest = weighted(tally, slowest);
		sums.overall += cause.overall = weighted(tally, overall);
		g_array_append_val(overview->causes, cause);
	}
	array_each(struct cause, cause, overview->causes) {
		cause->typical /= sums.typical ?: 1;
		cause->slowest /= sums.slowest ?: 1;
		cause->overall /= sums.overall ?: 1;
	}
	g_array_sort(overview->causes, by_slowest);
}

void summary_report(const struct summary *summary, struct overview *overview)
{
	const struct histogram *latencies = &summary->latencies;

	overview->counters.requests = latencies->count;
	overview->counters.incomplete = summary->incomplete;
	overview->counters.unfinished = summary->unfinished;
	overview->p50 = histogram_quantile(latencies, 0.5);
	overview->p90 = histogram_quantile(latencies, 0.9);
	overview->p99 = histogram_quantile(latencies, 0.99);
	overview->max = latencies->max;
	for (int band = 0; band < N_BANDS; band++) {
		struct latency_bucket bucket = { band_start(band), band_start(band + 1),
						 band_count(latencies, band) };

		if (bucket.requests)
			g_array_append_val(overview->latencies, bucket);
	}
	report_causes(summary, overview);
	for (uint32_t i = 0; i < summary->worst->len; i++)
		g_ptr_array_add(overview->worst, trace_ref(summary->worst->pdata[i]));
}

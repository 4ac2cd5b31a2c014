#include "summary/summary.h"

#include "cause/from_path.h"
#include "summary/runs.h"
#include "summary/tallies.h"

struct summary {
	struct histogram latencies;
	struct tallies tallies;
	struct runs runs;
	GPtrArray *worst;
	uint64_t incomplete, unfinished;
	int64_t by_cause[N_ACTIVITIES];
};

struct summary *summary_new(void)
{
	struct summary *summary = g_new0(struct summary, 1);

	summary->worst = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);
	return summary;
}

void summary_free(struct summary *summary)
{
	tallies_clear(&summary->tallies);
	runs_clear(&summary->runs);
	g_ptr_array_unref(summary->worst);
	g_free(summary);
}

static struct tally *tally_of(struct summary *summary, const struct interval *segment)
{
	struct place place = segment_place(segment);

	/* A whole process stops at once, wherever its threads happen to be. */
	if (place.activity == ACTIVITY_STOPPED && !reason_is_freeze(segment->reason))
		place = (struct place){ place.process, place.process, .activity = place.activity };
	return tallies_find(&summary->tallies, &place);
}

/* Returns the band of its duration. */
static int count_request(struct summary *summary, const struct cause *cause)
{
	summary->incomplete += cause->incomplete;
	summary->unfinished += cause->unfinished;
	summary->by_cause[cause->activity]++;
	return histogram_add(&summary->latencies, MAX(0, cause->duration));
}

void summary_add_path(struct summary *summary, const struct cause *cause, const struct path *path)
{
	int band = count_request(summary, cause);

	array_each(struct interval, segment, &path->segments) {
		if (segment->run_length) {
			runs_add(&summary->runs, segment, band);
			continue;
		}
		struct tally *tally = tally_of(summary, segment);
		nanos_t length = segment->end - segment->start;

		tally->time[band] += length;
		if (segment->wait && tally_vote(tally, segment_object_id(segment), length))
			tally->object = segment_object(segment);
	}
}

static void add_context(const struct timeline *timeline, uint32_t index,
			const struct coverage *coverage, void *data)
{
	struct interval_reader reader = intervals_open_context(timeline, index);

	for (struct interval segment; intervals_previous(&reader, &segment);) {
		struct tally *tally = tally_of(data, &segment);

		for (const uint16_t *band = coverage->bands;
		     band < coverage->bands + coverage->n_bands; band++)
			tally->time[*band] +=
				(segment.end - segment.start) * coverage->counts[*band];
	}
}

void summary_settle(struct summary *summary)
{
	runs_drain(&summary->runs, add_context, summary);
}

void summary_add_trace(struct summary *summary, const struct trace *trace)
{
	int band = count_request(summary, &trace->cause);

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
		struct tally *tally = tallies_find(&summary->tallies, &place);

		tally->time[band] += step->end - step->start;
		if (tally_vote(tally, step->object ? hash_text(0, step->object) : 0,
			       step->end - step->start))
			tally->object = g_strdup(step->object);
		tally_place_unref(&place);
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

void summary_report(const struct summary *summary, struct overview *overview)
{
	const struct histogram *latencies = &summary->latencies;

	overview->counters.requests = latencies->count;
	overview->counters.incomplete = summary->incomplete;
	overview->counters.unfinished = summary->unfinished;
	memcpy(overview->by_cause, summary->by_cause, sizeof(summary->by_cause));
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
	tallies_report(&summary->tallies, latencies, overview);
	for (uint32_t i = 0; i < summary->worst->len; i++)
		g_ptr_array_add(overview->worst, trace_ref(summary->worst->pdata[i]));
}

#include "summary/tallies.h"

#include "base/compare.h"
#include "cause/wording.h"
#include "model/definitions.h"

/* Names are interned. Two places share a key about once in 2^60 pairs. */
static uint64_t place_key(const struct place *place)
{
	return (uintptr_t)place->process * 0xd6e8feb86659fd93ULL +
	       (uintptr_t)place->thread * 0xa0761d6478bd642fULL +
	       (uintptr_t)place->outer * 0xe7037ed1a0b428dbULL +
	       (uintptr_t)place->function * 0x8ebc6af09c88c6e3ULL +
	       (uintptr_t)place->syscall * 0x589965cc75374cc3ULL + place->activity;
}

void tally_place_unref(const struct place *place)
{
	name_unref(place->process);
	name_unref(place->thread);
	name_unref(place->outer);
	name_unref(place->function);
}

static void free_tally(void *data)
{
	struct tally *tally = data;

	tally_place_unref(&tally->place);
	g_free(tally->object);
	g_free(tally);
}

void tallies_clear(struct tallies *tallies)
{
	table_clear(&tallies->by_place, free_tally);
	g_free(tallies->all.data);
}

static struct tally *add_tally(struct tallies *tallies, const struct place *place)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->place = (struct place){ name_ref(place->process), name_ref(place->thread),
				       name_ref(place->outer),   name_ref(place->function),
				       place->syscall,           place->activity };
	*vector_push(&tallies->all) = tally;
	table_set(&tallies->by_place, place_key(place), tally);
	return tally;
}

struct tally *tallies_find(struct tallies *tallies, const struct place *place)
{
	struct tally *tally = table_get(&tallies->by_place, place_key(place));

	if (tally)
		return tally;
	if (tallies->all.len >= MAX_CAUSES && place->thread)
		return tallies_find(tallies, &(struct place){ .activity = place->activity });
	return add_tally(tallies, place);
}

/*
 * Boyer and Moore's vote, which an object with over half of the weight is sure to win. The weight
 * is the square of the length, since the table is there to explain the slow requests.
 */
bool tally_vote(struct tally *tally, uint64_t object_id, nanos_t length)
{
	double weight = (double)length * length;

	tally->votes += weight;
	tally->lead += object_id == tally->object_id ? weight : -weight;
	if (tally->lead >= 0 || !tally->place.thread)
		return false;
	tally->lead = -tally->lead;
	tally->object_id = object_id;
	g_clear_pointer(&tally->object, g_free);
	return true;
}

static double weighted(const struct tally *tally, const double weights[N_BANDS])
{
	double sum = 0;

	for (int band = 0; band < N_BANDS; band++)
		sum += tally->time[band] * weights[band];
	return sum;
}

static struct place_share describe(const struct tally *tally, bool many_processes,
				   struct overview *overview)
{
	struct place place = tally->place;

	place.thread = place.thread ?: "(other)";
	/* With three quarters of the votes, an object leads by half of them. */
	g_autofree char *objects = tally->object && tally->lead < tally->votes / 2
					   ? g_strconcat(tally->object, " and others", NULL)
					   : NULL;
	g_autofree char *where = place_text(&place, objects ?: tally->object);
	bool with_process = many_processes && place.process && place.process != place.thread;
	g_autofree char *whole = with_process ? g_strconcat(place.process, " ", where, NULL) : NULL;

	return (struct place_share){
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
	const struct place_share *x = a, *y = b;

	return ORDER(y->slowest, x->slowest) ?: ORDER(y->overall, x->overall);
}

static bool has_many_processes(const struct tallies *tallies)
{
	const char *first = NULL;

	for (uint32_t i = 0; i < tallies->all.len; i++) {
		const char *process = tallies->all.data[i]->place.process;

		if (first && process && process != first)
			return true;
		first = first ?: process;
	}
	return false;
}

void tallies_report(const struct tallies *tallies, const struct histogram *latencies,
		    struct overview *overview)
{
	double typical[N_BANDS], slowest[N_BANDS], overall[N_BANDS];
	struct place_share sums = { 0 };
	bool many_processes = has_many_processes(tallies);

	band_weights(latencies, 0.25, 0.75, typical);
	/* In an incident the upper quartile is among the stuck, whose time would be nearly all. */
	for (int band = band_of(2 * histogram_quantile(latencies, 0.5)) + 1; band < N_BANDS; band++)
		typical[band] = 0;
	band_weights(latencies, 0.99, 1, slowest);
	band_weights(latencies, 0, 1, overall);
	for (uint32_t i = 0; i < tallies->all.len; i++) {
		const struct tally *tally = tallies->all.data[i];
		struct place_share cause = describe(tally, many_processes, overview);

		sums.typical += cause.typical = weighted(tally, typical);
		sums.slowest += cause.slowest = weighted(tally, slowest);
		sums.overall += cause.overall = weighted(tally, overall);
		g_array_append_val(overview->causes, cause);
	}
	array_each(struct place_share, cause, overview->causes) {
		cause->typical /= sums.typical ?: 1;
		cause->slowest /= sums.slowest ?: 1;
		cause->overall /= sums.overall ?: 1;
	}
	g_array_sort(overview->causes, by_slowest);
}

/* The time that critical paths spent in each place, by the band of their request's duration. */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "summary/histogram.h"
#include "summary/overview.h"

#define MAX_CAUSES 2048 /* further places are counted under "(other)" */

struct tally {
	struct place place; /* holds references to its names */
	/* One place may wait on many objects. This one leads a vote in which long waits weigh most.
	 */
	char *object;
	uint64_t object_id;
	double lead, votes;
	nanos_t time[N_BANDS];
};

/* All zero is an empty set. */
struct tallies {
	struct table by_place;
	VECTOR(struct tally *) all;
};

/* For a place that holds references to its interned names. */
void tally_place_unref(const struct place *place);

void tallies_clear(struct tallies *tallies);
struct tally *tallies_find(struct tallies *tallies, const struct place *place);

/* Returns true if the object has just taken the lead. The caller then sets `object`. */
bool tally_vote(struct tally *tally, uint64_t object_id, nanos_t length);

/* Fills in the overview's causes. */
void tallies_report(const struct tallies *tallies, const struct histogram *latencies,
		    struct overview *overview);

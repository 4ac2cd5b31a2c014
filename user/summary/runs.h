/*
 * Adds up the runs of many paths, which overlap wherever requests queue for one thread. Each
 * context is visited once, however many requests waited through it.
 */
#pragma once

#include "model/intervals.h"
#include "summary/histogram.h"

/* How many runs of each band hold a context. */
struct coverage {
	uint32_t n_bands;
	uint16_t bands[N_BANDS]; /* those whose count is not 0 */
	uint32_t counts[N_BANDS];
};

typedef void covered_fn(const struct timeline *timeline, uint32_t context,
			const struct coverage *coverage, void *data);

/* All zero is an empty set. */
struct runs {
	struct table threads;
};

void runs_add(struct runs *runs, const struct interval *run, int band);

/* Visits every context that a run holds, and empties the set. Do it before history changes. */
void runs_drain(struct runs *runs, covered_fn *visit, void *data);
void runs_clear(struct runs *runs);

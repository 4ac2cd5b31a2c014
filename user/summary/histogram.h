/* Counts durations in bins whose width is under 1% of their value. */
#pragma once

#include "base/base.h"

#define BIN_BITS 7
#define N_BINS (44 << BIN_BITS) /* up to 13 days */
/* Bands are runs of bins, eight to an octave. */
#define BINS_PER_BAND 16
#define N_BANDS (N_BINS / BINS_PER_BAND)

struct histogram {
	uint64_t bins[N_BINS];
	uint64_t count;
	nanos_t max;
};

/* Returns the duration's band. */
int histogram_add(struct histogram *histogram, nanos_t duration);
/* The duration that this part, 0 to 1, of them did not exceed. */
nanos_t histogram_quantile(const struct histogram *histogram, double part);

int band_of(nanos_t duration);
nanos_t band_start(int band);
uint64_t band_count(const struct histogram *histogram, int band);
/* For each band, the part of its durations that rank between two quantiles. */
void band_weights(const struct histogram *histogram, double from, double to,
		  double weights[N_BANDS]);

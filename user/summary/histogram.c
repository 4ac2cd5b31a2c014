#include "summary/histogram.h"

#include <math.h>

static nanos_t bin_start(int bin)
{
	int octave = bin >> BIN_BITS;

	return octave ? (nanos_t)(bin - ((octave - 1) << BIN_BITS)) << (octave - 1) : bin;
}

static int bin_of(nanos_t duration)
{
	int shift = MAX(0, (int)g_bit_storage(duration) - BIN_BITS - 1);

	return MIN(N_BINS - 1, (shift << BIN_BITS) + (duration >> shift));
}

int band_of(nanos_t duration)
{
	return bin_of(MAX(duration, 0)) / BINS_PER_BAND;
}

int histogram_add(struct histogram *histogram, nanos_t duration)
{
	int bin = bin_of(duration);

	histogram->bins[bin]++;
	histogram->count++;
	histogram->max = MAX(histogram->max, duration);
	return bin / BINS_PER_BAND;
}

nanos_t histogram_quantile(const struct histogram *histogram, double part)
{
	uint64_t rank = MAX(1, ceil(part * histogram->count)), seen = 0;

	for (int bin = 0; bin < N_BINS && rank < histogram->count; bin++) {
		seen += histogram->bins[bin];
		if (seen >= rank)
			return MIN(histogram->max, (bin_start(bin) + bin_start(bin + 1)) / 2);
	}
	return histogram->max;
}

nanos_t band_start(int band)
{
	return bin_start(band * BINS_PER_BAND);
}

uint64_t band_count(const struct histogram *histogram, int band)
{
	uint64_t count = 0;

	for (int i = 0; i < BINS_PER_BAND; i++)
		count += histogram->bins[band * BINS_PER_BAND + i];
	return count;
}

void band_weights(const struct histogram *histogram, double from, double to,
		  double weights[N_BANDS])
{
	double seen = 0;

	for (int band = 0; band < N_BANDS; band++) {
		double count = band_count(histogram, band);
		double inside = MIN(seen + count, to * histogram->count) -
				MAX(seen, from * histogram->count);

		weights[band] = inside > 0 ? inside / count : 0;
		seen += count;
	}
}

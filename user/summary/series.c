#include "summary/series.h"

#define SHORTEST_SLICE (10 * MILLISECOND)

void series_clear(struct series *series)
{
	g_free(series->slices);
}

static void merge(struct time_slice *into, const struct time_slice *slice)
{
	if (slice->max >= into->max && slice->requests) {
		into->max = slice->max;
		into->activity = slice->activity;
	}
	into->requests += slice->requests;
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		into->totals[activity] += slice->totals[activity];
	for (int i = 0; i < N_OCTAVES; i++)
		into->octaves[i] += slice->octaves[i];
}

/* Moves or widens the slices until one of them holds `time`. */
static void cover(struct series *series, nanos_t time)
{
	nanos_t from = MIN(time, series->first * series->length), length = series->length;
	nanos_t to = MAX(time, (series->first + series->count - 1) * series->length);
	g_autofree struct time_slice *old = series->slices;

	while (to / length - from / length >= MAX_SLICES)
		length *= 2;
	series->slices = g_new0(struct time_slice, MAX_SLICES);
	for (uint32_t i = 0; i < series->count; i++)
		merge(&series->slices[(series->first + i) * series->length / length -
				      from / length],
		      &old[i]);
	*series = (struct series){ length, from / length, to / length - from / length + 1,
				   series->slices };
}

void series_add(struct series *series, nanos_t start, const struct cause *cause)
{
	nanos_t duration = MAX(cause->duration, 0);

	start = MAX(start, 0);
	if (!series->slices)
		*series = (struct series){ SHORTEST_SLICE, start / SHORTEST_SLICE, 1,
					   g_new0(struct time_slice, MAX_SLICES) };
	if ((uint64_t)(start / series->length - series->first) >= MAX_SLICES)
		cover(series, start);

	uint32_t index = start / series->length - series->first;
	struct time_slice *slice = &series->slices[index];

	g_assert(series->slices && index < MAX_SLICES);
	series->count = MAX(series->count, index + 1);
	if (duration >= slice->max) {
		slice->max = duration;
		slice->activity = cause->activity;
	}
	slice->requests++;
	slice->octaves[MIN(g_bit_storage(duration), N_OCTAVES) - 1]++;
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		slice->totals[activity] += cause->totals[activity];
}

void series_report(const struct series *series, struct overview *overview)
{
	overview->slice_length = series->length;
	overview->first_slice = series->first * series->length;
	g_array_append_vals(overview->slices, series->slices, series->count);
}

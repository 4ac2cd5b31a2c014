#include "summary/breakdown.h"

#include <math.h>

#include "base/compare.h"
#include "base/each.h"
#include "summary/histogram.h"

struct value_sums {
	struct value_row row;
	uint32_t bands[N_BANDS];
	char value[];
};

GHashTable *breakdown_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static struct value_sums *sums_of(GHashTable *breakdown, const char *value)
{
	if (g_hash_table_size(breakdown) >= MAX_VALUES && !g_hash_table_contains(breakdown, value))
		value = "(others)";

	struct value_sums *sums = g_hash_table_lookup(breakdown, value);

	if (!sums) {
		size_t size = strlen(value) + 1;

		sums = g_malloc0(sizeof(*sums) + size);
		g_hash_table_insert(breakdown, memcpy(sums->value, value, size), sums);
	}
	return sums;
}

void breakdown_add(GHashTable *breakdown, const char *value, const struct cause *cause,
		   bool is_slow)
{
	struct value_sums *sums = sums_of(breakdown, value ?: "(none)");

	sums->bands[band_of(cause->duration)]++;
	sums->row.requests++;
	sums->row.slow += is_slow;
	sums->row.max = MAX(sums->row.max, cause->duration);
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		sums->row.totals[activity] += cause->totals[activity];
}

static nanos_t quantile(const struct value_sums *sums, double part)
{
	uint64_t rank = ceil(part * sums->row.requests), seen = 0;

	for (int band = 0; band < N_BANDS && rank < sums->row.requests; band++)
		if ((seen += sums->bands[band]) >= rank)
			return MIN(sums->row.max, (band_start(band) + band_start(band + 1)) / 2);
	return sums->row.max;
}

static int slowest_first(const void *a, const void *b)
{
	const struct value_row *x = a, *y = b;

	return ORDER(!!y->slow, !!x->slow) ?: ORDER(y->p99, x->p99) ?: strcmp(x->value, y->value);
}

void breakdown_report(GHashTable *breakdown, struct overview *overview)
{
	hash_each(const struct value_sums, sums, breakdown) {
		struct value_row row = sums->row;

		row.value = overview_text(overview, sums->value);
		row.p50 = quantile(sums, 0.5);
		row.p99 = quantile(sums, 0.99);
		g_array_append_val(overview->values, row);
	}
	g_array_sort(overview->values, slowest_first);
}

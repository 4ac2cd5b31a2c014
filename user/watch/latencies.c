#include "watch/latencies.h"

#include "base/text.h"

const nanos_t latency_bounds[N_LATENCY_BOUNDS] = {
	100 * MICROSECOND,
	250 * MICROSECOND,
	500 * MICROSECOND,
	MILLISECOND,
	2500 * MICROSECOND,
	5 * MILLISECOND,
	10 * MILLISECOND,
	25 * MILLISECOND,
	50 * MILLISECOND,
	100 * MILLISECOND,
	250 * MILLISECOND,
	500 * MILLISECOND,
	SECOND,
	2500 * MILLISECOND,
	10 * SECOND,
	30 * SECOND,
};

static void set_label(char label[MAX_LABEL_BYTES], const char *name)
{
	g_autofree char *printable = text_printable(name);
	const char *end;

	g_utf8_validate(printable, MIN(strlen(printable), MAX_LABEL_BYTES - 1), &end);
	g_strlcpy(label, printable, end - printable + 1);
}

struct latency_series *latencies_find(struct latencies *latencies, const char *process,
				      const char *request)
{
	struct latency_series wanted = { 0 };
	bool is_full = latencies->n_series >= MAX_LATENCY_SERIES - 1;

	set_label(wanted.process, process);
	set_label(wanted.request, request);
	for (unsigned i = 0; i < latencies->n_series; i++)
		if (g_str_equal(latencies->series[i].process, wanted.process) &&
		    g_str_equal(latencies->series[i].request, wanted.request))
			return &latencies->series[i];
	if (latencies->n_series < MAX_LATENCY_SERIES)
		latencies->series[latencies->n_series++] =
			is_full ? (struct latency_series){ "(other)", .request = "(other)" }
				: wanted;
	return &latencies->series[latencies->n_series - 1];
}

void latency_series_add(struct latency_series *series, nanos_t duration)
{
	unsigned bucket = 0;

	while (bucket < N_LATENCY_BOUNDS && duration > latency_bounds[bucket])
		bucket++;
	series->counts[bucket]++;
	series->total += duration;
}

#include "exporter/metrics/text.h"

static void add_header(GString *text, const char *name, const char *type, const char *help)
{
	g_string_append_printf(text, "# HELP waitspan_%s %s\n# TYPE waitspan_%s %s\n", name, help,
			       name, type);
}

/* `labels` may be "". */
static void add_value(GString *text, const char *name, const char *labels, double value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	g_string_append_printf(text, "waitspan_%s%s%s%s %s\n", name, *labels ? "{" : "", labels,
			       *labels ? "}" : "",
			       g_ascii_formatd(number, sizeof(number), "%.15g", value));
}

static double seconds(nanos_t time)
{
	return (double)time / SECOND;
}

/* The value is printable already, so it has no line break. */
static char *quoted(const char *value)
{
	GString *text = g_string_new(value);

	g_string_replace(text, "\\", "\\\\", 0);
	g_string_replace(text, "\"", "\\\"", 0);
	return g_string_free(text, false);
}

static void add_series(GString *text, const struct latency_series *series)
{
	g_autofree char *process = quoted(series->process), *request = quoted(series->request);
	g_autofree char *labels =
		g_strdup_printf("process=\"%s\",request=\"%s\"", process, request);
	uint64_t count = 0;

	for (unsigned i = 0; i <= N_LATENCY_BOUNDS; i++) {
		char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";

		if (i < N_LATENCY_BOUNDS)
			g_ascii_formatd(bound, sizeof(bound), "%g", seconds(latency_bounds[i]));

		g_autofree char *bounded = g_strdup_printf("%s,le=\"%s\"", labels, bound);

		add_value(text, "request_duration_seconds_bucket", bounded,
			  count += series->counts[i]);
	}
	add_value(text, "request_duration_seconds_sum", labels, seconds(series->total));
	add_value(text, "request_duration_seconds_count", labels, count);
}

static void add_by_cause(GString *text, const char *name, enum activity activity,
			 enum reason reason, uint64_t value)
{
	g_autofree char *labels =
		g_strdup_printf("cause=\"%s\",reason=\"%s\"", activity_name(activity),
				reason_name(reason) ?: "none");

	if (value || !reason)
		add_value(text, name, labels, value);
}

static void add_incidents(GString *text, const struct watch_counts *counts)
{
	add_header(text, "incidents_total", "counter", "Incidents that have ended.");
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		for (enum reason reason = 0; reason < N_REASONS; reason++)
			add_by_cause(text, "incidents_total", activity, reason,
				     counts->incidents[activity][reason]);
	add_header(text, "incident_active", "gauge", "1 for the cause of the incident that lasts.");
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		for (enum reason reason = 0; reason < N_REASONS; reason++)
			add_by_cause(text, "incident_active", activity, reason,
				     counts->has_incident && counts->activity == activity &&
					     counts->reason == reason);
}

char *metrics_text(const struct watch_counts *counts, const struct watch_costs *costs)
{
	/* A row with no help belongs to the metric above it. */
	const struct {
		const char *name, *labels;
		double value;
		const char *help;
	} rows[] = {
		{ "stuck_requests", "", counts->stuck,
		  "Requests that have been open for longer than the threshold." },
		{ "processes", "", counts->processes, "Processes that are watched." },
		{ "ready", "", costs->is_ready, "1 if a stall can be traced now." },
		{ "probed_seconds_total", "", seconds(counts->probed_time),
		  "Time for which requests were timed." },
		{ "looks_total", "outcome=\"incident\"", counts->looks - counts->fruitless_looks,
		  "Spells of full tracing, and those that the budget refused." },
		{ "looks_total", "outcome=\"nothing\"", counts->fruitless_looks, NULL },
		{ "looks_total", "outcome=\"refused\"", counts->refused_looks, NULL },
		{ "look_failures_total", "", costs->failed_looks,
		  "Failures to get ready for a look, or to take one." },
		{ "look_seconds_total", "", seconds(counts->looking_time),
		  "Time spent tracing in full." },
		{ "look_budget_seconds", "", seconds(MAX(counts->credit, 0)),
		  "Full tracing that the budget has left." },
		{ "events_lost_total", "", counts->events_lost + costs->look_events_lost,
		  "Events that found the kernel's buffer full." },
		{ "requests_lost_total", "", counts->requests_lost,
		  "Requests whose end was never seen." },
		{ "spans_dropped_total", "", costs->spans_dropped,
		  "Spans that were not delivered." },
		{ "cpu_seconds_total", "part=\"watcher\"", seconds(costs->own_cpu),
		  "CPU time of waitspan, and an estimate of what timing requests takes from the "
		  "targets." },
		{ "cpu_seconds_total", "part=\"looks\"", seconds(costs->looks_cpu), NULL },
		{ "cpu_seconds_total", "part=\"probes\"", seconds(counts->probe_cost), NULL },
		{ "resident_memory_bytes", "", costs->resident_bytes,
		  "The watcher's own resident memory." },
		{ "disk_bytes", "", costs->disk_bytes, "The size of the incidents' files." },
	};
	GString *text = g_string_new(NULL);

	add_header(text, "request_duration_seconds", "histogram",
		   "How long requests took, while they were being timed.");
	for (unsigned i = 0; i < counts->latencies.n_series; i++)
		add_series(text, &counts->latencies.series[i]);
	add_incidents(text, counts);
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		if (rows[i].help)
			add_header(text, rows[i].name,
				   g_str_has_suffix(rows[i].name, "_total") ? "counter" : "gauge",
				   rows[i].help);
		add_value(text, rows[i].name, rows[i].labels, rows[i].value);
	}
	return g_string_free(text, false);
}

#include "cli/watch_options.h"

#include "base/text.h"

#define DEFAULT_THRESHOLD (200 * MILLISECOND)
#define LEAST_THRESHOLD (20 * MILLISECOND)
#define MOST_THRESHOLD (20 * SECOND)
#define DEFAULT_MAX_DISK (1 << 30)
#define LEAST_MAX_DISK (1 << 20)
#define DEFAULT_BUDGET 0.1
#define DEFAULT_TRIPWIRE_OVERHEAD 0.005

static bool parse_size(const char *text, uint64_t *size, GError **error)
{
	static const char units[] = "KMGT";
	char *rest;

	if (!text)
		return true;

	double bytes = g_ascii_strtod(text, &rest);
	const char *unit = *rest ? strchr(units, g_ascii_toupper(*rest)) : NULL;

	if (unit) {
		bytes *= (double)(1ULL << 10 * (unit - units + 1));
		rest += 1 + (!strcmp(rest + 1, "iB") ? 2 : !strcmp(rest + 1, "B"));
	}
	if (*rest || !(bytes >= LEAST_MAX_DISK && bytes < 1e18))
		return fail_usage(
			error, "--max-disk: \"%s\" is not a size of 1M or more, as in 500M or 2G",
			text);
	*size = bytes;
	return true;
}

static bool parse_threshold(const char *text, nanos_t *threshold, GError **error)
{
	*threshold = DEFAULT_THRESHOLD;
	if (!parse_duration("--slower-than", text, threshold, error))
		return false;
	if (*threshold < LEAST_THRESHOLD)
		return fail_usage(error,
				  "--slower-than must be at least %s: a shorter stall is over "
				  "before tracing can begin\n"
				  "  \"waitspan trace\" sees those",
				  duration_text(LEAST_THRESHOLD));
	return *threshold <= MOST_THRESHOLD ||
	       fail_usage(error, "--slower-than can be at most %s", duration_text(MOST_THRESHOLD));
}

bool watch_options_parse(struct watch_options *options, int argc, char **argv, GError **error)
{
	static const char *const inherited[] = {
		G_OPTION_REMAINING,
		"pid",
		"name",
		"cgroup",
		"root",
		"span",
		"mark",
		"end",
		"profile",
		"force",
		"classic-probes",
		"verbose",
		"max-rate",
		"remote-parents",
		"min-wait",
		"otlp",
		"otlp-protocol",
		"service-name",
		"duration",
		NULL,
	};
	g_autofree char *threshold = NULL, *max_disk = NULL, *budget = NULL, *overhead = NULL;
	const GOptionEntry own[] = {
		TEXT_OPTION("dir", 0, &options->dir, "DIR", "Keep each incident's files here"),
		TEXT_OPTION("slower-than", 0, &threshold, "T", "What is an incident (200ms)"),
		TEXT_OPTION("max-disk", 0, &max_disk, "SIZE",
			    "Keep the worst and the newest within this (1G)"),
		TEXT_OPTION("metrics", 0, &options->metrics, "[ADDRESS:]PORT",
			    "Serve Prometheus metrics, by default on 127.0.0.1"),
		TEXT_OPTION("budget", 0, &budget, "N%",
			    "Trace in full for at most this part of the time (10%)"),
		TEXT_OPTION("max-overhead", 0, &overhead, "N%",
			    "Time no requests while that costs the target more (0.5%)"),
		FLAG_OPTION("json", 0, &options->trace.shared.json,
			    "Print each incident as a line of JSON"),
		{ LOOK_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &options->look, NULL,
		  NULL },
		{ 0 },
	};

	options->trace.shared.only = inherited;
	options->trace.capture.max_threads = WATCH_MAX_THREADS;
	options->max_disk = DEFAULT_MAX_DISK;
	options->budget = DEFAULT_BUDGET;
	options->max_overhead = DEFAULT_TRIPWIRE_OVERHEAD;
	if (!trace_options_parse(&options->trace, own, argc, argv, error) ||
	    !parse_threshold(threshold, &options->trace.shared.keep.slower_than, error) ||
	    !parse_size(max_disk, &options->max_disk, error) ||
	    !parse_percent("--budget", budget, &options->budget, error) ||
	    !parse_percent("--max-overhead", overhead, &options->max_overhead, error))
		return false;
	return (options->dir && *options->dir) ||
	       fail_usage(error, "there is nowhere to keep the incidents\n  add --dir DIR");
}

void watch_options_clear(struct watch_options *options)
{
	trace_options_clear(&options->trace);
	g_free(options->dir);
	g_free(options->metrics);
	g_free(options->look);
}

#include "cli/options.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/formats.h"
#include "cli/messages.h"
#include "participation/participation.h"

#define LIVE_MAX_RATE 20

static bool parse_groups(const char *usage, const GOptionEntry *own, const GOptionEntry *shared,
			 int *argc, char ***argv, GError **error)
{
	g_autofree char *name = g_strconcat("waitspan ", (*argv)[0], NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(usage);
	g_autoptr(GError) cause = NULL;

	g_set_prgname(name);
	if (own)
		g_option_context_add_main_entries(context, own, NULL);
	if (shared)
		g_option_context_add_main_entries(context, shared, NULL);
	if (!g_option_context_parse(context, argc, argv, &cause))
		return fail_usage(error, "%s\n  \"%s --help\" lists the options", cause->message,
				  name);
	return true;
}

bool parse_arguments(const char *usage, const GOptionEntry *entries, int *argc, char ***argv,
		     GError **error)
{
	return parse_groups(usage, entries, NULL, argc, argv, error);
}

bool parse_duration(const char *option, const char *text, nanos_t *value, GError **error)
{
	if (!text || duration_parse(text, value, error))
		return true;
	g_prefix_error(error, "%s: ", option);
	return false;
}

bool parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
		 uint64_t *value, GError **error)
{
	if (!text || g_ascii_string_to_unsigned(text, 10, least, most, value, NULL))
		return true;
	return fail_usage(error, "%s: \"%s\" is not a whole number from %" PRIu64 " to %" PRIu64,
			  option, text, least, most);
}

bool parse_percent(const char *option, const char *text, double *value, GError **error)
{
	char *rest;

	if (!text)
		return true;
	*value = g_ascii_strtod(text, &rest) / 100;
	if (!(*value > 0 && *value <= 1) || rest[*rest == '%'])
		return fail_usage(error, "%s: \"%s\" is not a percentage above 0%% and up to 100%%",
				  option, text);
	return true;
}

static bool parse_ratio(const char *text, double *value, GError **error)
{
	char *rest;

	if (!text)
		return true;
	*value = g_ascii_strtod(text, &rest);
	if (!(*value > 0 && *value <= 1) || *rest)
		return fail_usage(
			error, "--trace-ratio: \"%s\" is not a number above 0 and up to 1", text);
	return true;
}

static bool parse_period(const char *option, const char *text, nanos_t *value, GError **error)
{
	if (!parse_duration(option, text, value, error))
		return false;
	return !text || *value || fail_usage(error, "%s must be longer than 0", option);
}

static bool parse_window(struct options *options, const char *window, const char *gap,
			 GError **error)
{
	options->window = format_is_asked_for(options, "csv") ? DEFAULT_WINDOW : 0;
	options->gap_threshold = DEFAULT_GAP_THRESHOLD;
	if (!parse_duration("--window", window, &options->window, error))
		return false;
	if (window && options->window < MIN_WINDOW)
		return fail_usage(error, "--window must be at least %s", duration_text(MIN_WINDOW));
	return parse_duration("--gap-threshold", gap, &options->gap_threshold, error);
}

void options_add_entries(const struct options *options, GArray *all, const GOptionEntry *entries)
{
	for (; entries->long_name; entries++)
		if (!options->only || g_strv_contains(options->only, entries->long_name))
			g_array_append_vals(all, entries, 1);
}

bool options_parse(struct options *options, const char *usage, const GOptionEntry *own, int *argc,
		   char ***argv, GError **error)
{
	g_autofree char *slower_than = NULL, *max_rate = NULL, *ratio = NULL, *min_wait = NULL;
	g_autofree char *unfinished = NULL, *duration = NULL, *count = NULL;
	g_autofree char *endpoint = NULL, *protocol = NULL, *service = NULL, *mode = NULL;
	g_autofree char *window = NULL, *gap = NULL, *since = NULL, *until = NULL;
	gboolean remote_parents = FALSE;
	uint64_t rate = options->live ? LIVE_MAX_RATE : 0;
	const GOptionEntry shared[] = {
		TEXT_OPTION("by", 0, &options->by, "ATTRIBUTE",
			    "Show latency and causes for each value: pool, osd, statement"),
		LIST_OPTION("where", 0, &options->scope.conditions, "ATTRIBUTE=VALUE",
			    "Only such requests; != and * work too"),
		TEXT_OPTION("since", 0, &since, "T",
			    "Only from this clock time, or this long after the start"),
		TEXT_OPTION("until", 0, &until, "T", "Only up to such a time"),
		TEXT_OPTION("slower-than", 0, &slower_than, "T",
			    "What is slow; keep only traces at least this long"),
		TEXT_OPTION("max-rate", 0, &max_rate, "N",
			    "Keep the N slowest a second; 0 is all (20 live, else 0)"),
		TEXT_OPTION("trace-ratio", 0, &ratio, "R",
			    "Keep this part of the traces, chosen by id"),
		FLAG_OPTION("remote-parents", 0, &remote_parents,
			    "Name parents that another tracer saw"),
		TEXT_OPTION("min-wait", 0, &min_wait, "T", "Shorter waits get no span (100us)"),
		TEXT_OPTION("unfinished-after", 0, &unfinished, "T",
			    "Export a request that hasn't ended by then (90s)"),
		LIST_OPTION("output", 'o', &options->outputs, "[FORMAT:]FILE",
			    "Write a file, by its ending; - is stdout"),
		TEXT_OPTION("otlp", 0, &endpoint, "URL",
			    "Send traces there, as to http://localhost:4318"),
		TEXT_OPTION("otlp-protocol", 0, &protocol, "P",
			    "http/protobuf (default), http/json or grpc"),
		TEXT_OPTION("service-name", 0, &service, "S", "The service.name of every process"),
		TEXT_OPTION("export-mode", 0, &mode, "M",
			    "batch (default), or simple: each trace at once"),
		TEXT_OPTION("window", 0, &window, "T",
			    "Show critical participation, in windows this long"),
		TEXT_OPTION("gap-threshold", 0, &gap, "T",
			    "Close shorter gaps between activities (1us)"),
		FLAG_OPTION("json", 0, &options->json, "Print the summary as JSON"),
		TEXT_OPTION("stats", 0, &options->stats, "FILE", "Write counters as JSON at exit"),
		TEXT_OPTION("duration", 0, &duration, "T", "Stop after this time"),
		TEXT_OPTION("count", 0, &count, "N", "Stop after N requests"),
		{ 0 },
	};

	g_autoptr(GArray) taken = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));

	options_add_entries(options, taken, shared);
	options->spans.min_wait = DEFAULT_MIN_WAIT;
	if (!parse_groups(usage, own, (GOptionEntry *)(void *)taken->data, argc, argv, error) ||
	    !parse_duration("--slower-than", slower_than, &options->keep.slower_than, error) ||
	    !parse_count("--max-rate", max_rate, 0, 1000000, &rate, error) ||
	    !parse_ratio(ratio, &options->keep.ratio, error) ||
	    !parse_duration("--min-wait", min_wait, &options->spans.min_wait, error) ||
	    !parse_period("--unfinished-after", unfinished, &options->unfinished_after, error) ||
	    !parse_period("--duration", duration, &options->duration, error) ||
	    !parse_window(options, window, gap, error) ||
	    !moment_parse("--since", since, &options->scope.since, error) ||
	    !moment_parse("--until", until, &options->scope.until, error) ||
	    !scope_check(&options->scope, error) ||
	    !parse_count("--count", count, 1, INT64_MAX, &options->count, error))
		return false;
	if (ratio && max_rate && rate)
		return fail_usage(error, "--trace-ratio keeps traces in place of --max-rate\n"
					 "  give one of the two");
	options->keep.max_rate = rate;
	options->spans.remote_parents = remote_parents;
	options->otlp = otlp_settings_new(
		&(struct otlp_flags){ endpoint, protocol, service, mode, options->live }, notice,
		error);
	return options->otlp;
}

void options_clear(struct options *options)
{
	g_strfreev(options->outputs);
	g_strfreev(options->scope.conditions);
	g_free(options->scope.request);
	g_free(options->by);
	g_free(options->stats);
	g_clear_pointer(&options->otlp, otlp_settings_free);
}

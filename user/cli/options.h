/* The options that `trace` and `report` share, and how any command reads its own. */
#pragma once

#include "exporter/otlp/otlp.h"
#include "pipeline/keeper.h"
#include "pipeline/scope.h"
#include "trace/spans.h"

struct options {
	bool live, comparing;
	const char *const *only; /* the names of the options that the command takes; or NULL */
	bool own_probes; /* the user wrote some, so each one that stays silent is worth a warning */
	struct keep_options keep;
	struct scope scope; /* owns its text */
	char *by;           /* or NULL */
	struct span_options spans;
	nanos_t unfinished_after;
	nanos_t duration; /* or 0 */
	uint64_t count;   /* or 0 */
	nanos_t window;   /* for critical participation; or 0 */
	nanos_t gap_threshold;
	uint64_t executor_cores; /* for a Spark log; or 0 */
	char **outputs;          /* "[FORMAT:]FILE", or NULL */
	char *stats;             /* or NULL */
	gboolean json;
	struct otlp_settings *otlp;
};

/*
 * Reads the shared options and the command's `own`, and leaves the operands in `argv`.
 * The caller has set `live`, and zeroed the rest.
 */
bool options_parse(struct options *options, const char *usage, const GOptionEntry *own, int *argc,
		   char ***argv, GError **error);
void options_clear(struct options *options);
typedef struct options Options;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Appends to a GArray of GOptionEntry those of `entries` that the command takes. */
void options_add_entries(const struct options *options, GArray *all, const GOptionEntry *entries);

/* For a command that has only options of its own. `usage` follows its name in --help. */
bool parse_arguments(const char *usage, const GOptionEntry *entries, int *argc, char ***argv,
		     GError **error);

/* Each reads one option's value, and leaves `*value` as it is if `text` is NULL. */
bool parse_duration(const char *option, const char *text, nanos_t *value, GError **error);
bool parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
		 uint64_t *value, GError **error);
/* "10%" or "10" gives 0.1. Above 0, and at most 1. */
bool parse_percent(const char *option, const char *text, double *value, GError **error);

/* Values are taken as file names are, byte for byte, whatever the locale. */
#define TEXT_OPTION(name, letter, place, value, help) \
	{ name, letter, 0, G_OPTION_ARG_FILENAME, place, help, value }
#define LIST_OPTION(name, letter, place, value, help) \
	{ name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, place, help, value }
#define FLAG_OPTION(name, letter, place, help) \
	{ name, letter, 0, G_OPTION_ARG_NONE, place, help, NULL }

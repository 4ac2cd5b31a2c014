/* The options of `waitspan watch`. The process that takes a look reads the same ones. */
#pragma once

#include "cli/trace_options.h"

/* Of each of its two captures. Their tables are most of its memory. */
#define WATCH_MAX_THREADS 8192
/* Hidden: this process is to take a look for the one that started it. */
#define LOOK_OPTION "take-look"

struct watch_options {
	struct trace_options trace;
	char *dir;
	char *metrics; /* or NULL */
	uint64_t max_disk;
	double budget, max_overhead;
	char *look; /* "first" or "later" in a process that takes a look; else NULL */
};

/* The caller has zeroed them. */
bool watch_options_parse(struct watch_options *options, int argc, char **argv, GError **error);
void watch_options_clear(struct watch_options *options);
typedef struct watch_options WatchOptions;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WatchOptions, watch_options_clear)

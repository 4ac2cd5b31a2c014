/* What `-o` can write. */
#pragma once

#include "cli/options.h"

struct format {
	const char *name; /* also its files' ending, after a dot */
	file_sink_fn *sink;
	/* In place of `sink`. The recording has no sink at all, since it takes events. */
	struct sink *(*sink_with_options)(FILE *file, const struct options *options);
	bool takes_graphs; /* it is written from activity graphs, and has no sink */
	bool grows;        /* in a live run, people read it while it is written, or after a kill */
};

/* Reads "[FORMAT:]FILE". `*path` points into it. */
const struct format *format_of(const char *output, const char **path, GError **error);
bool format_is_asked_for(const struct options *options, const char *name);

static inline bool format_is_recording(const struct format *format)
{
	return !format->sink && !format->sink_with_options && !format->takes_graphs;
}

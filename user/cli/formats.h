/* What `-o` can write. */
#pragma once

#include "cli/options.h"

struct format {
	const char *name; /* also its files' ending, after a dot */
	file_sink_fn *sink;
	/* For one that depends on options. The recording, which takes events, has neither. */
	struct sink *(*sink_with_options)(FILE *file, const struct options *options);
	bool takes_graphs; /* and so has neither, too */
};

/* Reads "[FORMAT:]FILE". `*path` points into it. */
const struct format *format_of(const char *output, const char **path, GError **error);
bool format_is_asked_for(const struct options *options, const char *name);

static inline bool format_is_recording(const struct format *format)
{
	return !format->sink && !format->sink_with_options && !format->takes_graphs;
}

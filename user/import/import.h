/* Reads other systems' files, told apart by their content, into traces and an activity graph. */
#pragma once

#include "import/spark.h"

enum import_format {
	IMPORT_UNKNOWN,
	IMPORT_GRAPH, /* SnailTrail's records */
	IMPORT_SPARK,
	IMPORT_SPANS, /* OTLP/JSON or Jaeger JSON */
};

/* Looks at the start of the input, and leaves it to be read. Fails if that is damaged. */
bool import_detect(struct input *input, enum import_format *format, GError **error);
/* "a Spark event log" */
const char *import_format_name(enum import_format format);

struct import_options {
	notice_fn *notice;
	struct spark_options spark;
	bool wants_graph;
};

/* Several files of one format. Spans and records are joined across them. */
struct import;

struct import *import_new(const struct import_options *options);
void import_free(struct import *import);
typedef struct import Import;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Import, import_free)

bool import_add(struct import *import, struct input *input, GError **error);
enum import_format import_format(const struct import *import);

/* The rest are for after the last file. */

/* The graph of graph files, or of a Spark log if it was wanted; or NULL. It stays the import's. */
struct activity_graph *import_graph(struct import *import);
bool import_traces(struct import *import, trace_fn *take, void *context, GError **error);

/* Everywhere that results go: the files, the recording and the backend. */
#pragma once

#include "cli/options.h"
#include "event/event.h"

struct outputs;

/* Checks and opens the files, but changes none yet. None may be among `inputs`, or NULL. */
struct outputs *outputs_open(const struct options *options, char *const *inputs, GError **error);
/* Puts the files that grow in place, and starts the threads that write. */
bool outputs_begin(struct outputs *outputs, GError **error);
void outputs_free(struct outputs *outputs);
typedef struct outputs Outputs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outputs, outputs_free)

bool outputs_want_traces(const struct outputs *outputs);
bool outputs_want_lanes(const struct outputs *outputs);
bool outputs_want_events(const struct outputs *outputs);
/* Then the summary must go elsewhere. */
bool outputs_use_stdout(const struct outputs *outputs);
/* Each FILE that activity graphs are to be written to, until the outputs finish. */
GPtrArray *outputs_graph_streams(const struct outputs *outputs);

void outputs_add_event(struct outputs *outputs, const struct event *event);
void outputs_add_trace(struct outputs *outputs, struct trace *trace);

/* Sets the counts of spans: the backend's if there is one, else the files'. */
void outputs_count(const struct outputs *outputs, struct counters *counters);

/*
 * Finishes every one, even if some fail, and brings the overview's span counts up to date. If
 * `*error` is set already, the results are incomplete, so the files that they replace are kept.
 */
bool outputs_finish(struct outputs *outputs, struct overview *overview, GError **error);
/* Puts in place, as they would be now, the files that are written whole. A failure is a notice. */
void outputs_write_so_far(struct outputs *outputs, const struct overview *overview);
/* Writes the --stats file, if one was asked for. */
bool outputs_write_stats(struct outputs *outputs, const char *text, GError **error);
/* In place of beginning and finishing: gives every file this text. */
bool outputs_write_instead(struct outputs *outputs, const char *text, GError **error);

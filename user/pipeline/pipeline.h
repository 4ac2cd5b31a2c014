/*
 * Joins the stages. Events build the model. Each request that it closes gets a path and a cause,
 * which go to the summary, and the kept ones become traces. Imported traces join at the summary.
 */
#pragma once

#include "base/owner.h"
#include "pipeline/findings.h"
#include "pipeline/graphs.h"
#include "summary/summary.h"

struct pipeline {
	struct owner owner; /* one thread feeds it and reads it */
	struct pipeline_options options;
	struct model *model;
	struct summary *summary;
	struct findings *findings;
	struct keeper *request_keeper, *worst_keeper, *trace_keeper;
	struct graphs *graphs;
	struct routes *routes; /* or NULL */
	struct path *path;
	uint64_t traces_kept, requests_in_scope;
	bool saw_last_tick;
	const char *description; /* of imported files; or NULL */
};

struct pipeline *pipeline_new(const struct pipeline_options *options);
void pipeline_free(struct pipeline *pipeline);
typedef struct pipeline Pipeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

/* An event_fn. */
void pipeline_add_event(const struct event *event, void *pipeline);
/* A trace from another system, which goes through the same summary and keep options. */
void pipeline_add_trace(struct pipeline *pipeline, struct trace *trace);

/* Whether --count has been reached, after which requests are ignored. */
bool pipeline_has_enough(const struct pipeline *pipeline);

/* What has been found so far. For files, it also has the routes, and every window's participation.
 */
struct overview *pipeline_overview(struct pipeline *pipeline, bool for_files);

/* Ends the stream and hands on the last traces.  */
struct overview *pipeline_finish(struct pipeline *pipeline);

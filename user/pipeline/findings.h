/* What is found by looking at requests one by one: incidents, latency over time, and --by. */
#pragma once

#include "path/path.h"
#include "pipeline/options.h"
#include "summary/overview.h"

struct findings;

/* It borrows the options. */
struct findings *findings_new(const struct pipeline_options *options, struct model *model);
void findings_free(struct findings *findings);

/* Each is false for a request outside the scope, which is then to count nowhere. */
bool findings_add_path(struct findings *findings, struct request *outermost,
		       const struct path *path, const struct cause *cause);
bool findings_add_trace(struct findings *findings, struct trace *trace);

/* Gives new incidents their whole traces. Call it before the model's history changes. */
void findings_settle(struct findings *findings);
void findings_note_kept(struct findings *findings, const struct trace *trace);

/* After status_report(). With `with_open`, the requests that are stuck now count too. */
void findings_report(struct findings *findings, struct overview *overview, bool with_open);
/* Says so if no request had an attribute that the options name. */
void findings_tell_of_absent_names(const struct findings *findings);

/* What a request is judged by: with the head start, if it was under way at the attach. */
nanos_t findings_least_duration(const struct request *outermost);

/* What a pipeline is to find, and whom it tells. */
#pragma once

#include "participation/activity_graph.h"
#include "pipeline/keeper.h"
#include "pipeline/scope.h"
#include "trace/spans.h"

struct pipeline_options {
	bool live; /* then it drops what it cannot keep up with, rather than wait */
	struct keep_options keep;
	struct scope scope;
	const char *by; /* an attribute to break the requests down by; or NULL */
	struct span_options spans;
	nanos_t unfinished_after;
	uint64_t count; /* requests after which to stop; or 0 */
	nanos_t window; /* for critical participation; or 0 */
	nanos_t gap_threshold;
	bool wants_routes; /* for pictures of a typical request */

	/* Each may be NULL. Only `on_graph` is called on another thread than the caller's. */
	event_fn *on_event; /* each event that the model gets */
	trace_fn *on_trace; /* each kept trace */
	void (*on_request)(const struct cause *cause, void *context); /* each one in the scope */
	void (*on_graph)(const struct activity_graph *graph, void *context);
	void *context;
	notice_fn *notice;
};

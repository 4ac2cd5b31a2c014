/* A trace being made: what spans.c, attributes.c and lanes.c share. */
#pragma once

#include "trace/tree.h"

struct trace_draft {
	struct trace *trace;
	struct tree tree;
	const struct request *outermost;
	GHashTable *resources, *lanes; /* process or timeline -> its index + 1 */
	GPtrArray *timelines;          /* of each lane */
	nanos_t now;                   /* a wait that is still open is known until then */
};

/* lanes.c */

/* The thread's lane, which is added, with its process's resource, on first use, under the name
 * given then. */
uint32_t draft_lane(struct trace_draft *draft, const struct timeline *timeline, const char *name);
void draft_add_edges(struct trace_draft *draft);
/* Fills in each lane's states and calls between two of the model's times. */
void draft_fill_lanes(struct trace_draft *draft, const struct model *model, nanos_t from,
		      nanos_t to);

/* attributes.c */

void draft_describe_process(struct trace_draft *draft, GArray *attrs,
			    const struct process *process);
/* What the node's own span says of it. */
void draft_describe_node(struct trace_draft *draft, const struct node *node);
/* What a probe recorded at a hit. */
void draft_describe_hit(struct trace_draft *draft, GArray *attrs, const struct call *call);
void draft_describe_object(struct trace *trace, GArray *attrs, const struct known_object *object);
/* The title, totals, cause and culprit. */
void draft_describe_root(struct trace_draft *draft, const struct cause *cause);

/* A function's control flow, across its parts: what can run, and where it leaves. */
#pragma once

#include "binary/x86/instruction.h"

#define MAX_PARTS 4096 /* clang can make one of each basic block */

struct flow_node {
	const struct instruction *instruction;
	struct flow_node *previous, *next; /* its neighbours in memory, within its part */
	struct flow_node *taken; /* where its direct branch or jump lands, within the function */
	struct flow_node
		*first_source; /* a node whose `taken` this is; the others follow from there */
	struct flow_node *next_source;
	uint8_t exit; /* enum site_exit */
	bool is_live;
	unsigned visit; /* scratch for searches */
};

struct part {
	struct code code;
	struct flow_node *nodes; /* one for each instruction */
};

struct flow {
	struct binary *binary;
	const char *symbol;
	struct part *parts; /* the first begins with the entry */
	size_t n_parts, n_bytes;
	bool has_table; /* an indirect jump stays inside, so any instruction may be a target */
	bool catches;
	unsigned visits;
};

typedef struct flow Flow;

/* On failure the first part may still be there. The message is a reason, as for plan_function(). */
bool flow_build(struct flow *flow, const struct function *function, GError **error);
void flow_clear(struct flow *flow);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flow, flow_clear)

/* Visits every node, also those of parts that are added meanwhile. `break` leaves only one part. */
#define flow_each(node, flow)                                    \
	for (size_t part_ = 0; part_ < (flow)->n_parts; part_++) \
		for (struct flow_node *node = (flow)->parts[part_].nodes; node; node = node->next)

static inline bool falls_through(const struct flow_node *node)
{
	uint8_t control = node->instruction->control;

	return control == CONTROL_NEXT || control == CONTROL_CALL || control == CONTROL_BRANCH;
}

/*
 * The shape of a trace before it has attributes: which spans there are, and which of them holds
 * each segment of the path. Times are whole microseconds from 1970, as Jaeger keeps them.
 */
#pragma once

#include "path/path.h"
#include "trace/trace.h"

#define MAX_SPANS 2000

enum node_kind {
	NODE_OWN,     /* a root, or a call of the request */
	NODE_FOREIGN, /* somebody else's call, for as long as the path was in it */
	NODE_WAIT,
	NODE_WORK,
	NODE_HANDOFF,
};

struct node {
	enum node_kind kind;
	uint32_t parent;      /* lower than its own index; NO_INDEX for the root */
	uint32_t last_child;  /* that the path entered */
	uint32_t absorbed_by; /* the node that stands for it since repeats were merged; or itself */
	uint32_t merged;      /* how many spans it stands for, besides itself */
	nanos_t start, end;
	const void *subject; /* what tells it from its neighbour */
	const struct timeline *timeline;
	const struct call *call;       /* NODE_OWN, NODE_FOREIGN */
	const struct wait *wait;       /* NODE_WAIT */
	const struct timeline *other;  /* NODE_WAIT: the waker, or who had the CPU; or NULL */
	const struct request *request; /* NODE_WORK: the thread's current or last; or NULL */
	const char *key;               /* NODE_HANDOFF */
	nanos_t totals[N_ACTIVITIES];  /* of the path, in it and below it */
	nanos_t share;
	bool runnable; /* NODE_WAIT */
	bool on_path;
	bool detached; /* off the path, though Jaeger would take it for on */
	bool mixed;    /* it stands for spans of other names too */
	uint32_t span; /* its index in the trace, once it has one */
};

struct tree {
	struct path *path;
	nanos_t wall_offset;
	GArray *nodes;
	GArray *holders;   /* the node of each segment */
	GArray *own_nodes; /* the node of each listed call; for a mark, the node that it is in */
};

#define tree_node(tree, i) (&g_array_index((tree)->nodes, struct node, i))
#define tree_holder(tree, segment) g_array_index((tree)->holders, uint32_t, segment)
#define tree_own_node(tree, call) g_array_index((tree)->own_nodes, uint32_t, (call)->index)

static inline nanos_t tree_time(const struct tree *tree, nanos_t time)
{
	return (time + tree->wall_offset) / MICROSECOND * MICROSECOND;
}

/* Changes the path's segments to the tree's times. Waits under `min_wait` get no node. */
void tree_build(struct tree *tree, struct path *path, nanos_t now, nanos_t min_wait);
void tree_clear(struct tree *tree);

/* Merges repeats until at most MAX_SPANS remain, and shapes the rest so Jaeger draws our path. */
void tree_shape(struct tree *tree);

/* The node that stands for this one. */
uint32_t tree_survivor(const struct tree *tree, uint32_t node);

/* What its thread was called: as a call began, as a hand-off ended, or else in its middle. */
const char *node_thread_name(const struct tree *tree, const struct node *node);

/* The largest of its totals. */
enum activity node_activity(const struct node *node);

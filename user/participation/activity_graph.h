/*
 * An activity graph: what each worker of a system did over time, and the messages between them.
 *
 * Times count from 1970. One worker's activities never overlap, but may be empty and may leave
 * gaps. The edges are in no particular order.
 */
#pragma once

#include "base/base.h"
#include "model/activity.h"

#define MAX_GRAPH_EDGES (32 << 20)
#define MAX_GRAPH_TIME ((nanos_t)1 << 62)
#define NO_OPERATOR (-1)

/* Up to GRAPH_BUSY_WAITING, these are SnailTrail's activities and its numbers for them. */
enum graph_kind {
	GRAPH_INPUT = 1,
	GRAPH_BUFFER,
	GRAPH_SCHEDULING,
	GRAPH_PROCESSING,
	GRAPH_BARRIER_PROCESSING,
	GRAPH_SERIALIZATION,
	GRAPH_DESERIALIZATION,
	GRAPH_FAULT_TOLERANCE,
	GRAPH_CONTROL_MESSAGE,
	GRAPH_DATA_MESSAGE,
	GRAPH_UNKNOWN,
	GRAPH_WAITING, /* for another worker: the only kind that no critical path crosses */
	GRAPH_BUSY_WAITING,
	GRAPH_IDLE, /* with nothing to do: paths cross it only if they must, and it has no share */
	GRAPH_THREAD, /* a traced thread's time is this plus an enum activity */
};

/* What one record of SnailTrail's files says of an edge. */
enum graph_event {
	GRAPH_START = 1,
	GRAPH_END,
	GRAPH_SENT,
	GRAPH_RECEIVED,
};

/* An activity, with `from` equal to `to`, or a message. */
struct graph_edge {
	nanos_t start, end; /* -NEVER or NEVER for the end of a message that nobody saw */
	uint32_t from, to;
	int32_t operator_id;
	enum graph_kind kind;
};

struct activity_graph {
	GArray *edges;
	/* One worker's activities, where more is known than a file can hold; mostly empty. */
	GArray *amended;
	nanos_t from, until; /* the observed time, which holds every edge; else 0 and NEVER */
	GHashTable *worker_names, *operator_names; /* by number; the nameless go by their number */
};

struct activity_graph *activity_graph_new(void);
void activity_graph_free(struct activity_graph *graph);
typedef struct activity_graph ActivityGraph;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ActivityGraph, activity_graph_free)

void graph_add_activity(struct activity_graph *graph, uint32_t worker, enum graph_kind kind,
			int32_t operator_id, nanos_t start, nanos_t end);
void graph_add_message(struct activity_graph *graph, enum graph_kind kind, uint32_t from,
		       nanos_t sent, uint32_t to, nanos_t received);

/* Names a worker or an operator in one of the graph's two tables. */
void graph_set_name(GHashTable *names, uint32_t number, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

const char *graph_kind_name(enum graph_kind kind);

static inline bool graph_kind_is_message(enum graph_kind kind)
{
	return kind == GRAPH_CONTROL_MESSAGE || kind == GRAPH_DATA_MESSAGE;
}

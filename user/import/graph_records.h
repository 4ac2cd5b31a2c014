/* SnailTrail's records, which each give one end of an edge, and joining them into a graph. */
#pragma once

#include "import/input.h"
#include "participation/activity_graph.h"

struct graph_record {
	nanos_t time;
	int64_t correlator;
	uint32_t worker;
	int32_t remote; /* a message's other worker */
	int32_t operator_id;
	uint8_t kind, event;
};

/* What was odd about the records. */
struct graph_oddities {
	uint64_t lone_activity_records, lone_message_records;
	uint64_t early_messages; /* received before they were sent */
};

/* Whether the input's next bytes are a record. */
bool graph_records_detect(struct input *input, bool *found, GError **error);
/* Appends every record of the input. */
bool graph_records_read(struct input *input, GArray *records, GError **error);

/* The same graph whatever the order of the records, which it changes. */
struct activity_graph *graph_records_join(GArray *records, struct graph_oddities *oddities);

#include "exporter/graph_file.h"

#include <msgpack.h>
#include <msgpack/fbuffer.h>

#define NONE (-1)

/* The nearest of SnailTrail's activities. None is Waiting, since paths must still cross them. */
static enum graph_kind file_kind(enum graph_kind kind)
{
	static const enum graph_kind kinds[N_ACTIVITIES] = {
		[ACTIVITY_CPU] = GRAPH_PROCESSING,       [ACTIVITY_RUNQUEUE] = GRAPH_SCHEDULING,
		[ACTIVITY_THROTTLED] = GRAPH_SCHEDULING, [ACTIVITY_DISK] = GRAPH_BUFFER,
		[ACTIVITY_NETWORK] = GRAPH_INPUT,        [ACTIVITY_SLEEP] = GRAPH_BUSY_WAITING,
		[ACTIVITY_MEMORY] = GRAPH_BUFFER,        [ACTIVITY_STOPPED] = GRAPH_SCHEDULING,
		[ACTIVITY_PEER] = GRAPH_INPUT,           [ACTIVITY_UNKNOWN] = GRAPH_UNKNOWN,
	};

	if (kind == GRAPH_IDLE)
		return GRAPH_INPUT;
	return kind < GRAPH_THREAD ? kind : kinds[kind - GRAPH_THREAD];
}

static void write_record(msgpack_packer *packer, const struct graph_edge *edge,
			 enum graph_event event, int64_t correlator)
{
	bool first = event == GRAPH_START || event == GRAPH_SENT;
	int64_t remote = first ? edge->to : edge->from;
	int64_t fields[] = {
		first ? edge->start : edge->end,
		first ? edge->from : edge->to,
		file_kind(edge->kind),
		event,
		correlator,
		correlator == NONE ? NONE : remote,
		edge->operator_id,
	};

	if (fields[0] == NEVER || fields[0] == -NEVER)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		msgpack_pack_int64(packer, fields[i]);
}

void graph_file_write(struct graph_file *out, const struct activity_graph *graph)
{
	msgpack_packer packer;

	msgpack_packer_init(&packer, out->file, msgpack_fbuffer_write);
	array_each(const struct graph_edge, edge, graph->edges) {
		bool message = graph_kind_is_message(edge->kind);
		int64_t correlator = message ? out->messages++ : NONE;

		write_record(&packer, edge, message ? GRAPH_SENT : GRAPH_START, correlator);
		write_record(&packer, edge, message ? GRAPH_RECEIVED : GRAPH_END, correlator);
	}
}

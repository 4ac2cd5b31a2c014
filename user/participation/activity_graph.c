#include "participation/activity_graph.h"

struct activity_graph *activity_graph_new(void)
{
	struct activity_graph *graph = g_new0(struct activity_graph, 1);

	graph->edges = g_array_new(FALSE, FALSE, sizeof(struct graph_edge));
	graph->amended = g_array_new(FALSE, FALSE, sizeof(struct graph_edge));
	graph->until = NEVER;
	graph->worker_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	graph->operator_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return graph;
}

void activity_graph_free(struct activity_graph *graph)
{
	g_array_unref(graph->edges);
	g_array_unref(graph->amended);
	g_hash_table_unref(graph->worker_names);
	g_hash_table_unref(graph->operator_names);
	g_free(graph);
}

void graph_add_activity(struct activity_graph *graph, uint32_t worker, enum graph_kind kind,
			int32_t operator_id, nanos_t start, nanos_t end)
{
	struct graph_edge edge = { start, end, worker, worker, operator_id, kind };

	g_array_append_val(graph->edges, edge);
}

void graph_add_message(struct activity_graph *graph, enum graph_kind kind, uint32_t from,
		       nanos_t sent, uint32_t to, nanos_t received)
{
	struct graph_edge edge = { sent, received, from, to, NO_OPERATOR, kind };

	g_array_append_val(graph->edges, edge);
}

void graph_set_name(GHashTable *names, uint32_t number, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_hash_table_insert(names, GUINT_TO_POINTER(number), g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

const char *graph_kind_name(enum graph_kind kind)
{
	static const char *const names[GRAPH_THREAD] = {
		[GRAPH_INPUT] = "Input",
		[GRAPH_BUFFER] = "Buffer",
		[GRAPH_SCHEDULING] = "Scheduling",
		[GRAPH_PROCESSING] = "Processing",
		[GRAPH_BARRIER_PROCESSING] = "BarrierProcessing",
		[GRAPH_SERIALIZATION] = "Serialization",
		[GRAPH_DESERIALIZATION] = "Deserialization",
		[GRAPH_FAULT_TOLERANCE] = "FaultTolerance",
		[GRAPH_CONTROL_MESSAGE] = "ControlMessage",
		[GRAPH_DATA_MESSAGE] = "DataMessage",
		[GRAPH_UNKNOWN] = "Unknown",
		[GRAPH_WAITING] = "Waiting",
		[GRAPH_BUSY_WAITING] = "BusyWaiting",
		[GRAPH_IDLE] = "Idle",
	};

	return kind < GRAPH_THREAD ? names[kind] : activity_name(kind - GRAPH_THREAD);
}

#include "import/span_lanes.h"
#include "base/compare.h"
#include "import/tree_path.h"

struct placing {
	uint32_t depth;
	nanos_t free_from; /* when its lane has room for its next child */
};

struct lane_layout {
	struct trace *trace;
	struct placing *placings;
	GArray *lane_ends;     /* nanos_t */
	GHashTable *by_thread; /* a resource's and a thread's lanes, least recently used first */
};

static int64_t thread_of(const struct span *span)
{
	return attr_int(span->attrs, "thread.id");
}

static uint32_t find_free_lane(struct lane_layout *layout, const struct span *span)
{
	struct trace *trace = layout->trace;
	uint64_t key = (uint64_t)span->resource << 32 | (uint32_t)thread_of(span);
	GQueue *lanes = g_hash_table_lookup(layout->by_thread, &key);

	if (!lanes) {
		lanes = g_queue_new();
		g_hash_table_insert(layout->by_thread, g_memdup2(&key, sizeof(key)), lanes);
	}
	uint32_t lane = GPOINTER_TO_UINT(g_queue_peek_head(lanes));

	if (lanes->length && g_array_index(layout->lane_ends, nanos_t, lane) <= span->start) {
		g_queue_pop_head(lanes);
	} else {
		const char *name = attr_text(span->attrs, "thread.name")
					   ?: trace_resource(trace, span->resource)->label;

		lane = trace_add_lane(trace, span->resource, thread_of(span), name);
		g_array_set_size(layout->lane_ends, lane + 1);
	}
	g_queue_push_tail(lanes, GUINT_TO_POINTER(lane));
	g_array_index(layout->lane_ends, nanos_t, lane) = span->end;
	return lane;
}

static void place(struct lane_layout *layout, uint32_t index)
{
	struct span *span = trace_span(layout->trace, index);
	const struct span *parent = index ? trace_span(layout->trace, span->parent) : NULL;
	struct placing *placing = &layout->placings[index];

	if (parent && parent->resource == span->resource && thread_of(parent) == thread_of(span) &&
	    span->start >= layout->placings[span->parent].free_from && span->end <= parent->end) {
		span->lane = parent->lane;
		placing->depth = layout->placings[span->parent].depth + 1;
		layout->placings[span->parent].free_from = span->end;
	} else {
		span->lane = find_free_lane(layout, span);
	}
	placing->free_from = span->start;

	struct lane_call call = { span->start, span->end, placing->depth, span->name, true };

	g_array_append_val(trace_lane(layout->trace, span->lane)->calls, call);
}

/* Joins a span to its parent's lane, which is blocked meanwhile if the span is on the path. */
static void connect_to_parent(struct trace *trace, const struct span *span, bool on_path)
{
	const struct span *parent = trace_span(trace, span->parent);
	enum edge_kind kind = span->resource == parent->resource ? EDGE_HANDOFF : EDGE_MESSAGE;
	nanos_t left = CLAMP(span->start, parent->start, parent->end);
	nanos_t back = MIN(span->end, parent->end);
	struct edge out = { kind,        parent->lane, span->lane, MIN(left, span->start),
			    span->start, NULL,         on_path };
	struct edge reply = { kind, span->lane, parent->lane, back, back, NULL, true };
	struct lane_state wait = { left, back, LANE_BLOCKED, ACTIVITY_PEER, span->name };

	g_array_append_val(trace->edges, out);
	if (on_path) {
		g_array_append_val(trace->edges, reply);
		g_array_append_val(trace_lane(trace, parent->lane)->states, wait);
	}
}

static int compare_calls(const void *left, const void *right)
{
	const struct lane_call *a = left, *b = right;

	return ORDER(a->start, b->start) ?: ORDER(a->depth, b->depth);
}

static int compare_states(const void *a, const void *b)
{
	return ORDER(((struct lane_state *)a)->start, ((struct lane_state *)b)->start);
}

static void add_unknown(GArray *states, nanos_t start, nanos_t end)
{
	struct lane_state state = { start, end, LANE_UNKNOWN, ACTIVITY_UNKNOWN, NULL };

	if (start < end)
		g_array_append_val(states, state);
}

/* Around its waits, nothing says whether a span was running. */
static void fill_states(struct lane *lane)
{
	guint n_waits = lane->states->len, next = 0;

	array_each(const struct lane_call, call, lane->calls) {
		nanos_t now = call->start;

		if (call->depth)
			continue;
		for (; next < n_waits; next++) {
			struct lane_state wait =
				g_array_index(lane->states, struct lane_state, next);

			if (wait.start >= call->end)
				break;
			add_unknown(lane->states, now, wait.start);
			now = wait.end;
		}
		add_unknown(lane->states, now, call->end);
	}
}

void span_lanes_sort(struct trace *trace)
{
	array_each(struct lane, lane, trace->lanes) {
		g_array_sort(lane->calls, compare_calls);
		g_array_sort(lane->states, compare_states);
	}
}

void span_lanes_add(struct trace *trace, const GArray *tree_nodes)
{
	g_autofree struct placing *placings = g_new0(struct placing, trace->spans->len);
	g_autoptr(GArray) lane_ends = g_array_new(FALSE, TRUE, sizeof(nanos_t));
	g_autoptr(GHashTable) by_thread = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
								(GDestroyNotify)g_queue_free);
	struct lane_layout layout = { trace, placings, lane_ends, by_thread };

	for (uint32_t i = 0; i < trace->spans->len; i++) {
		const struct span *span = trace_span(trace, i);

		place(&layout, i);
		if (i && span->lane != trace_span(trace, span->parent)->lane)
			connect_to_parent(trace, span,
					  g_array_index(tree_nodes, struct tree_node, i).on_path);
	}
	span_lanes_sort(trace);
	array_each(struct lane, lane, trace->lanes)
		fill_states(lane);
	span_lanes_sort(trace);
}

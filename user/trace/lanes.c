/* The slice of the timelines that goes with a trace. */
#include "model/waits.h"
#include "trace/draft.h"

/* For each of a trace's states, calls and edges. Past it, the rest of a lane is unknown. */
#define MAX_LANE_ENTRIES 20000

static uint32_t draft_resource(struct trace_draft *draft, const struct process *process)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(draft->resources, process));

	if (index)
		return index - 1;
	index = trace_add_resource(draft->trace, process_label(process));
	draft_describe_process(draft, trace_resource(draft->trace, index)->attrs, process);
	g_hash_table_insert(draft->resources, (void *)process, GUINT_TO_POINTER(index + 1));
	return index;
}

uint32_t draft_lane(struct trace_draft *draft, const struct timeline *timeline, const char *name)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(draft->lanes, timeline));

	if (index)
		return index - 1;
	index = trace_add_lane(draft->trace, draft_resource(draft, timeline->process),
			       timeline->tid, name);
	g_hash_table_insert(draft->lanes, (void *)timeline, GUINT_TO_POINTER(index + 1));
	g_ptr_array_add(draft->timelines, (void *)timeline);
	return index;
}

struct slice {
	struct trace_draft *draft;
	const struct timeline *timeline;
	struct lane *lane;
	nanos_t to;
	uint32_t limit;
};

/* The last time at which the path shows that the thread ran. */
static nanos_t last_on_path(const struct path *path, const struct timeline *timeline)
{
	nanos_t last = 0;

	array_each(const struct hop, hop, &path->hops)
		if (hop->timeline == timeline)
			last = MAX(last, hop_ran_at(path, hop));
	return last;
}

static void fill_states(struct slice *slice, const struct model *model, nanos_t from)
{
	static const enum lane_state_kind kinds[] = { [INTERVAL_RUNNING] = LANE_RUNNING,
						      [INTERVAL_RUNNABLE] = LANE_RUNNABLE,
						      [INTERVAL_BLOCKED] = LANE_BLOCKED };
	const struct tree *tree = &slice->draft->tree;
	g_autoptr(GArray) intervals = intervals_read_all(
		intervals_open(model, slice->timeline, from, slice->to,
			       last_on_path(tree->path, slice->timeline), DETAIL_STATES));

	array_each(const struct interval, interval, intervals) {
		struct lane_state state = { tree_time(tree, interval->start),
					    tree_time(tree, interval->end), LANE_UNKNOWN,
					    ACTIVITY_UNKNOWN, NULL };

		if (slice->lane->states->len >= slice->limit) {
			state.end = tree_time(tree, slice->to);
			g_array_append_val(slice->lane->states, state);
			return;
		}
		if (state.start == state.end || interval->state == INTERVAL_UNBORN)
			continue;
		g_autofree char *detail =
			interval->state == INTERVAL_BLOCKED ? wait_text(interval->wait) : NULL;

		state.activity = interval->activity;
		state.detail = trace_text(slice->draft->trace, detail);
		if (state.activity != ACTIVITY_UNKNOWN || detail)
			state.kind = kinds[interval->state];
		g_array_append_val(slice->lane->states, state);
	}
}

static void add_call(struct slice *slice, const struct call *call, nanos_t from)
{
	const struct tree *tree = &slice->draft->tree;
	struct lane_call entry = { tree_time(tree, MAX(call->start, from)),
				   tree_time(tree, CLAMP(call->end, from, slice->to)), call->depth,
				   trace_text(slice->draft->trace, call->name),
				   call_is_of(call, slice->draft->outermost) };

	g_array_append_val(slice->lane->calls, entry);
}

static void add_open_calls(struct slice *slice, const struct call *call, nanos_t from)
{
	if (!call)
		return;
	add_open_calls(slice, call->caller, from);
	add_call(slice, call, from);
}

static void fill_calls(struct slice *slice, nanos_t from)
{
	const struct timeline *timeline = slice->timeline;
	const struct call *before = timeline_context_at(timeline, from)->call;

	add_open_calls(slice, before, from);
	for (uint32_t i = history_before(&timeline->contexts, from + 1);
	     i < timeline->contexts.len && slice->lane->calls->len < slice->limit; i++) {
		const struct context *context = timeline_context(timeline, i);

		if (context->since >= slice->to)
			break;
		/* The others are returns to a call that is there already. */
		if (context->call && context->call != before &&
		    context->call->start == context->since)
			add_call(slice, context->call, from);
		before = context->call;
	}
}

static void add_edge(struct trace_draft *draft, struct edge edge, const struct timeline *from,
		     const struct timeline *to)
{
	if (draft->trace->edges->len >= MAX_LANE_ENTRIES)
		return;
	edge.from_lane = draft_lane(draft, from, timeline_name_at(from, edge.from_time));
	edge.to_lane = draft_lane(draft, to, timeline_name_at(to, edge.to_time));
	edge.from_time = tree_time(&draft->tree, edge.from_time);
	edge.to_time = tree_time(&draft->tree, edge.to_time);
	edge.label = trace_text(draft->trace, edge.label);
	g_array_append_val(draft->trace->edges, edge);
}

void draft_add_edges(struct trace_draft *draft)
{
	const struct path *path = draft->tree.path;
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);

	array_each(struct hop, hop, &path->hops) {
		if (hop->kind == HOP_HANDOFF)
			g_hash_table_insert(taken, GSIZE_TO_POINTER(hop->end),
					    (void *)hop->timeline);
		if (hop->kind == HOP_WAKE && hop->start < hop->end &&
		    (!hop->wait || hop->wait->woken == hop->end))
			add_edge(draft,
				 (struct edge){ EDGE_WAKE, .from_time = hop->end,
						.to_time = hop->end, .on_path = true },
				 hop->timeline, path_hop(path, hop->parent)->timeline);
	}
	for (uint32_t i = 0; i < draft->outermost->n_calls; i++) {
		const struct call *call = draft->outermost->calls[i];
		const struct handoff *handoff = &call->handoff;

		if (!handoff->from)
			continue;
		add_edge(draft,
			 (struct edge){ handoff->message ? EDGE_MESSAGE : EDGE_HANDOFF,
					.from_time = handoff->time, .to_time = call->start,
					.label = handoff->key,
					.on_path = g_hash_table_lookup(
							   taken, GSIZE_TO_POINTER(call->start)) ==
						   call->timeline },
			 handoff->from->timeline, call->timeline);
	}
}

void draft_fill_lanes(struct trace_draft *draft, const struct model *model, nanos_t from,
		      nanos_t to)
{
	for (uint32_t i = 0; i < draft->timelines->len; i++) {
		const struct timeline *timeline = draft->timelines->pdata[i];
		struct slice slice = { draft, timeline, trace_lane(draft->trace, i),
				       MAX(from, MIN(to, timeline->exited)),
				       MAX(100, MAX_LANE_ENTRIES / draft->timelines->len) };

		fill_states(&slice, model, from);
		fill_calls(&slice, from);
	}
}

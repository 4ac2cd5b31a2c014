/* Turns a shaped tree into spans and steps. */
#include <string.h>

#include "cause/from_path.h"
#include "model/ids.h"
#include "model/templates.h"
#include "trace/draft.h"
#include "trace/spans.h"

#define MAX_MARKS 2000
#define MAX_CALLS_IN_HEAD 64

static char *span_name(const struct tree *tree, const struct node *node)
{
	if (node->mixed || node->kind == NODE_WORK)
		return g_strconcat("work ", node_thread_name(tree, node), NULL);
	if (node->kind == NODE_WAIT)
		return g_strconcat("wait ", activity_name(node_activity(node)), NULL);
	if (node->kind == NODE_HANDOFF)
		return g_strconcat("handoff ", node->key, NULL);
	return template_name(node->call);
}

static const struct request *root_of(const struct node *node)
{
	return node->kind == NODE_OWN && node->call->is_root ? node->call->request : NULL;
}

static uint64_t span_id(const struct trace_draft *draft, uint32_t index, GHashTable *agreed)
{
	const struct request *request = root_of(tree_node(&draft->tree, index));
	uint64_t id = request && request->has_id ? ids_span_id(draft->outermost, request->id) : 0;

	/* A resent request would repeat its id. */
	if (id && g_hash_table_add(agreed, GSIZE_TO_POINTER(id)))
		return id;
	return hash_mix(draft->outermost->serial, 3 + index) ?: 1;
}

/* Jaeger's walk passes over a child that is both a producer's consumer and linked to its parent. */
static void detach(struct trace *trace, uint32_t index)
{
	struct span *span = trace_span(trace, index);

	span->kind = SPAN_CONSUMER;
	trace_span(trace, span->parent)->kind = SPAN_PRODUCER;
	trace_add_link(trace, index, trace->id, span->parent_id);
}

static void add_spans(struct trace_draft *draft)
{
	const struct tree *tree = &draft->tree;
	g_autoptr(GHashTable) agreed = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 0; i < tree->nodes->len; i++) {
		struct node *node = tree_node(tree, i);

		if (node->absorbed_by != i)
			continue;
		g_autofree char *name = span_name(tree, node);
		uint32_t lane = draft_lane(draft, node->timeline, node_thread_name(tree, node));

		node->span = trace_add_span(
			draft->trace, i ? tree_node(tree, node->parent)->span : NO_INDEX,
			trace_lane(draft->trace, lane)->resource, span_id(draft, i, agreed), name);

		struct span *span = trace_span(draft->trace, node->span);

		span->lane = lane;
		span->start = node->start;
		span->end = node->end;
		if (root_of(node))
			span->kind = SPAN_SERVER;
		if (node->detached)
			detach(draft->trace, node->span);
	}
}

static const char *stack_lines(struct trace *trace, const struct known_stack *stack)
{
	if (!stack)
		return NULL;
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = stack->n_frames; i--;)
		if (stack->frames[i].module && stack->frames[i].function)
			g_string_append_printf(text, "%s%s", text->len ? "\n" : "",
					       stack->frames[i].function);
	return text->len ? trace_text(trace, text->str) : NULL;
}

/* What lies past a span's end, since shaping cut it short, is its parent's. */
static void add_steps(struct trace_draft *draft, const struct interval *segment, uint32_t holder)
{
	struct trace *trace = draft->trace;
	g_autofree char *object = segment_object(segment);
	struct step step = {
		.end = segment->start,
		.activity = segment->activity,
		.lane = draft_lane(draft, segment->timeline,
				   timeline_name_at(segment->timeline,
						    segment->start - draft->tree.wall_offset)),
		.function = trace_text(trace, segment_place(segment).function),
		.object = trace_text(trace, object),
		.stack = stack_lines(trace, segment->stack),
		.behind = segment_is_behind(draft->tree.path, segment),
	};

	while (step.end < segment->end) {
		struct node *node = tree_node(&draft->tree, tree_survivor(&draft->tree, holder));

		holder = node->parent;
		step.start = step.end;
		step.end = holder == NO_INDEX ? segment->end
					      : CLAMP(node->end, step.start, segment->end);
		step.span = node->span;
		node->share += step.end - step.start;
		if (step.end > step.start)
			g_array_append_val(trace->steps, step);
	}
}

static void add_marks(struct trace_draft *draft)
{
	const struct tree *tree = &draft->tree;
	uint32_t count = 0;

	for (uint32_t i = 0; i < draft->outermost->n_calls && count < MAX_MARKS; i++) {
		const struct call *call = draft->outermost->calls[i];

		if (call->kind != CALL_MARK || call->is_root)
			continue;
		const struct node *node =
			tree_node(tree, tree_survivor(tree, tree_own_node(tree, call)));
		GArray *attrs = trace_add_event(draft->trace, node->span,
						tree_time(tree, call->start), call->name);

		draft_describe_hit(draft, attrs, call);
		attr_set_int(draft->trace, attrs, "thread.id", call->timeline->tid);
		attr_set_text(draft->trace, attrs, "thread.name",
			      timeline_name_at(call->timeline, call->start));
		count++;
	}
}

static void set_ids(struct trace_draft *draft)
{
	const uint64_t id[2] = { GUINT64_TO_BE(draft->outermost->trace_id[0]),
				 GUINT64_TO_BE(draft->outermost->trace_id[1]) };

	memcpy(draft->trace->id, id, sizeof(id));
}

static uint64_t outside_parent(const struct request *outermost, const struct span_options *options)
{
	if (!outermost->outside_parent && outermost->has_parent && options->remote_parents)
		return ids_span_id(outermost, outermost->parent_id);
	return outermost->outside_parent;
}

static nanos_t latest_end(const struct tree *tree)
{
	nanos_t end = 0;

	array_each(struct node, node, tree->nodes)
		end = MAX(end, node->end);
	return end - tree->wall_offset;
}

/* A trace's times are rounded, and its totals must still add up to its duration. */
static void round_cause(struct cause *cause, const struct path *rounded)
{
	nanos_t elsewhere = cause->totals[cause->activity] - cause->culprit_time;

	memset(cause->totals, 0, sizeof(cause->totals));
	cause->duration = cause->behind = 0;
	array_each(const struct interval, segment, &rounded->segments) {
		cause->duration += segment->end - segment->start;
		cause->totals[segment->activity] += segment->end - segment->start;
		cause->behind +=
			segment_is_behind(rounded, segment) ? segment->end - segment->start : 0;
	}
	if (cause->culprit_time)
		cause->culprit_time = MAX(0, cause->totals[cause->activity] - elsewhere);
}

struct trace *trace_head(const struct request *outermost, const struct cause *cause)
{
	const struct process *process = outermost->root.timeline->process;
	struct trace_draft draft = { trace_new(), .outermost = outermost };
	struct trace *trace = draft.trace;
	g_autofree char *name = template_name(&outermost->root);

	set_ids(&draft);
	trace_add_span(trace, NO_INDEX, trace_add_resource(trace, process_label(process)), 1, name);
	draft_describe_process(&draft, trace_resource(trace, 0)->attrs, process);

	struct span *root = trace_span(trace, 0);

	root->start = outermost->root.start + outermost->wall_offset;
	root->end = root->start + cause->duration;
	for (uint32_t i = MIN(outermost->n_calls, MAX_CALLS_IN_HEAD); i--;)
		if (outermost->calls[i]->is_root)
			draft_describe_hit(&draft, root->attrs, outermost->calls[i]);
	draft_describe_hit(&draft, root->attrs, &outermost->root);
	if (outermost->peer)
		draft_describe_object(trace, root->attrs, outermost->peer);
	draft_describe_root(&draft, cause);
	return trace;
}

struct trace *trace_from_path(struct path *path, const struct model *model,
			      const struct span_options *options)
{
	g_autoptr(GHashTable) resources = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) lanes = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) timelines = g_ptr_array_new();
	struct trace_draft draft = { trace_new(), { 0 },     path->outermost, resources,
				     lanes,       timelines, model->now };
	struct tree *tree = &draft.tree;
	struct cause cause;

	cause_from_path(&cause, path);
	tree_build(tree, path, model->now, options->min_wait);
	tree_shape(tree);
	set_ids(&draft);
	add_spans(&draft);
	trace_span(draft.trace, 0)->parent_id = outside_parent(draft.outermost, options);
	for (uint32_t i = 0; i < path->segments.len; i++)
		if (path_segment(path, i)->start < path_segment(path, i)->end)
			add_steps(&draft, path_segment(path, i), tree_holder(tree, i));
	array_each(struct node, node, tree->nodes)
		if (node->span != NO_INDEX)
			draft_describe_node(&draft, node);
	round_cause(&cause, path);
	draft_describe_root(&draft, &cause);
	if (path->coarse)
		attr_set_bool(draft.trace, trace_span(draft.trace, 0)->attrs, "waitspan.coarse",
			      true);
	add_marks(&draft);
	if (options->lanes || options->edges)
		draft_add_edges(&draft);
	if (options->lanes)
		draft_fill_lanes(&draft, model, draft.outermost->root.start, latest_end(tree));
	tree_clear(tree);
	return draft.trace;
}

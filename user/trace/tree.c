#include "trace/tree.h"

struct tree_builder {
	struct tree *tree;
	const struct path *path;
	const struct request *outermost;
	nanos_t min_wait;
	const struct interval *segment; /* the one being placed, in the tree's times */
	uint32_t *hop_nodes;            /* once known, the node that each hop's content goes in */
	bool *hop_folded;               /* the hop is inside a wait too short for a node */
};

static uint32_t add_node(struct tree *tree, struct node node)
{
	node.last_child = node.span = NO_INDEX;
	node.absorbed_by = tree->nodes->len;
	return g_array_append_val(tree->nodes, node)->len - 1;
}

static bool is_own(const struct request *outermost, const struct call *call)
{
	return call == &outermost->root || (call_is_of(call, outermost) && call->index != UNLISTED);
}

static uint32_t own_node(const struct tree *tree, const struct call *call)
{
	return call->index == UNLISTED ? 0 : tree_own_node(tree, call);
}

/* A call's parent is the enclosing call of its request, else its root. */
static uint32_t parent_of(const struct tree *tree, const struct call *call)
{
	const struct request *request = call->is_root ? call->request->parent : call->request;

	/* A root that came by a key hangs on its sender's root. */
	if (!call->is_root || !call->handoff.from)
		for (const struct call *up = call->caller; up; up = up->caller)
			if (up->request == request && is_own(request->outermost, up))
				return own_node(tree, up);
	return own_node(tree, &request->root);
}

static uint32_t add_own(struct tree *tree, const struct call *call, uint32_t parent, nanos_t now)
{
	nanos_t end = call->is_root ? call->request->end : call->end;

	return add_node(tree,
			(struct node){ .kind = NODE_OWN,
				       .parent = parent,
				       .start = tree_time(tree, call->start),
				       .end = tree_time(tree, MAX(call->start, MIN(end, now))),
				       .timeline = call->timeline,
				       .call = call });
}

static void add_own_calls(struct tree *tree, const struct request *outermost, nanos_t now)
{
	add_own(tree, &outermost->root, NO_INDEX, now);
	for (uint32_t i = 0; i < outermost->n_calls; i++) {
		const struct call *call = outermost->calls[i];
		uint32_t node = parent_of(tree, call);

		if (call->kind == CALL_TIMED || call->is_root)
			node = add_own(tree, call, node,
				       outermost->unfinished ? outermost->end : now);
		g_array_append_val(tree->own_nodes, node);
	}
}

/* The child that the path was just in, if it is the same one; else a new one. */
static uint32_t enter(struct tree_builder *builder, uint32_t parent, struct node node)
{
	uint32_t last = tree_node(builder->tree, parent)->last_child;
	const struct node *previous = last == NO_INDEX ? NULL : tree_node(builder->tree, last);

	if (previous && previous->kind == node.kind && previous->subject == node.subject &&
	    previous->runnable == node.runnable && previous->end == builder->segment->start)
		return last;
	node.parent = parent;
	node.start = node.end = builder->segment->start;
	last = add_node(builder->tree, node);
	tree_node(builder->tree, parent)->last_child = last;
	return last;
}

static uint32_t enter_work(struct tree_builder *builder, uint32_t parent,
			   const struct timeline *timeline, const struct request *request)
{
	return enter(builder, parent,
		     (struct node){ .kind = NODE_WORK,
				    .subject = timeline,
				    .timeline = timeline,
				    .request = request });
}

/* Enters the calls from below `outside` down to `call`, but for the request's own. */
static uint32_t enter_calls(struct tree_builder *builder, uint32_t node, const struct call *call,
			    const struct call *outside)
{
	if (!call || call == outside)
		return node;
	node = enter_calls(builder, node, call->caller, outside);
	if (is_own(builder->outermost, call)) {
		tree_node(builder->tree, own_node(builder->tree, call))->on_path = true;
		return node;
	}
	return enter(builder, node,
		     (struct node){ .kind = NODE_FOREIGN,
				    .subject = call,
				    .timeline = call->timeline,
				    .call = call });
}

static uint32_t place_in_stretch(struct tree_builder *builder, const struct hop *hop,
				 const struct context *context)
{
	const struct call *own = context->call, *outside;

	while (own && !is_own(builder->outermost, own))
		own = own->caller;
	uint32_t node = own_node(builder->tree, own ?: &hop->request->root);

	if (!own && hop->timeline != hop->request->root.timeline)
		node = enter_work(builder, node, hop->timeline, NULL);
	/* Calls that were open before the request began are around it, not in it. */
	for (outside = context->call; outside && outside != own; outside = outside->caller)
		if (outside->start < builder->outermost->root.start)
			break;
	return enter_calls(builder, node, context->call, outside);
}

static uint32_t place(struct tree_builder *builder, uint32_t index, const struct context *context);

static uint32_t enter_wait(struct tree_builder *builder, uint32_t parent, struct node node)
{
	node.kind = NODE_WAIT;
	node.subject = node.wait;
	return enter(builder, parent, node);
}

/* A segment may be a part of its wait, or stand for the earlier ones too. */
static bool is_brief(const struct tree_builder *builder, const struct interval *segment)
{
	const struct wait *wait = segment->wait;
	nanos_t length = segment->state == INTERVAL_RUNNABLE ? wait->end - wait->woken
							     : wait->woken - wait->start;

	return length < builder->min_wait && segment->end - segment->start <= builder->min_wait;
}

static uint32_t open_wake(struct tree_builder *builder, uint32_t index)
{
	const struct hop *hop = path_hop(builder->path, index);
	uint32_t node = place(builder, hop->parent, hop->context);
	const struct request *request = timeline_context_at(hop->timeline, hop->start)->request;

	if (builder->hop_folded[hop->parent] || hop->end - hop->start < builder->min_wait) {
		builder->hop_folded[index] = true;
		return node;
	}
	if (hop->wait)
		node = enter_wait(
			builder, node,
			(struct node){ .wait = hop->wait,
				       .timeline = path_hop(builder->path, hop->parent)->timeline,
				       .other = hop->timeline });
	return enter_work(builder, node, hop->timeline,
			  request ?: timeline_context_at(hop->timeline, hop->end - 1)->request);
}

static uint32_t open_handoff(struct tree_builder *builder, uint32_t index)
{
	const struct hop *hop = path_hop(builder->path, index);
	uint32_t parent = own_node(builder->tree, hop->sender ?: &hop->request->root);

	builder->hop_folded[index] = hop->sender && hop->end - hop->start < builder->min_wait;
	if (builder->hop_folded[index])
		return parent;
	return enter(builder, parent,
		     (struct node){ .kind = NODE_HANDOFF,
				    .subject = hop,
				    .timeline = hop->timeline,
				    .key = hop->handoff.key });
}

/* The node for what the hop's thread did in this context. */
static uint32_t place(struct tree_builder *builder, uint32_t index, const struct context *context)
{
	const struct hop *hop = path_hop(builder->path, index);
	uint32_t *node = &builder->hop_nodes[index];

	if (hop->kind == HOP_STRETCH)
		return place_in_stretch(builder, hop, context);
	if (*node == NO_INDEX)
		*node = hop->kind == HOP_WAKE ? open_wake(builder, index)
					      : open_handoff(builder, index);
	if (builder->hop_folded[index])
		return *node;
	if (hop->kind == HOP_WAKE)
		return enter_calls(builder, *node, context->call, NULL);
	if (!context->call || is_own(builder->outermost, context->call))
		return *node;
	return enter_calls(builder, enter_work(builder, *node, hop->timeline, NULL), context->call,
			   NULL);
}

static uint32_t place_segment(struct tree_builder *builder, const struct interval *segment)
{
	builder->segment = segment;

	uint32_t holder = place(builder, segment->hop, segment->context);

	if (segment->wait && !builder->hop_folded[segment->hop] && !is_brief(builder, segment))
		holder = enter_wait(
			builder, holder,
			(struct node){ .wait = segment->wait,
				       .timeline = segment->timeline,
				       .other = segment->other,
				       .runnable = segment->state == INTERVAL_RUNNABLE });
	for (uint32_t i = holder; i != NO_INDEX; i = tree_node(builder->tree, i)->parent) {
		struct node *node = tree_node(builder->tree, i);

		node->on_path = true;
		node->totals[segment->activity] += segment->end - segment->start;
		if (node->kind != NODE_OWN)
			node->end = segment->end;
	}
	return holder;
}

void tree_build(struct tree *tree, struct path *path, nanos_t now, nanos_t min_wait)
{
	g_autofree uint32_t *hop_nodes = g_new(uint32_t, path->hops.len);
	g_autofree bool *hop_folded = g_new0(bool, path->hops.len);
	struct tree_builder builder = { tree, path,      path->outermost, min_wait,
					NULL, hop_nodes, hop_folded };

	*tree = (struct tree){
		.path = path,
		.wall_offset = path->outermost->wall_offset,
		.nodes = g_array_new(FALSE, FALSE, sizeof(struct node)),
		.holders = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.own_nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	for (uint32_t i = 0; i < path->hops.len; i++)
		hop_nodes[i] = NO_INDEX;
	add_own_calls(tree, path->outermost, now);
	tree_node(tree, 0)->on_path = true;
	array_each(struct interval, segment, &path->segments) {
		segment->start = tree_time(tree, segment->start);
		segment->end = tree_time(tree, segment->end);

		uint32_t holder =
			segment->start < segment->end ? place_segment(&builder, segment) : 0;

		g_array_append_val(tree->holders, holder);
	}
}

void tree_clear(struct tree *tree)
{
	g_array_unref(tree->nodes);
	g_array_unref(tree->holders);
	g_array_unref(tree->own_nodes);
}

uint32_t tree_survivor(const struct tree *tree, uint32_t node)
{
	while (tree_node(tree, node)->absorbed_by != node)
		node = tree_node(tree, node)->absorbed_by;
	return node;
}

const char *node_thread_name(const struct tree *tree, const struct node *node)
{
	nanos_t middle = node->start + (node->end - node->start) / 2 - tree->wall_offset;

	if (node->kind == NODE_OWN && !node->mixed)
		return timeline_name_at(node->timeline, node->call->is_root
								? node->call->request->opened
								: node->call->start);
	return timeline_name_at(node->timeline, node->kind == NODE_HANDOFF
							? node->end - tree->wall_offset
							: middle);
}

enum activity node_activity(const struct node *node)
{
	enum activity largest = ACTIVITY_UNKNOWN;

	for (int activity = 0; activity < N_ACTIVITIES; activity++)
		if (node->totals[activity] > node->totals[largest])
			largest = activity;
	return largest;
}

/* Joins a set's spans to their parents, and copies each tree out as a trace. */
#include <string.h>

#include "base/compare.h"
#include "import/span_path.h"
#include "import/span_set.h"
#include "import/span_skew.h"
#include "import/span_times.h"

struct span_node {
	const struct span_origin *origin;
	struct span *span;
	struct span_node *parent, *first_child, *next_sibling;
	struct span_node *climber; /* the node from which the search for a root first got here */
	uint32_t index, depth;     /* in its trace */
};

static int compare_ids(const struct span_node *a, const struct span_node *b)
{
	return memcmp(a->origin->trace_id, b->origin->trace_id, 16)
		       ?: ORDER(a->span->id, b->span->id);
}

/* Equal for copies of one span. */
static int compare_nodes(const void *left, const void *right)
{
	const struct span_node *a = left, *b = right;
	int by_time = ORDER(a->span->start, b->span->start) ?: ORDER(a->span->end, b->span->end);
	int by_name = ORDER(a->span->kind, b->span->kind) ?: strcmp(a->span->name, b->span->name);

	return compare_ids(a, b) ?: by_time ?: by_name;
}

static int compare_starts(const void *left, const void *right)
{
	const struct span_node *a = *(struct span_node *const *)left,
			       *b = *(struct span_node *const *)right;

	return ORDER(a->span->start, b->span->start) ?: compare_nodes(a, b);
}

static GArray *distinct_nodes(struct span_set *set)
{
	GArray *nodes = g_array_new(FALSE, TRUE, sizeof(struct span_node));
	guint kept = 0;

	g_array_set_size(nodes, set->pool->spans->len);
	struct span_node *all = (void *)nodes->data;

	for (guint i = 0; i < nodes->len; i++) {
		all[i].origin = &g_array_index(set->origins, struct span_origin, i);
		all[i].span = trace_span(set->pool, i);
	}
	g_array_sort(nodes, compare_nodes);
	for (guint i = 0; i < nodes->len; i++) {
		if (!all[i].span->id)
			set->unidentified_spans++;
		else if (!kept || compare_nodes(&all[kept - 1], &all[i]))
			all[kept++] = all[i];
	}
	return g_array_set_size(nodes, kept);
}

/* In Zipkin's style, both ends of a call have one id. Returns the other end, or NULL. */
static struct span_node *twin_of(const GArray *nodes, struct span_node *node, enum span_kind kind)
{
	struct span_node *first = (void *)nodes->data, *last = first + nodes->len - 1;

	for (struct span_node *twin = node > first ? node - 1 : node; twin <= MIN(node + 1, last);
	     twin++)
		if (twin != node && twin->span->kind == kind && !compare_ids(twin, node))
			return twin;
	return NULL;
}

static struct span_node *find_parent(const GArray *nodes, struct span_node *node)
{
	struct span_node *all = (void *)nodes->data;
	struct span_node wanted = { node->origin,
				    .span = &(struct span){ .id = node->span->parent_id } };
	guint low = 0, high = nodes->len;

	if (node->span->kind == SPAN_SERVER && twin_of(nodes, node, SPAN_CLIENT))
		return twin_of(nodes, node, SPAN_CLIENT);
	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (compare_ids(&all[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == nodes->len || compare_ids(&all[low], &wanted))
		return NULL;
	return twin_of(nodes, &all[low], SPAN_SERVER) ?: &all[low];
}

/* Where parents form a loop, the span at which a climb meets itself becomes a root. */
static void break_loops(const GPtrArray *by_start)
{
	for (guint i = 0; i < by_start->len; i++) {
		struct span_node *from = by_start->pdata[i], *node = from;

		for (; node && !node->climber; node = node->parent)
			node->climber = from;
		if (node && node->climber == from)
			node->parent = NULL;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): the JSON parser limits the depth. */
static void copy_attrs(struct trace *trace, GArray *to, const GArray *from)
{
	array_each(const struct attr, original, from) {
		struct attr attr = *original;

		attr.key = trace_text(trace, attr.key);
		if (attr.type == ATTR_TEXT || attr.type == ATTR_BYTES) {
			attr.text = trace_text(trace, attr.text);
		} else if (attr.type == ATTR_ARRAY || attr.type == ATTR_MAP) {
			attr.items = trace_attrs(trace);
			copy_attrs(trace, attr.items, original->items);
		}
		g_array_append_val(to, attr);
	}
}

static uint32_t copy_resource(struct trace *trace, GHashTable *copies, struct resource *original)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(copies, original));

	if (number)
		return number - 1;
	uint32_t index =
		trace_add_resource(trace, *original->label ? original->label : UNKNOWN_SERVICE);

	copy_attrs(trace, trace_resource(trace, index)->attrs, original->attrs);
	g_hash_table_insert(copies, original, GUINT_TO_POINTER(index + 1));
	return index;
}

static void copy_span(struct trace *trace, struct span_node *node, uint32_t resource)
{
	const struct span *from = node->span;
	bool shares_id = node->parent && node->parent->span->id == from->id;

	node->depth = node->parent ? node->parent->depth + 1 : 0;
	node->index =
		trace_add_span(trace, node->parent ? node->parent->index : NO_INDEX, resource,
			       shares_id ? hash_mix(from->id, SPAN_SERVER) : from->id, from->name);
	struct span *span = trace_span(trace, node->index);

	if (!node->parent)
		span->parent_id = from->parent_id;
	span->kind = from->kind;
	span->start = from->start;
	span->end = from->end;
	span->status = from->status;
	span->status_message = trace_text(trace, from->status_message);
	span->trace_state = trace_text(trace, from->trace_state);
	span->scope_name = trace_text(trace, from->scope_name);
	span->scope_version = trace_text(trace, from->scope_version);
	copy_attrs(trace, span->attrs, from->attrs);
	if (from->events)
		array_each(const struct span_event, event, from->events)
			copy_attrs(trace,
				   trace_add_event(trace, node->index, event->time, event->name),
				   event->attrs);
	if (from->links)
		array_each(const struct span_link, link, from->links)
			copy_attrs(
				trace,
				trace_add_link(trace, node->index, link->trace_id, link->span_id),
				link->attrs);
}

/* The node after `node` when parents come before their children. */
static struct span_node *next_in_tree(struct span_node *node)
{
	if (node->first_child)
		return node->first_child;
	while (node && !node->next_sibling)
		node = node->parent;
	return node ? node->next_sibling : NULL;
}

static bool copy_tree(struct span_set *set, struct span_node *root, struct trace *trace,
		      GError **error)
{
	g_autoptr(GHashTable) resources = g_hash_table_new(NULL, NULL);
	char id[33];

	memcpy(trace->id, root->origin->trace_id, sizeof(trace->id));
	for (struct span_node *node = root; node; node = next_in_tree(node)) {
		struct resource *resource = trace_resource(set->pool, node->span->resource);

		trace->cause.incomplete |= node->origin->is_partial;
		copy_span(trace, node, copy_resource(trace, resources, resource));
		if (node->depth == MAX_SPAN_DEPTH)
			return fail(error,
				    "trace %s nests over %d spans deep\n  remove it from the file",
				    trace_id_text(trace, id), MAX_SPAN_DEPTH);
	}
	return true;
}

bool span_set_traces(struct span_set *set, trace_fn *take, void *context, GError **error)
{
	g_autoptr(GArray) nodes = distinct_nodes(set);
	g_autoptr(GPtrArray) by_start = g_ptr_array_sized_new(nodes->len);

	array_each(struct span_node, node, nodes) {
		node->parent = find_parent(nodes, node);
		g_ptr_array_add(by_start, node);
	}
	g_ptr_array_sort(by_start, compare_starts);
	break_loops(by_start);
	for (guint i = by_start->len; i--;) {
		struct span_node *node = by_start->pdata[i];

		if (node->parent) {
			node->next_sibling = node->parent->first_child;
			node->parent->first_child = node;
		}
	}
	for (guint i = 0; i < by_start->len; i++) {
		struct span_node *root = by_start->pdata[i];

		if (root->parent)
			continue;
		g_autoptr(Trace) trace = trace_new();

		if (!copy_tree(set, root, trace, error))
			return false;
		set->partial_traces += trace->cause.incomplete;
		span_times_mend(trace, set);
		nanos_t skew = span_skew_correct(trace);

		set->skewed_traces += skew != 0;
		set->largest_skew = MAX(set->largest_skew, skew);
		span_path_mark(trace);
		take(trace, context);
	}
	return true;
}

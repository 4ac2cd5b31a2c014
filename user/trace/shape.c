/*
 * Jaeger draws a critical path from the tree's shape alone: from a span's end it enters the child
 * that ends last, and from that one's start the sibling that ends last strictly before it.
 */
#include "trace/tree.h"

static int by_parent_and_start(const void *a, const void *b, void *tree)
{
	uint32_t i = *(const uint32_t *)a, k = *(const uint32_t *)b;
	const struct node *x = tree_node((struct tree *)tree, i);
	const struct node *y = tree_node((struct tree *)tree, k);

	if (x->parent != y->parent)
		return x->parent < y->parent ? -1 : 1;
	if (x->start != y->start)
		return x->start < y->start ? -1 : 1;
	return i < k ? -1 : 1;
}

static bool survives(const struct tree *tree, uint32_t index)
{
	return tree_node(tree, index)->absorbed_by == index;
}

/* Every surviving node but the root, with siblings together and parents before children. */
static GArray *families(struct tree *tree)
{
	GArray *order = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t i = 1; i < tree->nodes->len; i++)
		if (survives(tree, i))
			g_array_append_val(order, i);
	g_array_sort_with_data(order, by_parent_and_start, tree);
	return order;
}

static bool same_name(const struct node *a, const struct node *b)
{
	if (a->kind != b->kind || a->timeline != b->timeline)
		return false;
	if (a->kind == NODE_WAIT)
		return node_activity(a) == node_activity(b);
	return a->call ? a->call->name == b->call->name : a->key == b->key;
}

static void absorb(struct tree *tree, uint32_t into, uint32_t index)
{
	struct node *kept = tree_node(tree, into), *gone = tree_node(tree, index);

	gone->absorbed_by = into;
	kept->merged += 1 + gone->merged;
	if (gone->parent != kept->parent)
		return;
	kept->mixed |= gone->mixed || !same_name(kept, gone);
	kept->end = MAX(kept->end, gone->end);
	kept->on_path |= gone->on_path;
	for (int activity = 0; activity < N_ACTIVITIES; activity++)
		kept->totals[activity] += gone->totals[activity];
}

/* Runs of siblings shorter than `grain` become one span. Returns how many spans are left. */
static uint32_t merge_runs(struct tree *tree, nanos_t grain, bool any_name, uint32_t count)
{
	g_autoptr(GArray) order = families(tree);
	uint32_t run = NO_INDEX;

	array_each(uint32_t, index, order) {
		const struct node *node = tree_node(tree, *index);
		const struct node *parent = tree_node(tree, node->parent);
		const struct node *first = run == NO_INDEX ? NULL : tree_node(tree, run);
		bool brief = node->end - node->start < grain;

		if (!survives(tree, node->parent) ||
		    (any_name && node->parent && parent->end - parent->start < grain)) {
			absorb(tree, tree_survivor(tree, node->parent), *index);
			count--;
		} else if (brief && first && first->parent == node->parent &&
			   (any_name || same_name(first, node))) {
			absorb(tree, run, *index);
			count--;
		} else {
			run = brief ? *index : NO_INDEX;
		}
	}
	return count;
}

static void merge_repeats(struct tree *tree)
{
	uint32_t count = tree->nodes->len;

	for (nanos_t grain = MICROSECOND; count > MAX_SPANS; grain *= 2) {
		count = merge_runs(tree, grain, false, count);
		/* Mixing names loses more, so it lags behind. */
		if (count > MAX_SPANS && grain >= 16 * MICROSECOND)
			count = merge_runs(tree, grain / 16, true, count);
	}
}

static bool holds_path(const struct node *node)
{
	return node->totals[node_activity(node)] > 0;
}

/* Of siblings that touch, Jaeger skips the earlier; so that one ends a microsecond sooner. */
static void part_siblings(struct tree *tree, const uint32_t *siblings, uint32_t count)
{
	const struct node *parent = tree_node(tree, tree_node(tree, siblings[0])->parent);
	const struct node *next = NULL;

	for (uint32_t i = count; i--;) {
		struct node *node = tree_node(tree, siblings[i]);

		/* The parent was cut short, and this ended with it. */
		if (node->end > parent->end &&
		    (node->kind != NODE_OWN || node->end - parent->end == MICROSECOND))
			node->end = MAX(node->start, parent->end);
		if (!holds_path(node))
			continue;
		if (next && node->end == next->start && node->end > node->start)
			node->end -= MICROSECOND;
		if (node->end == node->start && node->kind != NODE_OWN)
			node->absorbed_by = node->parent;
		else
			next = node;
	}
}

static int by_end(const void *a, const void *b, void *tree)
{
	const struct node *x = tree_node((struct tree *)tree, *(const uint32_t *)a);
	const struct node *y = tree_node((struct tree *)tree, *(const uint32_t *)b);

	return x->end != y->end ? (x->end < y->end ? -1 : 1) : holds_path(x) - holds_path(y);
}

/* Takes Jaeger's walk, and marks each sibling off the path that it would enter. */
static void detach_bystanders(struct tree *tree, uint32_t *siblings, uint32_t count)
{
	const struct node *parent = tree_node(tree, tree_node(tree, siblings[0])->parent);
	nanos_t before = NEVER;

	if (!holds_path(parent))
		return;
	g_qsort_with_data(siblings, count, sizeof(*siblings), by_end, tree);
	for (uint32_t i = count; i--;) {
		struct node *node = tree_node(tree, siblings[i]);

		if (!survives(tree, siblings[i]) || node->start >= parent->end ||
		    node->end >= before)
			continue;
		if (holds_path(node))
			before = node->start;
		else
			node->detached = node->end - node->start > MICROSECOND;
	}
}

void tree_shape(struct tree *tree)
{
	merge_repeats(tree);

	g_autoptr(GArray) order = families(tree);
	uint32_t *all = (uint32_t *)order->data;

	for (uint32_t first = 0, next; first < order->len; first = next) {
		uint32_t parent = tree_node(tree, all[first])->parent;

		for (next = first;
		     next < order->len && tree_node(tree, all[next])->parent == parent;)
			next++;
		for (uint32_t i = first; i < next && !survives(tree, parent); i++)
			tree_node(tree, all[i])->absorbed_by = parent;
		if (!survives(tree, parent))
			continue;
		part_siblings(tree, all + first, next - first);
		detach_bystanders(tree, all + first, next - first);
	}
}

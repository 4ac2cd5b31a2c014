#include "import/tree_path.h"

#include "base/compare.h"

/* A node as its parent sees it: clipped. */
struct tree_child {
	nanos_t start, end;
	uint32_t parent, node;
};

struct tree_visit {
	struct tree_child self;
	uint32_t next_child;
};

/* Siblings together, the last to end first. Of those that end together, the longest. */
static int compare_children(const void *left, const void *right)
{
	const struct tree_child *a = left, *b = right;
	int by_time = ORDER(b->end, a->end) ?: ORDER(a->start, b->start);

	return ORDER(a->parent, b->parent) ?: by_time ?: ORDER(a->node, b->node);
}

/* Those that can be on the path, and an end marker. */
static GArray *sorted_children(const GArray *nodes)
{
	GArray *children = g_array_new(FALSE, FALSE, sizeof(struct tree_child));
	g_autofree struct tree_child *clipped = g_new(struct tree_child, nodes->len);

	for (uint32_t i = 0; i < nodes->len; i++) {
		const struct tree_node *node = &g_array_index(nodes, struct tree_node, i);

		clipped[i] = (struct tree_child){ node->start, node->end, node->parent, i };
		if (!i)
			continue;
		clipped[i].start = MAX(node->start, clipped[node->parent].start);
		clipped[i].end = MIN(node->end, clipped[node->parent].end);
		if (clipped[i].start < clipped[i].end && !node->detached)
			g_array_append_val(children, clipped[i]);
	}
	g_array_sort(children, compare_children);
	return g_array_append_vals(children, &(struct tree_child){ .parent = NO_INDEX }, 1);
}

static void give_back_to(GArray *sections, uint32_t node, nanos_t start, nanos_t *now)
{
	struct tree_section section = { start, *now, node };

	if (start < *now)
		g_array_append_val(sections, section);
	*now = start;
}

static int compare_sections(const void *a, const void *b)
{
	return ORDER(((struct tree_section *)a)->start, ((struct tree_section *)b)->start);
}

GArray *tree_path(GArray *nodes)
{
	struct tree_node *all = (void *)nodes->data;
	GArray *sections = g_array_new(FALSE, FALSE, sizeof(struct tree_section));
	g_autoptr(GArray) children = sorted_children(nodes);
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct tree_visit));
	g_autofree uint32_t *first_child = g_new0(uint32_t, nodes->len);
	nanos_t now = all[0].end;

	for (guint i = children->len - 1; i--;)
		first_child[g_array_index(children, struct tree_child, i).parent] = i;
	g_array_append_vals(
		stack, &(struct tree_visit){ { .start = all[0].start, now }, first_child[0] }, 1);
	while (stack->len) {
		struct tree_visit *visit = &g_array_index(stack, struct tree_visit, stack->len - 1);
		struct tree_child child =
			g_array_index(children, struct tree_child, visit->next_child++);
		uint32_t node = visit->self.node;

		all[node].on_path = true;
		if (child.parent != node) {
			give_back_to(sections, node, visit->self.start, &now);
			g_array_set_size(stack, stack->len - 1);
		} else if (child.end <= now) {
			give_back_to(sections, node, child.end, &now);
			g_array_append_vals(
				stack, &(struct tree_visit){ child, first_child[child.node] }, 1);
		}
	}
	g_array_sort(sections, compare_sections);
	return sections;
}

#include "exporter/views/outline.h"

#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/text.h"
#include "exporter/views/wording.h"

/* Bounds the recursion and the indent, whatever the depth of an imported tree. */
#define MAX_DEPTH 64
#define MAX_INDENT 8

/* Sibling spans of one name, thread and process, taken together. */
struct outline_node {
	const struct span *span; /* the first of them */
	struct outline_node *parent;
	GPtrArray *children; /* the longest first */
	unsigned depth;
	nanos_t total, spent[N_ACTIVITIES];       /* on the path, with the children's */
	const struct step *longest[N_ACTIVITIES]; /* likewise */
};

struct outline {
	const struct trace *trace;
	GPtrArray *nodes; /* parents first */
};

struct outline_row {
	const struct outline_node *node;
	const struct outline_node
		*awaited; /* another thread's work that took most of its time, or NULL */
	unsigned indent;
	uint32_t resource_above;
	bool leaf, has_rows_below;
};

static void node_free(void *data)
{
	struct outline_node *node = data;

	g_ptr_array_unref(node->children);
	g_free(node);
}

static struct outline_node *add_node(struct outline *outline, struct outline_node *parent,
				     const struct span *span)
{
	struct outline_node *node = g_new0(struct outline_node, 1);

	node->span = span;
	node->parent = parent;
	node->children = g_ptr_array_new();
	if (parent) {
		node->depth = parent->depth + 1;
		g_ptr_array_add(parent->children, node);
	}
	g_ptr_array_add(outline->nodes, node);
	return node;
}

/* Returns the node of each span. */
static struct outline_node **merge_spans(struct outline *outline)
{
	const struct trace *trace = outline->trace;
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct outline_node **nodes = g_new(struct outline_node *, trace->spans->len);

	nodes[0] = add_node(outline, NULL, trace_span(trace, 0));
	for (guint i = 1; i < trace->spans->len; i++) {
		const struct span *span = trace_span(trace, i);
		struct outline_node *parent = nodes[span->parent == NO_INDEX ? 0 : span->parent];

		if (parent->depth == MAX_DEPTH)
			parent = parent->parent;
		char *key = g_strdup_printf("%p %u %s\n%s", (void *)parent, span->resource,
					    span_thread(trace, span) ?: "", span->name);

		nodes[i] = g_hash_table_lookup(known, key) ?: add_node(outline, parent, span);
		g_hash_table_insert(known, key, nodes[i]);
	}
	return nodes;
}

static void charge(struct outline_node *node, const struct step *step)
{
	nanos_t length = step->end - step->start;

	for (; node; node = node->parent) {
		const struct step **longest = &node->longest[step->activity];

		node->total += length;
		node->spent[step->activity] += length;
		if (!*longest || (*longest)->end - (*longest)->start < length)
			*longest = step;
	}
}

static int longest_first(const void *a, const void *b)
{
	const struct outline_node *const *x = a, *const *y = b;

	return ORDER((*y)->total, (*x)->total);
}

struct outline *outline_new(const struct trace *trace)
{
	struct outline *outline = g_new0(struct outline, 1);

	outline->trace = trace;
	outline->nodes = g_ptr_array_new_with_free_func(node_free);
	g_autofree struct outline_node **nodes = merge_spans(outline);

	array_each(const struct step, step, trace->steps)
		charge(nodes[step->span], step);
	for (guint i = 0; i < outline->nodes->len; i++)
		g_ptr_array_sort(((struct outline_node *)outline->nodes->pdata[i])->children,
				 longest_first);
	return outline;
}

void outline_free(struct outline *outline)
{
	g_ptr_array_unref(outline->nodes);
	g_free(outline);
}

/* Its longest child, if that is a call with nearly all of its time. */
static const struct outline_node *main_call(const struct outline_node *node)
{
	const struct outline_node *child = node->children->len ? node->children->pdata[0] : NULL;

	if (child && child->span->role == SPAN_ROLE_CALL && child->total >= node->total * 0.9)
		return child;
	return NULL;
}

/* Finds what is under `node` and took at least `least`, looking through waits. */
static void find_notable(const struct outline_node *node, nanos_t least, GPtrArray *found)
{
	for (guint i = 0; i < node->children->len; i++) {
		struct outline_node *child = node->children->pdata[i];

		if (child->total < least)
			break;
		if (child->span->role == SPAN_ROLE_WAIT)
			find_notable(child, least, found);
		else
			g_ptr_array_add(found, child);
	}
}

/* How much is shown. */
struct outline_detail {
	double least;  /* of the request's time */
	bool wrappers; /* calls that do little but make another */
};

struct outline_plan {
	GArray *rows;
	nanos_t least;
	bool wrappers;
};

static void plan_rows(struct outline_plan *plan, const struct outline_node *node, unsigned indent,
		      uint32_t resource_above)
{
	g_autoptr(GPtrArray) notable = g_ptr_array_new();
	struct outline_row row = { .node = node,
				   .indent = indent,
				   .resource_above = resource_above };
	nanos_t explained = 0;

	find_notable(node, plan->least, notable);
	g_ptr_array_sort(notable, longest_first);
	for (guint i = 0; i < notable->len; i++)
		explained += ((struct outline_node *)notable->pdata[i])->total;
	const struct outline_node *first = notable->len ? notable->pdata[0] : NULL;

	if (first && first->span->role == SPAN_ROLE_WORK && first->total * 2 >= node->total)
		row.awaited = first;
	row.leaf = explained * 2 < node->total;
	row.has_rows_below = first;
	bool named_above =
		node->span->role == SPAN_ROLE_WORK && plan->rows->len &&
		g_array_index(plan->rows, struct outline_row, plan->rows->len - 1).awaited == node;
	bool skipped = node->parent ? first && main_call(node) && (named_above || !plan->wrappers)
				    : !row.leaf && !row.awaited;

	if (!skipped)
		g_array_append_val(plan->rows, row);
	for (guint i = 0; i < notable->len; i++)
		plan_rows(plan, notable->pdata[i], indent + !skipped,
			  skipped ? resource_above : node->span->resource);
}

/* "83.5 sleep | 7.6 disk", in the unit that the node's total is written in. */
static void render_breakdown(const struct outline_node *node, struct lines *lines)
{
	nanos_t left[N_ACTIVITIES];
	double unit = 1;

	memcpy(left, node->spent, sizeof(left));
	while (unit < SECOND && node->total / unit >= 999.5)
		unit *= 1000;
	for (int shown = 0; shown < 4; shown++) {
		enum activity activity = activity_largest(left);
		double amount = left[activity] / unit;

		if (!left[activity] || (shown && left[activity] < node->total / 100))
			break;
		g_autofree char *part =
			g_strdup_printf("%s%.*f %s", shown ? " | " : "   ",
					node->total / unit < 9.995 ? 2 : node->total / unit < 99.95,
					amount, activity_name(activity));

		if (shown && strlen(part) > lines_room(lines))
			break;
		lines_add(lines, shown ? STYLE_PLAIN : STYLE_CAUSE, "%s", part);
		left[activity] = 0;
	}
}

/* Names where the time went only if one step is most of it: a sum may have many places. */
static void render_place(const struct outline_node *node, struct lines *lines)
{
	enum activity activity = activity_largest(node->spent);
	const struct step *step = node->longest[activity];
	g_autofree char *object = step ? step_object_text(step) : NULL;
	const char *place = object ?: step ? step->function : NULL;

	if (!place || (!object && !strcmp(place, node->span->name)) || lines_room(lines) < 20 ||
	    (step->end - step->start) * 2 < node->spent[activity])
		return;
	g_autofree char *shown = text_fit(place, lines_room(lines) - 5);

	lines_add(lines, STYLE_DIM, "   (%s)", shown);
}

static void render_row(const struct trace *trace, const struct outline_row *row,
		       struct lines *lines)
{
	const struct outline_node *node = row->node;
	const char *thread = span_thread(trace, node->span);
	const char *name = node->span->role == SPAN_ROLE_WORK && thread
				   ? thread
				   : function_short_name(node->span->name);

	lines_add(lines, STYLE_DIM, "%*s└ ", 2 * (int)MIN(row->indent, MAX_INDENT), "");
	g_autofree char *shown = text_fit(name, MAX(lines_room(lines) / 2, 12));

	lines_add(lines, STYLE_BOLD, "%s", shown);
	if (node->span->resource != row->resource_above &&
	    strcmp(span_process(trace, node->span), name) != 0)
		lines_add(lines, STYLE_PLAIN, " on %s", span_process(trace, node->span));
	lines_add(lines, STYLE_PLAIN, " %s", duration_text(node->total));
	if (row->awaited) {
		lines_add(lines, STYLE_PLAIN, ", waiting for ");
		lines_add(lines, STYLE_BOLD, "%s",
			  span_thread(trace, row->awaited->span) ?: "another thread");
	} else if (row->leaf) {
		render_breakdown(node, lines);
		if (!row->has_rows_below)
			render_place(node, lines);
	}
	lines_end(lines);
}

/* The outermost span of another statement that most of the path ran through; or NULL. */
static const struct span *find_holder(const struct outline *outline)
{
	const struct outline_node *root = outline->nodes->pdata[0];
	const struct step *step = root->longest[activity_largest(root->spent)];
	const struct span *holder = NULL;

	if (!step || (step->end - step->start) * 2 < root->total)
		return NULL;
	for (uint32_t i = step->span; i != NO_INDEX; i = trace_span(outline->trace, i)->parent)
		if (trace_span(outline->trace, i)->other_statement)
			holder = trace_span(outline->trace, i);

	const struct party *named = &outline->trace->cause.holder;

	/* It may be the one that let go, or that of a session which has since. */
	return holder && named->session && g_strcmp0(named->statement, holder->other_statement)
		       ? NULL
		       : holder;
}

static void render_holder(const struct trace *trace, const struct span *holder, struct lines *lines)
{
	lines_add(lines, STYLE_PLAIN, "held up by ");
	lines_add(lines, STYLE_BOLD, "%s (%" PRId64 ")", span_process(trace, holder),
		  attr_int(trace_resource(trace, holder->resource)->attrs, "process.pid"));
	lines_add(lines, STYLE_PLAIN, ", last statement: %s", holder->other_statement);
	lines_end(lines);
}

void outline_render(const struct outline *outline, struct lines *lines, unsigned rows)
{
	static const struct outline_detail details[] = {
		{ 0.1, true }, { 0.1, false }, { 0.2, false }, { 0.34, false }, { 0.51, false },
	};
	const struct outline_node *root = outline->nodes->pdata[0];
	g_autoptr(GArray) planned = g_array_new(FALSE, FALSE, sizeof(struct outline_row));
	const struct span *holder = rows > 1 ? find_holder(outline) : NULL;

	rows -= holder != NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(details) && (!i || planned->len > rows); i++) {
		struct outline_plan plan = { planned, MAX(root->total * details[i].least, 1),
					     details[i].wrappers };

		g_array_set_size(planned, 0);
		plan_rows(&plan, root, 0, root->span->resource);
	}
	/* What is left is one chain, and its end is the cause. */
	unsigned dropped = planned->len > rows ? planned->len - rows : 0;

	for (guint i = dropped; i < planned->len; i++) {
		struct outline_row row = g_array_index(planned, struct outline_row, i);

		row.indent -= dropped;
		if (i == dropped)
			row.resource_above = root->span->resource;
		render_row(outline->trace, &row, lines);
	}
	if (holder)
		render_holder(outline->trace, holder, lines);
}

/*
 * The paths through a link are those that reach its start times those that leave its end. Both
 * counts come from one pass each over the nodes in topological order.
 */
#include <math.h>

#include "participation/window.h"

/* mantissa * 2^exponent. Counts can double at every message, so no machine number holds them. */
struct count {
	double mantissa;
	int64_t exponent;
};

#define RESCALE_BITS 256
#define NO_LINK UINT32_MAX

enum search_state {
	UNVISITED,
	VISITING,
	VISITED,
};

struct window_node {
	struct count reaching, leaving;
	uint32_t first_link; /* then along `next_link` */
	uint32_t untried_link;
	enum search_state visit;
};

struct counter {
	const struct window *window;
	struct window_link *links;
	struct window_node *nodes;
	uint32_t *next_link;
	bool *closes_cycle;
	bool has_idle_links;
	GArray *finished; /* nodes, each after all those that it leads to */
};

static double scale(double mantissa, int64_t exponent)
{
	return exponent ? ldexp(mantissa, CLAMP(exponent, -4096, 4096)) : mantissa;
}

static void count_add(struct count *sum, struct count term)
{
	if (!term.mantissa)
		return;
	int64_t exponent = sum->mantissa ? MAX(sum->exponent, term.exponent) : term.exponent;

	sum->mantissa = scale(sum->mantissa, sum->exponent - exponent) +
			scale(term.mantissa, term.exponent - exponent);
	sum->exponent = exponent;
	if (sum->mantissa > ldexp(1, RESCALE_BITS)) {
		sum->mantissa = ldexp(sum->mantissa, -RESCALE_BITS);
		sum->exponent += RESCALE_BITS;
	}
}

/*
 * A path counts half for each microsecond that it spends on an idle worker, so those with the least
 * such time have all the weight. Nor may they avoid it through time that we know nothing of.
 */
static struct count across(const struct counter *counter, const struct window_link *link,
			   struct count paths)
{
	int64_t length = (window_node_time(counter->window, link->to) -
			  window_node_time(counter->window, link->from)) /
			 MICROSECOND;

	if (link->kind == GRAPH_IDLE)
		paths.exponent -= length;
	else if (link->kind == GRAPH_UNKNOWN && counter->has_idle_links)
		paths.exponent -= 2 * length;
	return paths;
}

static void index_links(struct counter *counter)
{
	for (guint i = 0; i < counter->window->node_times->len; i++)
		counter->nodes[i].first_link = counter->nodes[i].untried_link = NO_LINK;
	for (guint i = 0; i < counter->window->links->len; i++) {
		struct window_node *from = &counter->nodes[counter->links[i].from];

		counter->has_idle_links |= counter->links[i].kind == GRAPH_IDLE;
		if (counter->links[i].kind == GRAPH_WAITING)
			continue;
		counter->next_link[i] = from->first_link;
		from->first_link = from->untried_link = i;
	}
}

static void count_leaving(struct counter *counter, uint32_t index)
{
	struct window_node *node = &counter->nodes[index];

	node->leaving.mantissa = window_node_time(counter->window, index) == counter->window->high;
	for (uint32_t i = node->first_link; i != NO_LINK; i = counter->next_link[i])
		if (!counter->closes_cycle[i])
			count_add(&node->leaving,
				  across(counter, &counter->links[i],
					 counter->nodes[counter->links[i].to].leaving));
	node->visit = VISITED;
	g_array_append_val(counter->finished, index);
}

/* Depth first. A cycle is made of messages that took no time, so leaving one out loses none. */
static void search_from(struct counter *counter, uint32_t source, GArray *stack)
{
	g_array_append_val(stack, source);
	while (stack->len) {
		uint32_t index = g_array_index(stack, uint32_t, stack->len - 1);
		struct window_node *node = &counter->nodes[index];
		uint32_t link = node->untried_link;

		node->visit = VISITING;
		if (link == NO_LINK) {
			count_leaving(counter, index);
			g_array_set_size(stack, stack->len - 1);
			continue;
		}
		uint32_t to = counter->links[link].to;

		node->untried_link = counter->next_link[link];
		counter->closes_cycle[link] = counter->nodes[to].visit == VISITING;
		if (counter->nodes[to].visit == UNVISITED)
			g_array_append_val(stack, to);
	}
}

static void share_out(struct counter *counter, const struct window_node *node, struct count total)
{
	for (uint32_t i = node->first_link; i != NO_LINK; i = counter->next_link[i]) {
		struct window_node *to = &counter->nodes[counter->links[i].to];

		if (counter->closes_cycle[i])
			continue;
		struct count reaching = across(counter, &counter->links[i], node->reaching);

		count_add(&to->reaching, reaching);
		counter->links[i].share =
			scale(reaching.mantissa * to->leaving.mantissa / total.mantissa,
			      reaching.exponent + to->leaving.exponent - total.exponent);
	}
}

void window_count_paths(struct window *window)
{
	g_autofree struct window_node *nodes = g_new0(struct window_node, window->node_times->len);
	g_autofree uint32_t *next_link = g_new0(uint32_t, window->links->len);
	g_autofree bool *closes_cycle = g_new0(bool, window->links->len);
	g_autoptr(GArray) finished = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct counter counter = {
		window,   (void *)window->links->data, nodes, next_link, closes_cycle, false,
		finished,
	};
	struct count total = { 0 };

	index_links(&counter);
	for (uint32_t i = 0; i < window->node_times->len; i++) {
		if (window_node_time(window, i) != window->low)
			continue;
		search_from(&counter, i, stack);
		nodes[i].reaching.mantissa = 1;
		count_add(&total, nodes[i].leaving);
	}
	for (guint i = finished->len; total.mantissa > 0 && i--;)
		share_out(&counter, &nodes[g_array_index(finished, uint32_t, i)], total);
}

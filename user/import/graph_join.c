#include "base/compare.h"
#include "import/graph_records.h"

#define record_at(records, i) (&g_array_index(records, struct graph_record, i))
#define last_edge(edges) (&g_array_index(edges, struct graph_edge, (edges)->len - 1))

static GArray *records_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct graph_record));
}

static uint32_t sender(const struct graph_record *record)
{
	return record->event == GRAPH_SENT ? record->worker : (uint32_t)record->remote;
}

static int compare_message_keys(const struct graph_record *a, const struct graph_record *b)
{
	return ORDER(sender(a), sender(b)) ?: ORDER(a->correlator, b->correlator);
}

static int compare_messages(const void *left, const void *right)
{
	const struct graph_record *a = left, *b = right;

	return compare_message_keys(a, b) ?: ORDER(a->time, b->time) ?: ORDER(a->event, b->event);
}

static void add_message(struct activity_graph *graph, const struct graph_record *sent,
			const struct graph_record *received, struct graph_oddities *oddities)
{
	const struct graph_record *known = sent ?: received;

	graph_add_message(graph, known->kind, sender(known), sent ? sent->time : -NEVER,
			  received ? received->worker : (uint32_t)known->remote,
			  received ? received->time : NEVER);
	last_edge(graph->edges)->operator_id = known->operator_id;
	oddities->lone_message_records += !sent || !received;
	oddities->early_messages += sent && received && received->time < sent->time;
}

/* Of records with one key, a Received answers the latest Sent; or the first, if clocks differ. */
static void join_key(struct activity_graph *graph, const struct graph_record *first,
		     const struct graph_record *end, struct graph_oddities *oddities)
{
	const struct graph_record *sent = NULL;
	bool answered = false;

	for (const struct graph_record *record = first; record < end && !sent; record++)
		if (record->event == GRAPH_SENT)
			sent = record;
	for (const struct graph_record *record = first; record < end; record++) {
		if (record->event != GRAPH_SENT) {
			add_message(graph, sent, record, oddities);
			answered = true;
		} else if (sent && record != sent) {
			if (!answered)
				add_message(graph, sent, NULL, oddities);
			sent = record;
			answered = false;
		}
	}
	if (sent && !answered)
		add_message(graph, sent, NULL, oddities);
}

static void join_messages(struct activity_graph *graph, GArray *records,
			  struct graph_oddities *oddities)
{
	g_array_sort(records, compare_messages);
	for (guint first = 0, end = 0; first < records->len; first = end) {
		while (end < records->len &&
		       !compare_message_keys(record_at(records, first), record_at(records, end)))
			end++;
		join_key(graph, record_at(records, first), record_at(records, end), oddities);
	}
}

static int compare_activity_keys(const struct graph_record *a, const struct graph_record *b,
				 bool by_operator)
{
	int order = ORDER(a->worker, b->worker) ?: ORDER(a->kind, b->kind);

	return order ?: by_operator * ORDER(a->operator_id, b->operator_id);
}

static int compare_activities(const void *left, const void *right, void *by_operator)
{
	const struct graph_record *a = left, *b = right;
	int order = compare_activity_keys(a, b, *(bool *)by_operator);

	return order ?: ORDER(a->time, b->time) ?: ORDER(a->event, b->event);
}

/*
 * Pairs each End with the latest open Start of its key, and returns the records left over. Starts
 * go first at one moment, so two activities in a row read as one with an empty one inside.
 */
static GArray *pair_activities(struct activity_graph *nested, GArray *records, bool by_operator)
{
	GArray *left_over = records_new();
	g_autoptr(GArray) open = records_new();

	g_array_sort_with_data(records, compare_activities, &by_operator);
	array_each(const struct graph_record, record, records) {
		if (open->len && compare_activity_keys(record_at(open, 0), record, by_operator)) {
			g_array_append_vals(left_over, open->data, open->len);
			g_array_set_size(open, 0);
		}
		if (record->event == GRAPH_START || !open->len) {
			g_array_append_vals(record->event == GRAPH_START ? open : left_over, record,
					    1);
			continue;
		}
		graph_add_activity(nested, record->worker, record->kind, record->operator_id,
				   record_at(open, open->len - 1)->time, record->time);
		g_array_set_size(open, open->len - 1);
	}
	return g_array_append_vals(left_over, open->data, open->len);
}

static int compare_by_worker(const void *left, const void *right)
{
	const struct graph_record *a = left, *b = right;

	return ORDER(a->worker, b->worker) ?: ORDER(a->time, b->time);
}

/* The time of the worker's last record before this one; else the first of anyone's. */
static nanos_t previous_time(const GArray *by_worker, const struct graph_record *record,
			     nanos_t first)
{
	guint low = 0, high = by_worker->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (compare_by_worker(record_at(by_worker, middle), record) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && record_at(by_worker, low - 1)->worker == record->worker)
		return record_at(by_worker, low - 1)->time;
	return first;
}

/* Outer activities come before those inside them. */
static int compare_nesting(const void *left, const void *right)
{
	const struct graph_edge *a = left, *b = right;
	int order = ORDER(a->from, b->from) ?: ORDER(a->start, b->start) ?: ORDER(b->end, a->end);

	return order ?: ORDER(a->kind, b->kind) ?: ORDER(a->operator_id, b->operator_id);
}

/* Gives the time from `*now` to `until` to the innermost of the open activities. */
static void flatten_until(struct activity_graph *graph, GArray *open, nanos_t *now, nanos_t until)
{
	while (open->len) {
		const struct graph_edge *top = last_edge(open);
		nanos_t stop = MIN(top->end, until);

		if (stop > *now || top->start == top->end)
			graph_add_activity(graph, top->from, top->kind, top->operator_id, *now,
					   stop);
		*now = MAX(*now, stop);
		if (top->end > until)
			break;
		g_array_set_size(open, open->len - 1);
	}
	*now = until;
}

/* An activity with no End lasts as long as the one around it, or else until `last`. */
static void flatten(struct activity_graph *graph, GArray *nested, nanos_t last)
{
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct graph_edge));
	nanos_t now = 0;

	g_array_sort(nested, compare_nesting);
	array_each(struct graph_edge, edge, nested) {
		bool same_worker = open->len && last_edge(open)->from == edge->from;

		flatten_until(graph, open, &now, same_worker ? edge->start : NEVER);
		now = edge->start;
		if (edge->end == NEVER)
			edge->end = open->len ? last_edge(open)->end : last;
		g_array_append_val(open, *edge);
	}
	flatten_until(graph, open, &now, NEVER);
}

struct activity_graph *graph_records_join(GArray *records, struct graph_oddities *oddities)
{
	struct activity_graph *graph = activity_graph_new();
	g_autoptr(ActivityGraph) nested = activity_graph_new();
	g_autoptr(GArray) messages = records_new();
	g_autoptr(GArray) activities = records_new();
	nanos_t first = NEVER, last = 0;

	array_each(const struct graph_record, record, records) {
		g_array_append_vals(record->event >= GRAPH_SENT ? messages : activities, record, 1);
		first = MIN(first, record->time);
		last = MAX(last, record->time);
	}
	join_messages(graph, messages, oddities);

	g_autoptr(GArray) unlike = pair_activities(nested, activities, true);
	g_autoptr(GArray) lone = pair_activities(nested, unlike, false);

	oddities->lone_activity_records = lone->len;
	if (lone->len)
		g_array_sort(records, compare_by_worker);
	array_each(const struct graph_record, record, lone) {
		bool starts = record->event == GRAPH_START;

		graph_add_activity(nested, record->worker, record->kind, record->operator_id,
				   starts ? record->time : previous_time(records, record, first),
				   starts ? NEVER : record->time);
	}
	flatten(graph, nested->edges, last);
	return graph;
}

#include "exporter/backlog.h"

#include "base/compare.h"

struct entry {
	struct trace *trace;
	nanos_t duration;
	size_t bytes;
	GList by_age;
	GSequenceIter *by_duration;
};

void backlog_init(struct backlog *backlog, size_t max_spans, size_t max_bytes)
{
	*backlog = (struct backlog){
		.max_spans = max_spans,
		.max_bytes = max_bytes,
		.by_duration = g_sequence_new(g_free),
	};
}

void backlog_destroy(struct backlog *backlog)
{
	backlog_drop_all(backlog);
	g_sequence_free(backlog->by_duration);
}

/* Whether the trace would fit beside `spans` spans that hold `bytes` bytes. */
static bool fits(const struct backlog *backlog, size_t spans, size_t bytes,
		 const struct entry *entry)
{
	return !spans || (spans + entry->trace->spans->len <= backlog->max_spans &&
			  bytes + entry->bytes <= backlog->max_bytes);
}

bool backlog_has_room(const struct backlog *backlog, const struct trace *trace)
{
	struct entry entry = { .trace = (struct trace *)trace, .bytes = trace_bytes(trace) };

	return fits(backlog, backlog->spans, backlog->bytes, &entry);
}

static struct trace *take_out(struct backlog *backlog, struct entry *entry)
{
	struct trace *trace = entry->trace;

	backlog->spans -= trace->spans->len;
	backlog->bytes -= entry->bytes;
	g_queue_unlink(&backlog->by_age, &entry->by_age);
	g_sequence_remove(entry->by_duration);
	return trace;
}

static void drop_first(struct backlog *backlog)
{
	struct entry *fastest = g_sequence_get(g_sequence_get_begin_iter(backlog->by_duration));
	g_autoptr(Trace) trace = take_out(backlog, fastest);

	backlog->spans_dropped += trace->spans->len;
}

/* Drops nothing unless that lets the newcomer in. */
static bool make_room(struct backlog *backlog, const struct entry *newcomer)
{
	size_t spans = backlog->spans, bytes = backlog->bytes, victims = 0;
	GSequenceIter *next = g_sequence_get_begin_iter(backlog->by_duration);

	for (; !fits(backlog, spans, bytes, newcomer); next = g_sequence_iter_next(next)) {
		const struct entry *entry = g_sequence_get(next);

		if (entry->duration >= newcomer->duration)
			return false;
		spans -= entry->trace->spans->len;
		bytes -= entry->bytes;
		victims++;
	}
	while (victims--)
		drop_first(backlog);
	return true;
}

static int compare_durations(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
	const struct entry *left = a, *right = b;

	return ORDER(left->duration, right->duration);
}

void backlog_push(struct backlog *backlog, struct trace *trace)
{
	struct entry newcomer = { trace, trace_duration(trace), .bytes = trace_bytes(trace) };

	if (!make_room(backlog, &newcomer)) {
		backlog->spans_dropped += trace->spans->len;
		return;
	}
	struct entry *entry = g_memdup2(&newcomer, sizeof(newcomer));

	trace_ref(trace);
	entry->by_age.data = entry;
	g_queue_push_tail_link(&backlog->by_age, &entry->by_age);
	entry->by_duration =
		g_sequence_insert_sorted(backlog->by_duration, entry, compare_durations, NULL);
	backlog->spans += trace->spans->len;
	backlog->bytes += entry->bytes;
}

struct trace *backlog_peek(const struct backlog *backlog)
{
	return backlog->by_age.head ? ((struct entry *)backlog->by_age.head->data)->trace : NULL;
}

struct trace *backlog_pop(struct backlog *backlog)
{
	return backlog->by_age.head ? take_out(backlog, backlog->by_age.head->data) : NULL;
}

void backlog_drop_all(struct backlog *backlog)
{
	while (backlog->by_age.head)
		drop_first(backlog);
}

#include "summary/selection.h"

#include "base/compare.h"

struct selected {
	struct trace *trace;
	uint64_t rank, serial;
	size_t bytes;
};

/* Holds the entries of the highest rank. */
struct half {
	GSequence *entries;
	size_t count, bytes;
	uint64_t floor; /* the highest rank that it gave up: a lower one would get in by being small
			 */
};

struct selection {
	struct half slowest, sample;
	uint64_t offered;
};

static void entry_free(void *data, void *unused G_GNUC_UNUSED)
{
	trace_unref(((struct selected *)data)->trace);
	g_free(data);
}

struct selection *selection_new(void)
{
	struct selection *selection = g_new0(struct selection, 1);

	selection->slowest.entries = g_sequence_new(NULL);
	selection->sample.entries = g_sequence_new(NULL);
	return selection;
}

static void half_free(struct half *half)
{
	g_sequence_foreach(half->entries, entry_free, NULL);
	g_sequence_free(half->entries);
}

void selection_free(struct selection *selection)
{
	half_free(&selection->slowest);
	half_free(&selection->sample);
	g_free(selection);
}

static int lowest_rank_first(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	const struct selected *x = a, *y = b;

	return ORDER(x->rank, y->rank) ?: ORDER(y->serial, x->serial);
}

static void half_add(struct half *half, struct selected *entry, uint64_t rank)
{
	entry->rank = rank;
	g_sequence_insert_sorted(half->entries, entry, lowest_rank_first, NULL);
	half->count++;
	half->bytes += entry->bytes;
}

/* Removes and returns an entry that it has no room for; or NULL. */
static struct selected *half_shed(struct half *half)
{
	GSequenceIter *first = g_sequence_get_begin_iter(half->entries);

	if (half->count < 2)
		return NULL;
	struct selected *entry = g_sequence_get(first);

	if (half->count <= SELECTION_HALF_TRACES && half->bytes <= SELECTION_HALF_BYTES &&
	    entry->rank >= half->floor)
		return NULL;
	g_sequence_remove(first);
	half->floor = MAX(half->floor, entry->rank);
	half->count--;
	half->bytes -= entry->bytes;
	return entry;
}

void selection_offer(struct selection *selection, struct trace *trace)
{
	struct selected *entry = g_new(struct selected, 1);

	*entry = (struct selected){ trace_ref(trace), 0, selection->offered++, trace_bytes(trace) };
	half_add(&selection->slowest, entry, MAX(trace_duration(trace), 0));
	while ((entry = half_shed(&selection->slowest)))
		half_add(&selection->sample, entry, hash_mix(0, entry->serial));
	while ((entry = half_shed(&selection->sample)))
		entry_free(entry, NULL);
}

uint64_t selection_offered(const struct selection *selection)
{
	return selection->offered;
}

static void collect(void *entry, void *traces)
{
	g_ptr_array_add(traces, ((struct selected *)entry)->trace);
}

static int slowest_first(const void *a, const void *b)
{
	nanos_t x = trace_duration(*(struct trace *const *)a);
	nanos_t y = trace_duration(*(struct trace *const *)b);

	return ORDER(y, x);
}

GPtrArray *selection_traces(const struct selection *selection)
{
	GPtrArray *traces = g_ptr_array_new();

	g_sequence_foreach(selection->slowest.entries, collect, traces);
	g_sequence_foreach(selection->sample.entries, collect, traces);
	g_ptr_array_sort(traces, slowest_first);
	return traces;
}

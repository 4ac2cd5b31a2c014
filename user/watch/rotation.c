#include "watch/rotation.h"

#include "base/compare.h"
#include "base/each.h"

struct kept_total {
	uint64_t bytes;
	unsigned count;
};

static bool keep_within(struct kept_incident *incident, struct kept_total *total,
			struct kept_total most)
{
	if (!incident->is_kept && total->bytes + incident->bytes <= most.bytes &&
	    total->count < most.count) {
		incident->is_kept = true;
		total->bytes += incident->bytes;
		total->count++;
	}
	return incident->is_kept;
}

/* Among equals, the newer. */
static int worst_first(const void *left, const void *right)
{
	const struct kept_incident *a = *(void *const *)left, *b = *(void *const *)right;

	return ORDER(b->worst, a->worst) ?: ORDER(b, a);
}

void rotation_choose(GArray *incidents, uint64_t max_bytes, unsigned max_count)
{
	struct kept_total total = { 0 }, all = { max_bytes, max_count };
	struct kept_total half = { max_bytes / 2, max_count / 2 };
	g_autoptr(GPtrArray) ranked = g_ptr_array_new();

	array_each(struct kept_incident, incident, incidents) {
		incident->is_kept = false;
		g_ptr_array_add(ranked, incident);
	}
	for (guint i = ranked->len; i--;)
		if (!keep_within(ranked->pdata[i], &total, total.count ? half : all) && total.count)
			break;
	g_ptr_array_sort(ranked, worst_first);
	pointer_each(struct kept_incident, incident, ranked)
		keep_within(incident, &total, all);
}

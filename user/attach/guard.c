#include "attach/guard.h"

#include "base/compare.h"

/* Aim below the limit, or noise would bring a further cut at every review. */
#define HEADROOM 0.8
/* When a duty cycle is needed anyway, a probe with less of a thread's load than this may stay. */
#define MINOR_SHARE 0.1

struct charge {
	struct hook *hook;
	nanos_t cost;
};

struct guard {
	double limit;
	GHashTable *threads; /* by tid: a GHashTable from hook to cost */
};

struct guard *guard_new(double limit)
{
	struct guard *guard = g_new(struct guard, 1);

	guard->limit = limit;
	guard->threads =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	return guard;
}

void guard_free(struct guard *guard)
{
	g_hash_table_unref(guard->threads);
	g_free(guard);
}

void guard_charge(struct guard *guard, uint32_t tid, struct hook *hook, nanos_t cost)
{
	GHashTable *costs = g_hash_table_lookup(guard->threads, GUINT_TO_POINTER(tid));

	if (!costs) {
		costs = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(guard->threads, GUINT_TO_POINTER(tid), costs);
	}
	cost += GPOINTER_TO_SIZE(g_hash_table_lookup(costs, hook));
	g_hash_table_insert(costs, hook, GSIZE_TO_POINTER(cost));
}

static int hottest_first(const void *left, const void *right)
{
	const struct charge *a = left, *b = right;

	return ORDER(b->cost, a->cost);
}

static GArray *remaining_charges(GHashTable *costs, GHashTable *doomed)
{
	GArray *charges = g_array_new(false, false, sizeof(struct charge));
	GHashTableIter each;
	void *hook, *cost;

	g_hash_table_iter_init(&each, costs);
	while (g_hash_table_iter_next(&each, &hook, &cost)) {
		struct charge charge = { hook, GPOINTER_TO_SIZE(cost) };

		if (!charge.hook->is_removed && !g_hash_table_contains(doomed, hook))
			g_array_append_val(charges, charge);
	}
	g_array_sort(charges, hottest_first);
	return charges;
}

/* `scale` turns a cost into a share of the thread's time. Returns the share that is left. */
static double relieve(const struct guard *guard, const GArray *charges, double scale,
		      GHashTable *doomed, struct verdict *verdict)
{
	double load = 0, essential = 0;

	array_each(struct charge, charge, charges) {
		load += charge->cost * scale;
		essential += charge->hook->is_essential ? charge->cost * scale : 0;
	}
	verdict->worst_load = MAX(verdict->worst_load, load);

	double smallest = essential > guard->limit ? load * MINOR_SHARE : 0;

	array_each(struct charge, charge, charges) {
		if (load <= guard->limit || charge->cost * scale < smallest)
			break;
		if (charge->hook->is_essential)
			continue;
		g_hash_table_add(doomed, charge->hook);
		g_ptr_array_add(verdict->removals, charge->hook);
		load -= charge->cost * scale;
	}
	return load;
}

struct verdict guard_review(struct guard *guard, nanos_t probed_for, double duty)
{
	struct verdict verdict = { .removals = g_ptr_array_new(), .duty = duty };
	g_autoptr(GHashTable) doomed = g_hash_table_new(NULL, NULL);
	GHashTableIter each;
	void *costs;

	g_hash_table_iter_init(&each, guard->threads);
	while (guard->limit < 1 && g_hash_table_iter_next(&each, NULL, &costs)) {
		g_autoptr(GArray) charges = remaining_charges(costs, doomed);
		double load = relieve(guard, charges, duty / probed_for, doomed, &verdict);

		/* Costs are estimates, and can add up to more than all of the thread's time. */
		load = MIN(load, duty);
		if (load > guard->limit)
			verdict.duty = MIN(verdict.duty, duty * HEADROOM * guard->limit / load);
	}
	verdict.duty = MAX(verdict.duty, MIN(duty, MIN_DUTY));
	verdict.worst_load = MIN(verdict.worst_load, duty);
	g_hash_table_remove_all(guard->threads);
	return verdict;
}

#include "cause/cause.h"

#include "base/table.h"

/* The value of the facet that has the most time. Among equals, the first to get there. */
static uint64_t leading_value(const struct suspect *suspects, uint32_t count, enum facet facet)
{
	struct table totals = { 0 };
	uint64_t leader = 0;
	size_t most = 0;

	for (const struct suspect *suspect = suspects; suspect < suspects + count; suspect++) {
		uint64_t value = suspect->facets[facet];
		size_t total = GPOINTER_TO_SIZE(table_get(&totals, value)) + suspect->time;

		table_set(&totals, value, GSIZE_TO_POINTER(total));
		if (total > most) {
			most = total;
			leader = value;
		}
	}
	table_clear(&totals, NULL);
	return leader;
}

const void *cause_find_culprit(struct cause *cause, struct suspect *suspects, uint32_t count)
{
	const struct suspect *longest = NULL;

	for (enum facet facet = 0; facet < N_FACETS && count > 1; facet++) {
		uint32_t alike = 1, kept = 0;

		while (alike < count && suspects[alike].facets[facet] == suspects->facets[facet])
			alike++;
		if (alike == count)
			continue;
		uint64_t leader = leading_value(suspects, count, facet);

		for (uint32_t i = 0; i < count; i++)
			if (suspects[i].facets[facet] == leader)
				suspects[kept++] = suspects[i];
		count = kept;
	}
	for (uint32_t i = 0; i < count; i++) {
		cause->culprit_time += suspects[i].time;
		if (!longest || suspects[i].time > longest->time)
			longest = &suspects[i];
	}
	return longest ? longest->piece : NULL;
}

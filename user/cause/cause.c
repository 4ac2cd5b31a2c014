#include "cause/cause.h"

#include "base/table.h"

/* Up to this many, a table on the stack will do. It is a power of two. */
#define FEW_SUSPECTS 32

/* The value that has the most time. Among equals, the first to get there. */
static uint64_t leading_value(const struct suspect *suspects, uint32_t count)
{
	struct table_slot few[2 * FEW_SUSPECTS];
	uint32_t room = 2 << g_bit_storage(count - 1);
	g_autofree struct table_slot *many =
		count > FEW_SUSPECTS ? g_new(struct table_slot, room) : NULL;
	struct table totals = { memset(many ?: few, 0, room * sizeof(*few)), .mask = room - 1 };
	const struct table_slot *leader = NULL;

	for (const struct suspect *suspect = suspects; suspect < suspects + count; suspect++) {
		struct table_slot *slot = table_seek(&totals, suspect->value);

		slot->key = suspect->value;
		slot->value = GSIZE_TO_POINTER(GPOINTER_TO_SIZE(slot->value) + suspect->time);
		if (!leader || GPOINTER_TO_SIZE(slot->value) > GPOINTER_TO_SIZE(leader->value))
			leader = slot;
	}
	return leader ? leader->key : 0;
}

const void *cause_find_culprit(struct cause *cause, struct suspect *suspects, uint32_t count,
			       facet_fn *facet_of, const void *context)
{
	const struct suspect *longest = NULL;

	for (enum facet facet = 0; facet < N_FACETS && count > 1; facet++) {
		uint32_t kept = 0;
		bool all_alike = true;

		for (uint32_t i = 0; i < count; i++) {
			suspects[i].value = facet_of(suspects[i].piece, facet, context);
			all_alike &= suspects[i].value == suspects->value;
		}
		if (all_alike)
			continue;
		uint64_t leader = leading_value(suspects, count);

		for (uint32_t i = 0; i < count; i++)
			if (suspects[i].value == leader)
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

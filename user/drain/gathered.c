#include "drain/gathered.h"

#include "base/pool.h"

#define FIRST_ROOM 3

static size_t bytes_for(uint32_t room)
{
	return sizeof(struct gathered) + room * sizeof(struct value);
}

void gathered_add(struct gathered **gathered, struct value value)
{
	struct gathered *all = *gathered;

	if (!all) {
		all = pool_take(bytes_for(FIRST_ROOM));
		*all = (struct gathered){ 0, FIRST_ROOM };
	} else if (all->count == all->room) {
		all = pool_resize(all, bytes_for(all->room), bytes_for(4 * all->room));
		all->room *= 4;
	}
	all->values[all->count++] = value;
	*gathered = all;
}

void gathered_limit(struct gathered *gathered, unsigned n_fields)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < gathered->count; i++) {
		const struct value *value = &gathered->values[i];

		if (value->field < n_fields)
			gathered->values[kept++] = *value;
		else if (value->type == VALUE_TEXT)
			pool_give_text(value->text);
	}
	gathered->count = kept;
}

void gathered_free(void *data)
{
	struct gathered *gathered = data;

	gathered_limit(gathered, 0);
	pool_give(gathered, bytes_for(gathered->room));
}

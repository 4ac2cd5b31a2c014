#include "drain/value_list.h"

#include "base/pool.h"

#define FIRST_ROOM 3

static size_t bytes_for(uint32_t room)
{
	return sizeof(struct value_list) + room * sizeof(struct value);
}

void value_list_add(struct value_list **list, struct value value)
{
	struct value_list *all = *list;

	if (!all) {
		all = pool_take(bytes_for(FIRST_ROOM));
		*all = (struct value_list){ 0, FIRST_ROOM };
	} else if (all->count == all->room) {
		all = pool_resize(all, bytes_for(all->room), bytes_for(4 * all->room));
		all->room *= 4;
	}
	all->values[all->count++] = value;
	*list = all;
}

void value_list_limit(struct value_list *list, unsigned n_fields)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < list->count; i++) {
		const struct value *value = &list->values[i];

		if (value->field < n_fields)
			list->values[kept++] = *value;
		else if (value->type == VALUE_TEXT)
			pool_give_text(value->text);
	}
	list->count = kept;
}

void value_list_free(void *data)
{
	struct value_list *list = data;

	value_list_limit(list, 0);
	pool_give(list, bytes_for(list->room));
}

/* The values of one probe hit, which may come in several records. NULL is none. */
#pragma once

#include "event/event.h"

struct value_list {
	uint32_t count, room;
	struct value values[]; /* each text is its own, from pool_copy_text() */
};

/* Takes the value's text. */
void value_list_add(struct value_list **list, struct value value);
/* Keeps those whose field is below `n_fields`. */
void value_list_limit(struct value_list *list, unsigned n_fields);
void value_list_free(void *list);

/* The values of one probe hit, which may come in several records. NULL is none. */
#pragma once

#include "event/event.h"

struct gathered {
	uint32_t count, room;
	struct value values[]; /* each text is its own, from pool_copy_text() */
};

/* Takes the value's text. */
void gathered_add(struct gathered **gathered, struct value value);
/* Keeps those whose field is below `n_fields`. */
void gathered_limit(struct gathered *gathered, unsigned n_fields);
void gathered_free(void *gathered);

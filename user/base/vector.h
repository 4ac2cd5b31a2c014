/*
 * A typed array that grows, for what is appended to on every event. GArray takes about 100
 * instructions to append, and this takes five. All zero is an empty one.
 */
#pragma once

#include "base/base.h"

#define VECTOR(type)                \
	struct {                    \
		type *data;         \
		uint32_t len, room; \
	}

#define vector_reserve(vector, count) \
	((vector)->data =             \
		 g_realloc_n((vector)->data, (vector)->room = (count), sizeof(*(vector)->data)))

/* The new last element, to be assigned to. */
#define vector_push(vector)                                                    \
	({                                                                     \
		if (G_UNLIKELY((vector)->len == (vector)->room))               \
			vector_reserve(vector, MAX(4, (vector)->len * 3 / 2)); \
		if (!(vector)->data)                                           \
			__builtin_unreachable();                               \
		&(vector)->data[(vector)->len++];                              \
	})

#define vector_drop_first(vector, count)                                               \
	do {                                                                           \
		if (count)                                                             \
			memmove((vector)->data, (vector)->data + (count),              \
				((vector)->len -= (count)) * sizeof(*(vector)->data)); \
	} while (0)

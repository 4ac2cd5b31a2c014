/* The memory of one message: thousands of small parts, which are all freed together. */
#pragma once

#include <glib.h>
#include <string.h>

#define ARENA_BLOCK_BYTES ((size_t)32 << 10)

struct arena {
	GPtrArray *blocks; /* frees its elements */
	char *next;
	size_t room;
};

/* Takes over memory from g_malloc(). */
static inline void *arena_keep(struct arena *arena, void *memory)
{
	g_ptr_array_add(arena->blocks, memory);
	return memory;
}

/* Not zeroed, and aligned for any member of a message. */
static inline void *arena_take(struct arena *arena, size_t size)
{
	size = (size + sizeof(void *) - 1) & -sizeof(void *);
	if (size >= arena->room) {
		arena->room = MAX(size, ARENA_BLOCK_BYTES);
		arena->next = arena_keep(arena, g_malloc(arena->room));
	}
	arena->room -= size;
	arena->next += size;
	return arena->next - size;
}

#define arena_array(arena, type, count) ((type *)arena_take(arena, sizeof(type) * (count)))
/* A message of a type with the given fields: arena_message(arena, Otlp__Link, OTLP__LINK__INIT). */
#define arena_message(arena, type, init) \
	((type *)memcpy(arena_array(arena, type, 1), &(type)init, sizeof(type)))

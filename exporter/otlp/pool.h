/* The memory of one message: thousands of small parts, which are all freed together. */
#pragma once

#include <glib.h>
#include <string.h>

#define POOL_BLOCK_BYTES ((size_t)32 << 10)

struct pool {
	GPtrArray *blocks; /* frees its elements */
	char *next;
	size_t room;
};

/* Takes over memory from g_malloc(). */
static inline void *pool_keep(struct pool *pool, void *memory)
{
	g_ptr_array_add(pool->blocks, memory);
	return memory;
}

/* Not zeroed, and aligned for any member of a message. */
static inline void *pool_take(struct pool *pool, size_t size)
{
	size = (size + sizeof(void *) - 1) & -sizeof(void *);
	if (size >= pool->room) {
		pool->room = MAX(size, POOL_BLOCK_BYTES);
		pool->next = pool_keep(pool, g_malloc(pool->room));
	}
	pool->room -= size;
	pool->next += size;
	return pool->next - size;
}

#define pool_array(pool, type, count) ((type *)pool_take(pool, sizeof(type) * (count)))
/* A message of a type with the given fields: pool_message(pool, Otlp__Link, OTLP__LINK__INIT). */
#define pool_message(pool, type, init) \
	((type *)memcpy(pool_array(pool, type, 1), &(type)init, sizeof(type)))

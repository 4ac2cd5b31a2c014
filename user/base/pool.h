/*
 * Small blocks that are used again. Thousands are freed together at each tick, which is far more
 * than malloc's own cache holds. A block goes back with the size that it was taken with.
 */
#pragma once

#include "base/base.h"

#define POOL_GRAIN 16
#define POOL_LARGEST 512 /* larger blocks are plain malloc */

/* A block that is kept would hide a use after its free. */
#ifdef WITHOUT_POOL
#define POOL_SPARE_BYTES 0
#else
#define POOL_SPARE_BYTES (32 << 20)
#endif

struct pool {
	void *spare[POOL_LARGEST / POOL_GRAIN + 1]; /* lists, linked through their first word */
	size_t spare_bytes;
	size_t idle_bytes; /* the least that was spare since the last pool_trim() */
};

extern _Thread_local struct pool own_pool;

/* `size` is above 0. */
static inline void *pool_take(size_t size)
{
	size_t grains = (size + POOL_GRAIN - 1) / POOL_GRAIN;
	void **block = size <= POOL_LARGEST ? own_pool.spare[grains] : NULL;

	if (!block)
		return g_malloc(grains * POOL_GRAIN);
	own_pool.spare[grains] = *block;
	prefetch(*block, size);
	own_pool.spare_bytes -= grains * POOL_GRAIN;
	own_pool.idle_bytes = MIN(own_pool.idle_bytes, own_pool.spare_bytes);
	return block;
}

static inline void pool_give(void *block, size_t size)
{
	size_t grains = (size + POOL_GRAIN - 1) / POOL_GRAIN;

	if (size > POOL_LARGEST || own_pool.spare_bytes + size > POOL_SPARE_BYTES) {
		g_free(block);
		return;
	}
	*(void **)block = own_pool.spare[grains];
	own_pool.spare[grains] = block;
	own_pool.spare_bytes += grains * POOL_GRAIN;
}

/* Frees the spare blocks, if many have lain unused since the last call. */
void pool_trim(void);

/* Moves a block into a larger one. */
void *pool_resize(void *block, size_t size, size_t new_size);

/* A copy, which may be shortened in place. */
char *pool_copy_text(const char *text);
void pool_give_text(const char *text);

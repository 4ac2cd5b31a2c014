#include "base/pool.h"

#define MAX_IDLE_BYTES (1 << 20)

_Thread_local struct pool own_pool;

void pool_trim(void)
{
	if (own_pool.idle_bytes > MAX_IDLE_BYTES) {
		for (size_t i = 0; i < G_N_ELEMENTS(own_pool.spare); i++)
			for (void **block; (block = own_pool.spare[i]); g_free(block))
				own_pool.spare[i] = *block;
		own_pool.spare_bytes = 0;
	}
	own_pool.idle_bytes = own_pool.spare_bytes;
}

void *pool_resize(void *block, size_t size, size_t new_size)
{
	void *larger = pool_take(new_size);

	memcpy(larger, block, size);
	pool_give(block, size);
	return larger;
}

char *pool_copy_text(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(pool_take(size), text, size);
}

void pool_give_text(const char *text)
{
	pool_give((char *)text, strlen(text) + 1);
}

#include "model/pool.h"

_Thread_local struct pool own_pool;

void *pool_resize(void *block, size_t size, size_t new_size)
{
	void *larger = pool_take(new_size);

	if (size) {
		memcpy(larger, block, size);
		pool_give(block, size);
	}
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

#include "binary/cache.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/each.h"
#include "base/lock.h"
#include "binary/internal.h"

/* A script runs the same few programs again and again, and reading one's symbols takes a while. */
#define KEEP_UNMAPPED_FOR (2 * SECOND)
#define MAX_UNMAPPED 64

struct cached_binary {
	uint64_t key;
	struct binary *binary;
	nanos_t used_at;
	bool is_stale;
};

/* The lock is never held across a call that can wait for a target or its file system. */
struct binary_cache {
	pthread_mutex_t lock;
	GHashTable *by_key; /* of struct cached_binary */
	struct binary *vdso;
	unsigned n_refused;
};

static void free_cached(void *data)
{
	binary_unref(((struct cached_binary *)data)->binary);
	g_free(data);
}

struct binary_cache *binary_cache_new(void)
{
	struct binary_cache *cache = g_new0(struct binary_cache, 1);

	pthread_mutex_init(&cache->lock, NULL);
	cache->by_key = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_cached);
	return cache;
}

void binary_cache_free(struct binary_cache *cache)
{
	g_hash_table_unref(cache->by_key);
	g_clear_pointer(&cache->vdso, binary_unref);
	pthread_mutex_destroy(&cache->lock);
	g_free(cache);
}

static uint64_t key_of(const struct stat *status)
{
	return hash_mix(hash_mix(file_version(status), status->st_dev), status->st_ino);
}

static struct binary *find(struct binary_cache *cache, uint64_t key)
{
	struct cached_binary *cached = g_hash_table_lookup(cache->by_key, &key);

	if (!cached)
		return NULL;
	cached->used_at = clock_now();
	return binary_ref(cached->binary);
}

struct binary *binary_cache_find(struct binary_cache *cache, const struct stat *status)
{
	LOCKED(&cache->lock);
	return find(cache, key_of(status));
}

struct binary *binary_cache_open(struct binary_cache *cache, int fd, const char *path,
				 struct root *root, GError **error)
{
	struct stat status = { 0 };

	fstat(fd, &status);

	g_autoptr(Binary) binary = binary_from_fd(fd, path, root, error);
	struct cached_binary cached = { key_of(&status), binary, clock_now(), false };

	if (!binary)
		return NULL;
	LOCKED(&cache->lock);
	if (g_hash_table_contains(cache->by_key, &cached.key))
		return find(cache, cached.key);
	if (g_hash_table_size(cache->by_key) >= MAX_CACHED_BINARIES) {
		cache->n_refused++;
		(void)fail(error, "the targets map more than %d files\n  trace fewer at once",
			   MAX_CACHED_BINARIES);
		return NULL;
	}
	g_hash_table_add(cache->by_key, g_memdup2(&cached, sizeof(cached)));
	return binary_ref(g_steal_pointer(&binary));
}

/* The kernel gives every 64-bit process the same one, so ours will do. */
struct binary *binary_cache_vdso(struct binary_cache *cache)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	LOCKED(&cache->lock);
	if (!cache->vdso && image) {
		int fd = open_memory(image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr));

		cache->vdso = binary_from_fd(fd, "[vdso]", NULL, NULL);
	}
	return cache->vdso ? binary_ref(cache->vdso) : NULL;
}

void binary_cache_shed(struct binary_cache *cache)
{
	LOCKED(&cache->lock);
	hash_each(struct cached_binary, cached, cache->by_key)
		binary_shed(cached->binary);
}

GPtrArray *binary_cache_sweep(struct binary_cache *cache, GHashTable *mapped)
{
	GPtrArray *dropped = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);
	nanos_t now = clock_now();
	unsigned n_unmapped = 0;

	LOCKED(&cache->lock);
	hash_each(struct cached_binary, cached, cache->by_key) {
		if (g_hash_table_contains(mapped, cached->binary)) {
			cached->used_at = now;
		} else if (now - cached->used_at > KEEP_UNMAPPED_FOR ||
			   binary_is_stale(cached->binary) || ++n_unmapped > MAX_UNMAPPED) {
			g_ptr_array_add(dropped, binary_ref(cached->binary));
			g_hash_table_iter_remove(&cached_iter);
		}
	}
	return dropped;
}

GHashTable *binary_cache_find_stale(struct binary_cache *cache)
{
	GHashTable *stale = g_hash_table_new(NULL, NULL);

	LOCKED(&cache->lock);
	hash_each(struct cached_binary, cached, cache->by_key)
		if (!cached->is_stale && (cached->is_stale = binary_is_stale(cached->binary)))
			g_hash_table_add(stale, cached->binary);
	return stale;
}

unsigned binary_cache_take_refusals(struct binary_cache *cache)
{
	LOCKED(&cache->lock);

	unsigned n_refused = cache->n_refused;

	cache->n_refused = 0;
	return n_refused;
}

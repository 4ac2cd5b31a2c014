/*
 * One `struct binary` for each file, whichever processes map it, so that it is read once and
 * pointers can be compared. An open file keeps its disk space and its mount, so the owner sweeps
 * out those that no process maps any more. Any thread may use the cache, though not any binary.
 */
#pragma once

#include <sys/stat.h>

#include "binary/binary.h"

/* Mapped at one time. Each holds a descriptor. */
#define MAX_CACHED_BINARIES 4096

typedef struct binary_cache BinaryCache;
struct root;

struct binary_cache *binary_cache_new(void);
void binary_cache_free(struct binary_cache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BinaryCache, binary_cache_free)

/* Each of these three gives a reference, or NULL. The second takes `fd`. */
struct binary *binary_cache_find(struct binary_cache *cache, const struct stat *status);
struct binary *binary_cache_open(struct binary_cache *cache, int fd, const char *path,
				 struct root *root, GError **error);
struct binary *binary_cache_vdso(struct binary_cache *cache);

/* binary_shed() for each. Only for the thread that uses the binaries. */
void binary_cache_shed(struct binary_cache *cache);

/*
 * Drops the binaries that are not in the set `mapped`, but for a few that were in use a moment ago
 * and are still on disk. Returns them, in an array that holds the cache's references.
 */
GPtrArray *binary_cache_sweep(struct binary_cache *cache, GHashTable *mapped);

/* The set of binaries deleted or written to since the last call. It holds no references. */
GHashTable *binary_cache_find_stale(struct binary_cache *cache);

/* How often a file was left out because the cache was full, since the last call. */
unsigned binary_cache_take_refusals(struct binary_cache *cache);

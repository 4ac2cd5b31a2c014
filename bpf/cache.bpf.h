/*
 * What user space has been told: a cache from 64-bit hashes to 32-bit values, which may forget.
 * It is a plain array, since a look-up in an LRU map costs several times as much.
 */
#pragma once

#include "bpf/kernel.bpf.h"

#define CACHE_SETS 8192
#define CACHE_WAYS 4

/* Each holds a hash's upper half above its value, so that one store changes both. */
__u64 cache[CACHE_SETS][CACHE_WAYS];

static __always_inline __u32 cache_tag(__u64 hash)
{
	return hash >> 32 | 1;
}

static __always_inline bool cache_get(__u64 hash, __u32 *value)
{
	for (int way = 0; way < CACHE_WAYS; way++) {
		__u64 entry = *(volatile __u64 *)&cache[hash % CACHE_SETS][way];

		if (entry >> 32 == cache_tag(hash)) {
			*value = entry;
			return true;
		}
	}
	return false;
}

/* The newest goes first, where it hides an older value, and the oldest of its set drops out. */
static __always_inline void cache_put(__u64 hash, __u32 value)
{
	volatile __u64 *set = cache[hash % CACHE_SETS];

	for (int way = CACHE_WAYS - 1; way; way--)
		set[way] = set[way - 1];
	set[0] = (__u64)cache_tag(hash) << 32 | value;
}

/* What every stage shares: time, errors, and helpers for arrays, prefetching and hashes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A time or a duration. Times are CLOCK_MONOTONIC, except in traces, which count from 1970. */
typedef int64_t nanos_t;

#define MICROSECOND ((nanos_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

/* A message names the cause; indented lines after it give the remedy. The code is the exit code. */
#define WAITSPAN_ERROR g_quark_from_static_string("waitspan")
enum error_code {
	ERROR_FAILED = 1,
	ERROR_USAGE = 2,
};

/* Sets the error and yields false: `return fail(error, "cannot read %s", path);` */
#define fail(error, ...) (g_set_error(error, WAITSPAN_ERROR, ERROR_FAILED, __VA_ARGS__), false)
#define fail_usage(error, ...) (g_set_error(error, WAITSPAN_ERROR, ERROR_USAGE, __VA_ARGS__), false)

/* How a stage tells the user something without stopping. Callable from any thread. */
typedef void notice_fn(const char *message);

/* Visits each element of a GArray or a vector of `type` through the pointer `item`. */
#define array_each(type, item, array)                    \
	for (type *item = (type *)(void *)(array)->data; \
	     item && item < (type *)(void *)(array)->data + (array)->len; item++)

/* Starts loading the bytes into the cache. Any address will do, even NULL. */
static inline void prefetch(const void *start, size_t size)
{
	/* GCC drops a function that does nothing but __builtin_prefetch(). */
	for (size_t offset = 0; offset < size + 63; offset += 64)
		__asm__ volatile("prefetcht0 (%0)" : : "r"((uintptr_t)start + offset));
}

/*
 * Folds a value into a hash. Tracers on different hosts must agree on the ids that come of this,
 * whatever their release, so it can never change.
 */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL + 0x632be59bd9b4e019ULL;
	hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
	return hash ^ (hash >> 32);
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = hash_mix(hash, (unsigned char)*text);
	return hash_mix(hash, 0);
}

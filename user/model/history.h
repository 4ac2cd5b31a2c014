/* A vector of entries in time order, each of which begins with its time. */
#pragma once

#include "base/vector.h"

/* `hint` is where the last search ended. The next is mostly near it, and so starts there. */
#define HISTORY(type)                     \
	struct {                          \
		type *data;               \
		uint32_t len, room, hint; \
	}

/* How many entries begin before `when`. It starts looking at `guess`. */
static inline uint32_t history_search(const void *entries, size_t size, uint32_t length,
				      uint32_t guess, nanos_t when)
{
#define IS_BEFORE(i) (*(const nanos_t *)((const char *)entries + (i) * size) < when)
	size_t low = MIN(guess, length), high = low;

	for (size_t step = 1; high < length && IS_BEFORE(high); step *= 4) {
		low = high + 1;
		high = MIN(length, high + step);
	}
	for (size_t step = 1; low && !IS_BEFORE(low - 1); step *= 4) {
		high = low - 1;
		low -= MIN(low, step);
	}
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (IS_BEFORE(middle))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
#undef IS_BEFORE
}

#define history_before_near(history, guess, when) \
	history_search((history)->data, sizeof(*(history)->data), (history)->len, guess, when)

/* The hint changes no answer, so even a reader moves it. */
#define history_before(history, when) \
	(*(uint32_t *)&(history)->hint = history_before_near(history, (history)->hint, when))

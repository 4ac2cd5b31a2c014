/* The clock of deadlines and of every kernel record. Analysis runs on event time alone. */
#pragma once

#include <time.h>

#include "base/base.h"

/* How far a time namespace has set our CLOCK_MONOTONIC ahead of the kernel's own. */
extern nanos_t clock_namespace_offset;

static inline nanos_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec - clock_namespace_offset;
}

/* A time on clock_now(), for a call that waits until then by CLOCK_MONOTONIC. */
static inline struct timespec clock_deadline(nanos_t time)
{
	nanos_t ours = MAX(0, MIN(time, INT64_MAX / 2) + clock_namespace_offset);

	return (struct timespec){ ours / SECOND, ours % SECOND };
}

/* The clock of deadlines and of every kernel record. Analysis runs on event time alone. */
#pragma once

#include <sys/resource.h>
#include <time.h>

#include "base/base.h"

/* How far a time namespace has set our CLOCK_MONOTONIC ahead of the kernel's own. */
extern nanos_t clock_namespace_offset;

/* `who` is RUSAGE_SELF or RUSAGE_CHILDREN. */
static inline nanos_t clock_cpu_used(int who)
{
	struct rusage usage = { 0 };

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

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

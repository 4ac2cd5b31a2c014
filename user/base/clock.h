/* The clock of deadlines and of every kernel record. Analysis runs on event time alone. */
#pragma once

#include <time.h>

#include "base/base.h"

static inline nanos_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

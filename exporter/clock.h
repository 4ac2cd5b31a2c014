/* The clock for deadlines and delays. Traces have event time, and never need it. */
#pragma once

#include "model/base.h"

static inline nanos_t clock_now(void)
{
	return g_get_monotonic_time() * MICROSECOND;
}

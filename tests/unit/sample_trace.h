/* Traces for tests of what carries them. */
#pragma once

#include "trace/trace.h"

/* A root that lasts `duration`, with `spans - 1` children. */
struct trace *sample_trace(nanos_t duration, unsigned spans);

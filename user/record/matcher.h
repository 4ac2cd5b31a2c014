/*
 * Pairs the sends and receives of a merged stream whose clocks may still be wrong: by send. and
 * recv. keys, and by TCP position. Since their order cannot be trusted yet, a value that is sent
 * or received twice within the horizon is left out.
 */
#pragma once

#include "event/event.h"
#include "record/clocks.h"

/* The two ends are sure to meet if both of these separate them no further. */
#define MATCH_HORIZON (60 * SECOND)
#define MATCH_HORIZON_ENDS 250000

/* Tells `clocks` of each pair. */
struct matcher *matcher_new(struct clocks *clocks);
void matcher_add(struct matcher *matcher, const struct event *event, uint32_t clock);
/* Pairs what is left, and frees it. */
void matcher_finish(struct matcher *matcher);

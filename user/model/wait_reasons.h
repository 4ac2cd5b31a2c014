/* Gives a wait the reason that its event or its stack shows, and the activity that goes with that.
 */
#pragma once

#include "model/timeline.h"

void wait_reasons_from_event(struct timeline *timeline, struct wait *wait,
			     const struct event *event);
/* From any stack that the timeline has for it by now. */
void wait_reasons_from_stack(const struct timeline *timeline, struct wait *wait);
/* The same for the wait, if any, that holds the moment for which a stack has just come. */
void wait_reasons_add_sample(struct timeline *timeline, nanos_t at);
/* When our breakpoint began to hold the thread up, if it did so just before `now`; else `now`. */
nanos_t wait_reasons_trapped_since(const struct timeline *timeline, nanos_t now);

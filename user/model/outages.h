/* Notes when a target stops, freezes or exits, so that it is said even if no request saw it. */
#pragma once

#include "model/state.h"

#define MAX_OUTAGES 1024 /* past it the shortest that is over is dropped, and counted */

/* Comes before the wait is added to its timeline. */
void outages_add_wait(struct model *model, const struct timeline *timeline, const struct wait *wait,
		      const struct event *event);
void outages_add_exit(struct model *model, struct process *process, nanos_t now);
void outages_clear(struct model *model);

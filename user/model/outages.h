/* Notes when a target stops, exits or loses packets, so that it is said if no request saw it. */
#pragma once

#include "model/state.h"

#define MAX_OUTAGES 1024 /* past it the shortest that is over is dropped, and counted */

/* Comes before the wait is added to its timeline. */
void outages_add_wait(struct model *model, const struct timeline *timeline, const struct wait *wait,
		      const struct event *event);
/* A request ends when its reply is written, so none would show that the reply was then lost. */
void outages_add_hold_up(struct model *model, const struct source *source,
			 const struct event *event);
void outages_add_exit(struct model *model, struct process *process, nanos_t now);
void outages_clear(struct model *model);

/* The times in which the targets' TCP connections held their bytes up, and why. */
#pragma once

#include "model/timeline.h"

#define MAX_HOLD_UPS 8192 /* then the oldest go */

/* Which connection is meant. Any one of these that is set will do. */
struct connection_clues {
	uint64_t outgoing;
	const struct known_object *socket;
	uint32_t reader; /* it is one that this thread used right after `to` */
};

void hold_ups_add(struct source *source, const struct event *event);
/* The reason that covers half of that time or more, if any does. */
enum reason hold_ups_reason(const struct source *source, const struct connection_clues *clues,
			    nanos_t from, nanos_t to);
void hold_ups_prune(struct source *source, nanos_t horizon);

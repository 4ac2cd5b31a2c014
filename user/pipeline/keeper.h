/* Chooses which traces to keep. */
#pragma once

#include "base/base.h"

struct keep_options {
	nanos_t slower_than;
	uint32_t max_rate; /* a second, slowest first; 0 keeps all */
	double ratio;      /* if above 0, keep by trace id in place of `max_rate` */
};

/* Each candidate comes back exactly once: at once, or when its second is over. */
typedef void keeper_decided_fn(void *candidate, bool kept, void *context);

struct keeper;

struct keeper *keeper_new(const struct keep_options *options, keeper_decided_fn *decided,
			  void *context);
/* Candidates that it still has are given back as not kept. */
void keeper_free(struct keeper *keeper);

/* `id_low` is the second half of the trace id. */
void keeper_offer(struct keeper *keeper, void *candidate, nanos_t duration, uint64_t id_low);
/* Decides on its candidates if `now` is in another second than before. NEVER always does. */
void keeper_advance(struct keeper *keeper, nanos_t now);

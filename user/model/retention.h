/* How a timeline's history is kept small: the old is forgotten, and if need be the rest summed up.
 */
#pragma once

#include "model/timeline.h"

size_t retention_bytes(const struct timeline *timeline);

/* Forgets what ended before `horizon`; NEVER forgets everything. */
void retention_prune(struct timeline *timeline, nanos_t horizon);

/*
 * Before `until`, sums up runs of waits shorter than `grain` and forgets calls that short. Totals
 * by activity are kept, and longer waits stay exact.
 */
void retention_coarsen(struct timeline *timeline, nanos_t until, nanos_t grain);

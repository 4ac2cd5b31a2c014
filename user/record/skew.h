/* One shift for each clock, from the quickest message between each two. */
#pragma once

#include "base/base.h"

/*
 * `delays[from * count + to]` is the least time that a message seemed to take, or NEVER. `shifts`
 * come in as first guesses. As many as can be are kept; the others go to the middle of what the
 * messages allow, as if the quickest took equally long each way.
 *
 * Returns the slack that had to be added to every delay, 0 unless they contradict each other.
 */
nanos_t skew_solve(uint32_t count, const nanos_t *delays, nanos_t *shifts);

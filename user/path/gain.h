/* What a request would have gained, had it not met its cause. */
#pragma once

#include "path/path.h"

/*
 * The time in `activity`, less what another branch of the request would still have taken. Sets
 * `has_rival` if one would then have been last by a wide margin.
 */
nanos_t path_gain(const struct path *path, enum activity activity, bool *has_rival);

/* Where the path of a request that never ended stops. No waker says so yet, so this infers it. */
#pragma once

#include "path/explain.h"

/* Where the request had got to. Adds any time that it has spent in a queue since to the path. */
struct position unfinished_position(struct path *path, const struct model *model, nanos_t now);

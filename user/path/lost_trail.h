/* Time in which no wake-up says where a request was. A connection or a stop may still say. */
#pragma once

#include "path/path.h"

/*
 * Adds segments for `rest`, which has its times, its hop and the activity to fall back on. `holder`
 * is a thread of the process that had the request: a stop of that needs no wake-up to be seen.
 */
void lost_trail_explain(struct path *path, const struct model *model, struct interval rest,
			const struct timeline *holder);

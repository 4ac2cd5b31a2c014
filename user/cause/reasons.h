/* What lies beneath one segment's activity, and who is behind that. A reason needs its signal. */
#pragma once

#include "cause/cause.h"
#include "path/path.h"

/* `path` may be NULL for an interval that is on none. */
struct underlying reasons_find(const struct path *path, const struct interval *segment);
/* The culprit's; or if it has none, that of most of the longer waits like it, if they make up
 * most of the activity's `total`. */
struct underlying reasons_of_cause(const struct path *path, const struct interval *culprit,
				   nanos_t total);
/* Whether most of the path went to waits in our own breakpoint. */
bool reasons_is_our_probe(const struct path *path, nanos_t duration);

/* The cause of a request that we traced, and the place of each segment of its path. */
#pragma once

#include "cause/cause.h"
#include "path/path.h"

/* Of a sketch, `behind` is not counted, and a culprit that is a run has no function. */
void cause_from_path(struct cause *cause, const struct path *path);

/* Its names are interned. For `peer`, it is the thread that was waited for. */
struct place segment_place(const struct interval *segment);
/* The file, address or futex, or who had the CPU; or NULL. Free it. */
char *segment_object(const struct interval *segment);
/* Equal for segments with the same object, and 0 for none; much cheaper than its text. */
uint64_t segment_object_id(const struct interval *segment);

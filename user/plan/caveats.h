/* Notices for a probe that works, but whose spans are not what its name would have the user think.
 */
#pragma once

#include "plan/chooser.h"

/* `has_source` is whether its debug information may be read. */
void caveats_tell(struct notices *notices, const struct chosen_function *named, bool has_source);

/* For the functions that only globs named, which get one notice between them. */
void caveats_tell_of_globs(struct notices *notices, const GPtrArray *named);

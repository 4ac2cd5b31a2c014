/*
 * Closes links. The kernel takes a tenth of a second for each, so many are closed at once, on
 * threads of their own. For any thread.
 */
#pragma once

#include "attach/links.h"

struct closer;

struct closer *closer_new(struct stuck_finder *stuck);
/* Waits for all of them. */
void closer_free(struct closer *closer);

/* Takes the links, and empties the array. Those that a stuck process would hold up close after it.
 */
void closer_close(struct closer *closer, GPtrArray *links);

/* The last moment at which a link was being closed, which may be now. */
nanos_t closer_busy_until(const struct closer *closer);
bool closer_is_busy(const struct closer *closer);

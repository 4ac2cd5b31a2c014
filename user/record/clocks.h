/*
 * Corrects clocks so that no message between them arrives before it was sent. Pure.
 *
 * Times here are each clock's own idea of the wall time, from 0 to RECORDING_MAX_TIME.
 */
#pragma once

#include "base/base.h"

struct clocks *clocks_new(uint32_t count);
void clocks_free(struct clocks *clocks);
typedef struct clocks Clocks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clocks, clocks_free)

void clocks_add_message(struct clocks *clocks, uint32_t sender, nanos_t sent, uint32_t receiver,
			nanos_t received);

/*
 * Once, after the last message. Clocks that the messages do not contradict stay as they are.
 * Returns 0, or by how much some message may still seem to arrive early.
 */
nanos_t clocks_solve(struct clocks *clocks);

/* What to add to a clock's time. It changes so slowly that the order of times is kept. */
nanos_t clocks_shift(const struct clocks *clocks, uint32_t clock, nanos_t time);
/* Whether any message ties it to another clock. */
bool clocks_is_tied(const struct clocks *clocks, uint32_t clock);

/*
 * Tells a thread that waits for work from one that waits in its work.
 *
 * While probes show whether it has a request, each place where it waits without one is learnt. A
 * place is known by the stack pointer, which every wait has, so this needs no stacks.
 */
#pragma once

#include "model/timeline.h"

enum wait_purpose {
	PURPOSE_IDLE,
	PURPOSE_WORK,
	PURPOSE_UNCLEAR, /* only its stack can tell */
};

/* Whether a thread with nothing to do could be blocked like this. */
bool idle_is_possible(const struct wait *wait);

/* What a blocked wait is for. `is_unprobed` if the thread may have a request that we missed. */
enum wait_purpose idle_add_wait(struct timeline *timeline, const struct wait *wait,
				const struct wait_event *event, bool is_unprobed);
void idle_note_request(struct timeline *timeline);

/* Whether the stack is inside a lock function; or inside one that takes requests up. */
bool idle_stack_shows_lock(const struct known_stack *stack);
bool idle_stack_shows_request(const struct source *source, const struct known_stack *stack);

/* Whether a jump stays in its function. A stripped binary doesn't say, so its code has to. */
#pragma once

#include "binary/x86/flow.h"

enum jump_kind {
	JUMP_TAIL,
	JUMP_PART,    /* into another part of this function */
	JUMP_NEVER,   /* to the empty block that a compiler leaves for what can't happen */
	JUMP_UNKNOWN, /* it leaves with a frame still on the stack */
};

/* For a direct jump that lands outside the parts known so far. JUMP_PART sets `part`. */
enum jump_kind classify_far_jump(const struct flow *flow, const struct instruction *jump,
				 struct code_range *part);

/* For a range that follows the function's in the unwind tables, as each of its parts does. */
bool range_is_part(const struct flow *flow, const struct code_range *range);

/* Whether code there runs in a frame that has been set up already, as no function's entry does. */
bool frame_is_in_use(struct binary *binary, uint64_t address);

/* Whether an indirect jump is a switch or a computed goto, and not a tail call. */
bool jump_stays_inside(const struct flow *flow, const struct flow_node *jump);

/* One step of unwinding: from a frame's registers to its caller's. */
#pragma once

#include "binary/cfi.h"
#include "binary/unwind.h"

enum step_kind {
	STEP_NONE,      /* the outermost frame, or a rule that needs registers that we don't have */
	STEP_PLAIN,     /* the frame address is a register plus an offset */
	STEP_REALIGNED, /* it is stored at bp plus an offset, and the caller's bp at bp */
	STEP_SIGNAL,    /* the kernel saved the registers on the stack */
};

/* The rules at one address, boiled down so that they can be kept and applied quickly. */
struct unwind_step {
	enum step_kind kind;
	struct frame_rule frame;
	int32_t bp_offset; /* from the frame address to the caller's bp; 0 if it is unchanged */
	bool is_inferred;  /* no table gave it, so what it leads to must be checked */
};

struct registers {
	uint64_t ip, sp, bp;
	bool interrupted; /* ip is the next instruction to run, not a return address */
};

struct unwind_step step_at(struct binary *binary, uint64_t ip, bool interrupted);

/* False if the caller's frame isn't within the copy. */
bool step_apply(const struct unwind_step *step, const struct stack_copy *stack,
		struct registers *now);

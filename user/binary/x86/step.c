#include <dwarf.h>
#include <ucontext.h>

#include "binary/x86/infer.h"
#include "binary/x86/registers.h"
#include "binary/x86/step.h"

/* Where a register was saved, from the frame address; 0 if it wasn't, or not in so plain a way. */
static int32_t saved_offset(Dwarf_Frame *row, int number)
{
	Dwarf_Op storage[3], *steps;
	size_t n_steps;

	if (dwarf_frame_register(row, number, storage, &steps, &n_steps) != 0 || n_steps != 2 ||
	    steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst)
		return 0;
	return steps[1].number;
}

static bool is_realigned(Dwarf_Frame *row, struct frame_rule *rule)
{
	Dwarf_Op *steps;
	size_t n_steps;

	if (dwarf_frame_cfa(row, &steps, &n_steps) != 0 || n_steps != 2 ||
	    steps[0].atom != DW_OP_breg0 + DWARF_BP || steps[1].atom != DW_OP_deref)
		return false;
	*rule = (struct frame_rule){ FRAME_BP, steps[0].number };
	return true;
}

/* Go always keeps a frame pointer. Other code may, which is the last resort. */
static struct unwind_step step_without_tables(struct binary *binary, uint64_t ip, bool interrupted)
{
	struct unwind_step by_pointer = { STEP_PLAIN, { FRAME_BP, 16 }, -16, !binary->is_go };
	struct unwind_step step = binary->is_go ? by_pointer : infer_step(binary, ip, !interrupted);

	return step.kind == STEP_NONE ? by_pointer : step;
}

struct unwind_step step_at(struct binary *binary, uint64_t ip, bool interrupted)
{
	g_autofree Dwarf_Frame *row = cfi_row(binary, ip - !interrupted);
	struct unwind_step step = { STEP_NONE };
	bool is_signal = false;

	if (!row)
		return step_without_tables(binary, ip, interrupted);
	dwarf_frame_info(row, NULL, NULL, &is_signal);
	if (is_signal)
		step.kind = STEP_SIGNAL;
	else if (saved_offset(row, DWARF_IP) != -8)
		step.kind = STEP_NONE;
	else if (cfi_rule_of_row(row, &step.frame))
		step.kind = STEP_PLAIN;
	else if (is_realigned(row, &step.frame))
		step.kind = STEP_REALIGNED;
	step.bp_offset = saved_offset(row, DWARF_BP);
	return step;
}

static bool read_word(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	uint64_t into = address - stack->sp;

	if (into >= stack->size || stack->size - into < sizeof(*word))
		return false;
	memcpy(word, (const char *)stack->bytes + into, sizeof(*word));
	return true;
}

static bool leave_signal_frame(const struct stack_copy *stack, struct registers *now)
{
	uint64_t saved = now->sp + offsetof(ucontext_t, uc_mcontext.gregs);

	now->interrupted = true;
	return read_word(stack, saved + REG_RIP * sizeof(greg_t), &now->ip) &&
	       read_word(stack, saved + REG_RSP * sizeof(greg_t), &now->sp) &&
	       read_word(stack, saved + REG_RBP * sizeof(greg_t), &now->bp);
}

bool step_apply(const struct unwind_step *step, const struct stack_copy *stack,
		struct registers *now)
{
	uint64_t frame = (step->frame.base == FRAME_SP ? now->sp : now->bp) + step->frame.offset;

	if (step->kind == STEP_NONE)
		return false;
	if (step->kind == STEP_SIGNAL)
		return leave_signal_frame(stack, now);
	if (step->kind == STEP_REALIGNED &&
	    !(read_word(stack, frame, &frame) && read_word(stack, now->bp, &now->bp)))
		return false;
	if (frame <= now->sp || !read_word(stack, frame - 8, &now->ip))
		return false;
	/* In an epilogue the slot lies below the copy, and bp has been restored already. */
	if (step->bp_offset != 0)
		read_word(stack, frame + step->bp_offset, &now->bp);
	now->sp = frame;
	now->interrupted = false;
	return true;
}

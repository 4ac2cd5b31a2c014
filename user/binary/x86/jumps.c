#include "binary/x86/jumps.h"
#include "binary/names.h"
#include "binary/symbols.h"
#include "binary/x86/infer.h"

#define MAX_LOOK_BACK 8 /* instructions */

bool frame_is_in_use(struct binary *binary, uint64_t address)
{
	g_autofree Dwarf_Frame *row = cfi_row(binary, address);
	struct frame_rule rule;

	if (row)
		return !(cfi_rule_of_row(row, &rule) && frame_is_bare(rule));

	struct unwind_step step = infer_step(binary, address, false);

	return step.kind == STEP_PLAIN && !frame_is_bare(step.frame);
}

/* An entry of the procedure linkage table: [endbr64] [bnd] jmp *x(%rip). */
static bool is_linkage_stub(const struct binary *binary, uint64_t address)
{
	uint8_t bytes[7];
	const uint8_t *at = bytes;

	if (!binary_read(binary, address, bytes, sizeof(bytes)))
		return false;
	at += memcmp(at, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
	at += *at == 0xf2;
	return at[0] == 0xff && at[1] == 0x25;
}

static bool jumps_back_into(const struct flow *flow, const struct code_range *range)
{
	g_auto(Code) code = { 0 };

	code_read(&code, flow->binary, range->start, range->end - range->start);
	for (size_t i = 0; i < code.count; i++) {
		uint64_t target = code.instructions[i].target;

		/* A .part.N clone, which counts as a part, is entered at its start by others too.
		 */
		for (size_t k = 0; target && k < flow->n_parts; k++)
			if (target > flow->parts[k].code.start && target < flow->parts[k].code.end)
				return true;
	}
	return false;
}

/* The bounds of the code around an address, by its symbol or else by the unwind tables. */
static struct code_range bounds_of(const struct symbol *symbol, const struct code_range *range)
{
	if (!symbol || !symbol->size)
		return range ? *range : (struct code_range){ 0 };
	return (struct code_range){ symbol->address, symbol->address + symbol->size,
				    .catches = range && range->catches };
}

enum jump_kind classify_far_jump(const struct flow *flow, const struct instruction *jump,
				 struct code_range *part)
{
	struct binary *binary = flow->binary;
	const struct symbol *symbol = symbol_at(binary, jump->target);
	const struct code_range *range = cfi_range_at(binary, jump->target);

	*part = bounds_of(symbol, range);
	if (symbol &&
	    (symbol_is_part(symbol->name) || symbol_continues(symbol->name, flow->symbol)))
		return JUMP_PART;

	bool has_frame = frame_is_in_use(binary, jump->address);
	/* Whatever a splitter calls it, no call could have led there. */
	bool shares_frame = has_frame && part->end && frame_is_in_use(binary, jump->target);

	for (size_t i = 0; has_frame && !shares_frame && i < flow->n_parts; i++) {
		if (jump->target == flow->parts[i].code.end && (symbol || !range))
			return JUMP_NEVER;
	}
	if (symbol && shares_frame && frame_is_in_use(binary, symbol->address))
		return JUMP_PART;
	if (symbol && symbol->address == jump->target)
		return symbol->is_local && jumps_back_into(flow, part) ? JUMP_PART : JUMP_TAIL;
	if (!symbol && is_linkage_stub(binary, jump->target))
		return JUMP_TAIL;
	if (symbol || !range)
		return has_frame ? JUMP_UNKNOWN : JUMP_TAIL;

	/* A part that has no frame and never comes back is as good as a function. */
	if (range->start != jump->target || frame_is_in_use(binary, jump->target))
		return JUMP_PART;
	if (has_frame)
		return JUMP_NEVER;
	return jumps_back_into(flow, range) ? JUMP_PART : JUMP_TAIL;
}

/* Unlike the procedure linkage table and a signal's return, which also start with a frame. */
static bool returns_or_jumps_out(const struct binary *binary, const struct code_range *range)
{
	g_auto(Code) code = { 0 };

	code_read(&code, binary, range->start, range->end - range->start);
	for (const struct instruction *at = code.instructions; at < code.instructions + code.count;
	     at++)
		if (at->control == CONTROL_RETURN ||
		    (at->target && (at->target < range->start || at->target >= range->end)))
			return true;
	return false;
}

bool range_is_part(const struct flow *flow, const struct code_range *range)
{
	const struct symbol *symbol = symbol_at(flow->binary, range->start);
	size_t length = symbol_stem_length(flow->symbol);

	if (symbol && symbol_is_part(symbol->name))
		return symbol_stem_length(symbol->name) == length &&
		       strncmp(symbol->name, flow->symbol, length) == 0;
	/* Unrelated hand-written code may start with a frame too, but has a name of its own. */
	if (symbol && strncmp(symbol->name, flow->symbol, length) != 0)
		return false;
	return frame_is_in_use(flow->binary, range->start) &&
	       returns_or_jumps_out(flow->binary, range);
}

/* A table at a fixed address holds labels if its first entry lies inside this function. */
static bool is_table_of_labels(const struct flow *flow, const ZydisDecodedOperand *operand)
{
	uint64_t first;

	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.base != ZYDIS_REGISTER_NONE || operand->mem.index == ZYDIS_REGISTER_NONE ||
	    !binary_read(flow->binary, operand->mem.disp.value, &first, sizeof(first)))
		return false;
	for (size_t i = 0; i < flow->n_parts; i++) {
		if (first != flow->parts[0].code.start && code_find(&flow->parts[i].code, first))
			return true;
	}
	return false;
}

/* Position-independent tables hold offsets, so the target is a sum. A function pointer is loaded.
 */
static bool register_is_from_table(const struct flow *flow, const struct flow_node *jump,
				   ZydisRegister target)
{
	const struct flow_node *node = jump->previous;
	struct decoded decoded;

	for (int i = 0; i < MAX_LOOK_BACK && node && node->instruction->control == CONTROL_NEXT;
	     i++, node = node->previous) {
		if (!instruction_decode(node->instruction, &decoded) ||
		    !decoded_writes(&decoded, target))
			continue;

		const ZydisDecodedOperand *source = &decoded.operands[1];

		if (decoded.info.mnemonic == ZYDIS_MNEMONIC_LEA)
			return source->mem.index != ZYDIS_REGISTER_NONE;
		return decoded.info.mnemonic == ZYDIS_MNEMONIC_ADD ||
		       (decoded.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
			is_table_of_labels(flow, source));
	}
	return false;
}

bool jump_stays_inside(const struct flow *flow, const struct flow_node *jump)
{
	struct decoded decoded;
	const ZydisDecodedOperand *operand = &decoded.operands[0];

	if (!instruction_decode(jump->instruction, &decoded))
		return false;
	if (frame_is_in_use(flow->binary, jump->instruction->address) ||
	    (decoded.info.attributes & ZYDIS_ATTRIB_HAS_NOTRACK))
		return true;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_is_from_table(flow, jump, operand->reg.value);
	return is_table_of_labels(flow, operand);
}

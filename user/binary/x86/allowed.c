/*
 * The instructions that a probe may replace. The kernel accepts more, but not always rightly:
 * Linux 6.1 takes some VEX instructions for jumps, and skips them.
 */
#include "binary/x86/instruction.h"

#define M(name) ZYDIS_MNEMONIC_##name

static const ZydisMnemonic steppable[] = {
	M(ENDBR64), M(MOV),   M(MOVZX),     M(MOVSX),    M(MOVSXD),   M(LEA),      M(PUSH),
	M(POP),     M(LEAVE), M(RET),       M(JMP),      M(CALL),     M(ADD),      M(SUB),
	M(AND),     M(OR),    M(XOR),       M(CMP),      M(TEST),     M(INC),      M(DEC),
	M(NEG),     M(NOT),   M(SHL),       M(SHR),      M(SAR),      M(IMUL),     M(CDQE),
	M(MOVD),    M(MOVQ),  M(MOVSS),     M(MOVAPS),   M(MOVAPD),   M(MOVUPS),   M(MOVDQA),
	M(MOVDQU),  M(PXOR),  M(XORPS),     M(XORPD),    M(UCOMISD),  M(COMISD),   M(MOVSD),
	M(ADDSD),   M(SUBSD), M(MULSD),     M(DIVSD),    M(BSWAP),    M(COMISS),   M(UCOMISS),
	M(ADDSS),   M(MULSS), M(CVTTSD2SI), M(CVTSI2SD), M(CVTSS2SD), M(CVTSD2SS),
};

/* The kernel refuses `lock` and the old segment prefixes, of which `notrack` is one. */
static bool has_refused_prefix(const struct decoded *decoded, bool transfers_control)
{
	for (unsigned i = 0; i < decoded->info.raw.prefix_count; i++) {
		uint8_t prefix = decoded->info.raw.prefixes[i].value;

		if (prefix == 0xf0 || prefix == 0x26 || prefix == 0x2e || prefix == 0x36 ||
		    prefix == 0x3e || prefix == 0x67 || (prefix == 0x66 && transfers_control))
			return true;
	}
	return false;
}

static bool uses_system_register(const struct decoded *decoded)
{
	for (unsigned i = 0; i < decoded->info.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_SEGMENT)
			return true;
	}
	return decoded->info.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED;
}

static bool is_emulated(const struct instruction *instruction)
{
	const uint8_t *bytes = instruction->bytes;
	uint8_t last = bytes[instruction->length - 1];
	bool is_short = instruction->length == 1, is_pair = instruction->length == 2;

	if (instruction->target)
		return instruction->condition != NO_CONDITION;
	if (last == 0x90)
		return is_short || (is_pair && bytes[0] == 0x66);                    /* nop */
	return (last & 0xf8) == 0x50 && (is_short || (is_pair && bytes[0] == 0x41)); /* push */
}

enum probe_support instruction_support(const struct instruction *instruction)
{
	struct decoded decoded;

	if (!instruction_decode(instruction, &decoded) ||
	    decoded.info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    decoded.info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    has_refused_prefix(&decoded, instruction->control != CONTROL_NEXT) ||
	    uses_system_register(&decoded) || decoded.info.meta.category == ZYDIS_CATEGORY_STRINGOP)
		return PROBE_UNSAFE;
	if (is_emulated(instruction))
		return PROBE_EMULATED;
	for (size_t i = 0; i < G_N_ELEMENTS(steppable); i++) {
		if (decoded.info.mnemonic == steppable[i])
			return PROBE_STEPPED;
	}
	return PROBE_UNSAFE;
}

bool site_init(struct site *site, const struct binary *binary,
	       const struct instruction *instruction, struct frame_rule frame)
{
	enum probe_support support = instruction_support(instruction);

	*site = (struct site){
		.address = instruction->address,
		.frame_base = frame.base,
		.frame_offset = frame.offset,
		.condition = SITE_ALWAYS,
		.emulated = support == PROBE_EMULATED,
	};
	/* Most kernels carry out a probed call without the shadow stack, and its return faults. */
	if (instruction->control == CONTROL_CALL && binary->allows_shadow_stack)
		return false;
	return support != PROBE_UNSAFE && binary_code_offset(binary, site->address, &site->offset);
}

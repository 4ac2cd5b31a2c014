#include "binary/x86/instruction.h"

#include "base/compare.h"

static ZydisDecoder make_decoder(bool minimal)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, minimal);
	return decoder;
}

static bool is_jcc(const ZydisDecodedInstruction *info)
{
	unsigned row = info->opcode & 0xf0;

	return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       ((info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && row == 0x70) ||
		(info->opcode_map == ZYDIS_OPCODE_MAP_0F && row == 0x80));
}

static enum control control_of(const ZydisDecodedInstruction *info)
{
	bool is_direct = info->raw.imm[0].is_relative;

	switch (info->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return CONTROL_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? CONTROL_JUMP : CONTROL_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return CONTROL_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return CONTROL_TRAP;
	default:
		return is_direct ? CONTROL_BRANCH : CONTROL_NEXT;
	}
}

static struct instruction decode_one(const ZydisDecoder *decoder, const struct code *code,
				     uint64_t address)
{
	ZydisDecodedInstruction info;
	struct instruction instruction = {
		.address = address,
		.bytes = code->bytes + (address - code->start),
		.length = 1,
		.control = CONTROL_INVALID,
		.condition = SITE_ALWAYS,
	};

	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder, NULL, instruction.bytes,
							code->end - address, &info)))
		return instruction;
	instruction.length = info.length;
	instruction.control = control_of(&info);
	instruction.is_padding =
		info.mnemonic == ZYDIS_MNEMONIC_NOP || info.mnemonic == ZYDIS_MNEMONIC_INT3;
	if (info.raw.imm[0].is_relative)
		instruction.target = address + info.length + info.raw.imm[0].value.u;
	if (instruction.control == CONTROL_BRANCH)
		instruction.condition = is_jcc(&info) ? info.opcode & 0xf : NO_CONDITION;
	return instruction;
}

bool code_read(struct code *code, const struct binary *binary, uint64_t start, uint64_t size)
{
	uint64_t offset;

	*code = (struct code){ .start = start, .end = start + size };
	if (size == 0 || size > MAX_CODE_BYTES || !binary_code_offset(binary, start, &offset))
		return false;
	code->bytes = g_malloc(size);
	if (!binary_read(binary, start, code->bytes, size)) {
		code_clear(code);
		return false;
	}

	ZydisDecoder decoder = make_decoder(true);
	size_t capacity = 0;

	for (uint64_t address = start; address < code->end;) {
		if (code->count == capacity) {
			capacity += size / 4 + 1;
			code->instructions =
				g_renew(struct instruction, code->instructions, capacity);
		}
		code->instructions[code->count] = decode_one(&decoder, code, address);
		address += code->instructions[code->count++].length;
	}
	return true;
}

bool instruction_read(struct instruction *instruction, uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH],
		      const struct binary *binary, uint64_t address)
{
	struct code code = { address, address + ZYDIS_MAX_INSTRUCTION_LENGTH, .bytes = bytes };
	ZydisDecoder decoder = make_decoder(true);
	uint64_t offset;

	while (code.end != address && !binary_code_offset(binary, code.end - 1, &offset))
		code.end--;
	if (code.end == address || !binary_read(binary, address, bytes, code.end - address))
		return false;
	*instruction = decode_one(&decoder, &code, address);
	return instruction->control != CONTROL_INVALID;
}

void code_clear(struct code *code)
{
	g_clear_pointer(&code->bytes, g_free);
	g_clear_pointer(&code->instructions, g_free);
	code->count = 0;
}

static int compare_address(const void *key, const void *element)
{
	uint64_t wanted = *(const uint64_t *)key;
	uint64_t address = ((const struct instruction *)element)->address;

	return ORDER(wanted, address);
}

const struct instruction *code_find(const struct code *code, uint64_t address)
{
	return bsearch(&address, code->instructions, code->count, sizeof(struct instruction),
		       compare_address);
}

bool instruction_decode(const struct instruction *instruction, struct decoded *decoded)
{
	ZydisDecoder decoder = make_decoder(false);

	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction->bytes,
						   instruction->length, &decoded->info,
						   decoded->operands));
}

uint64_t instruction_referent(const struct instruction *instruction)
{
	struct decoded decoded;

	if (!instruction_decode(instruction, &decoded))
		return 0;
	for (unsigned i = 0; i < decoded.info.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded.operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.base == ZYDIS_REGISTER_RIP)
			return instruction->address + instruction->length + operand->mem.disp.value;
	}
	return 0;
}

bool decoded_writes(const struct decoded *decoded, ZydisRegister full)
{
	for (unsigned i = 0; i < decoded->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						     operand->reg.value) == full)
			return true;
	}
	return false;
}

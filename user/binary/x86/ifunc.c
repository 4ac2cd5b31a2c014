#include "binary/x86/ifunc.h"
#include "binary/x86/instruction.h"

/* The address in `lea x(%rip),reg`, or in `mov $x,reg` where code is not position-independent. */
static uint64_t address_taken(const struct instruction *instruction)
{
	struct decoded decoded;
	const ZydisDecodedOperand *source = &decoded.operands[1];

	if (!instruction_decode(instruction, &decoded))
		return 0;
	if (decoded.info.mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RIP)
		return instruction->address + instruction->length + source->mem.disp.value;
	if (decoded.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    instruction->address >= 0x400000) /* where such programs are loaded */
		return source->imm.value.u;
	return 0;
}

GArray *ifunc_implementations(struct binary *binary, const struct symbol *ifunc)
{
	GArray *choices = g_array_new(false, false, sizeof(struct symbol));
	g_auto(Code) code = { 0 };

	code_read(&code, binary, ifunc->address, ifunc->size);
	for (size_t i = 0; i < code.count; i++) {
		uint64_t address = address_taken(&code.instructions[i]);
		const struct symbol *symbol = symbol_at(binary, address);
		const struct code_range *range = cfi_range_at(binary, address);
		struct symbol choice = { .address = address, .name = ifunc->name };

		if (symbol ? symbol->address != address : !range || range->start != address)
			continue;
		choice.size = symbol ? symbol->size : 0;
		g_array_append_val(choices, choice);
	}
	return choices;
}

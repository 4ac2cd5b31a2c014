#include "binary/x86/accessor.h"

#include "binary/lookup.h"
#include "binary/x86/instruction.h"

#define MAX_ACCESSOR_BYTES 64

static bool find_offset(const struct code *code, int64_t *offset)
{
	struct decoded decoded;

	for (size_t i = 0; i < code->count && instruction_decode(&code->instructions[i], &decoded);
	     i++) {
		for (const ZydisDecodedOperand *each = decoded.operands;
		     each < decoded.operands + decoded.info.operand_count_visible; each++) {
			if (each->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			    (each->mem.base == ZYDIS_REGISTER_RDI ||
			     (each->mem.index == ZYDIS_REGISTER_RDI && each->mem.scale == 1))) {
				*offset = each->mem.disp.value;
				return true;
			}
		}
		if (decoded_writes(&decoded, ZYDIS_REGISTER_RDI) ||
		    (code->instructions[i].control != CONTROL_NEXT &&
		     code->instructions[i].control != CONTROL_BRANCH))
			break;
	}
	return false;
}

bool accessor_offset(struct binary *binary, const char *symbol, int64_t *offset, GError **error)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new();
	g_auto(Code) code = { 0 };

	lookup_symbol(binary, symbol, found);
	if (!found->len)
		return fail(error,
			    "no function has the symbol \"%s\"\n  offset_in() takes it as \"nm\" "
			    "shows it",
			    symbol);

	const struct function *function = found->pdata[0];

	return (code_read(&code, binary, function->address,
			  MIN(function->size, MAX_ACCESSOR_BYTES)) &&
		find_offset(&code, offset)) ||
	       fail(error, "%s does not begin by reading a member of its first argument", symbol);
}

#include "binary/coroutine.h"

#include "binary/names.h"
#include "binary/symbols.h"
#include "binary/x86/flow.h"

static bool is_rust_resume_panic(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = address ? symbol_at(binary, address) : NULL;

	return symbol && strstr(symbol->name, "panic_const") && strstr(symbol->name, "_resumed");
}

/* Before Rust 1.79 the message was passed to an ordinary panic. */
static bool is_rust_resume_message(const struct binary *binary, uint64_t address)
{
	static const char message[] = "`async fn` resumed";
	char bytes[sizeof(message) - 1];

	return binary_read(binary, address, bytes, sizeof(bytes)) &&
	       memcmp(bytes, message, sizeof(bytes)) == 0;
}

/* What the loader will put in a slot of the global offset table. */
static uint64_t slot_value(const struct binary *binary, uint64_t slot)
{
	Elf_Data *data = elf_getdata(elf_section(binary->file.elf, ".rela.dyn", NULL), NULL);
	uint64_t value = 0;
	GElf_Rela entry;

	if (!binary_read(binary, slot, &value, sizeof(value)) || value)
		return value;
	for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
		if (entry.r_offset == slot)
			return entry.r_addend;
	return 0;
}

/* An async body is named like any closure. But it panics if it is resumed after its end. */
static bool refuses_to_resume(struct binary *binary, uint64_t start, uint64_t size)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_auto(Code) code = { 0 };

	code_read(&code, binary, start, size);
	for (size_t i = 0; i < code.count; i++) {
		const struct instruction *instruction = &code.instructions[i];
		bool calls = instruction->control == CONTROL_CALL;
		uint64_t address = instruction->target ?: instruction_referent(instruction);

		if (!address || !g_hash_table_add(seen, GSIZE_TO_POINTER(address)))
			continue;
		if (calls ? is_rust_resume_panic(binary,
						 instruction->target ?: slot_value(binary, address))
			  : is_rust_resume_message(binary, address))
			return true;
	}
	return false;
}

bool coroutine_is_body(const struct function *function)
{
	return symbol_resumes(function->symbol) ||
	       (name_closure_owner_length(function_name(function)) &&
		refuses_to_resume(function->binary, function->address, function->size));
}

/* Each compiler's symbol for the body has the whole of the coroutine's in it. */
static const struct function *cpp_body(const struct function *function)
{
	g_autofree char *stem = g_strndup(function->symbol, symbol_stem_length(function->symbol));
	const GArray *symbols = symbols_containing(function->binary, SYMBOL_CODE, stem);

	array_each(const struct symbol, symbol, symbols) {
		if (!symbol_resumes(symbol->name) || symbol_is_part(symbol->name))
			continue;

		g_autofree char *name = name_of_symbol(symbol->name);
		g_autofree char *wanted = g_strconcat(function_name(function),
						      symbol_coroutine_suffix(symbol->name), NULL);

		if (g_str_equal(name, wanted))
			return function_of_symbol(function->binary, symbol);
	}
	return NULL;
}

static const struct function *rust_body(const struct function *function)
{
	const char *owner = function_name(function);
	g_autofree char *plain = name_without_templates(owner);
	const GArray *symbols =
		symbols_containing(function->binary, SYMBOL_CODE, name_last_component(plain));

	array_each(const struct symbol, symbol, symbols) {
		if (!g_str_has_prefix(symbol->name, "_RNC") && !strstr(symbol->name, "$closure$"))
			continue;

		g_autofree char *name = name_of_symbol(symbol->name);

		if (name_closure_owner_length(name) == strlen(owner) &&
		    g_str_has_prefix(name, owner) && !symbol_is_part(symbol->name) &&
		    (refuses_to_resume(function->binary, symbol->address, symbol->size) ||
		     function_returns_at_once(function)))
			return function_of_symbol(function->binary, symbol);
	}
	return NULL;
}

const struct function *coroutine_body(const struct function *function)
{
	return function->usdt ? NULL : cpp_body(function) ?: rust_body(function);
}

static bool may_take_time(const struct flow_node *node)
{
	const struct instruction *instruction = node->instruction;
	struct decoded decoded;

	return instruction->control == CONTROL_CALL ||
	       instruction->control == CONTROL_INDIRECT_JUMP || node->exit == SITE_TAIL ||
	       (instruction->target && instruction->target <= instruction->address) ||
	       !instruction_decode(instruction, &decoded) ||
	       decoded.info.meta.category == ZYDIS_CATEGORY_SYSCALL ||
	       decoded.info.meta.category == ZYDIS_CATEGORY_STRINGOP;
}

bool function_returns_at_once(const struct function *function)
{
	g_auto(Flow) flow = { 0 };

	if (function->usdt || !flow_build(&flow, function, NULL))
		return false;
	flow_each(node, &flow)
		if (node->is_live && may_take_time(node))
			return false;
	return true;
}

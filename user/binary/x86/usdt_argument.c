#include <asm/ptrace.h>

#include "binary/symbols.h"
#include "binary/x86/usdt_argument.h"

#define SAVED_AT(name) offsetof(struct pt_regs, name)
#define NUMBERED(name) { SAVED_AT(name), { #name, #name "d", #name "w", #name "b" } }

static const struct {
	int16_t offset;
	const char *names[4];
} registers[] = {
	{ SAVED_AT(rax), { "rax", "eax", "ax", "al" } },
	{ SAVED_AT(rbx), { "rbx", "ebx", "bx", "bl" } },
	{ SAVED_AT(rcx), { "rcx", "ecx", "cx", "cl" } },
	{ SAVED_AT(rdx), { "rdx", "edx", "dx", "dl" } },
	{ SAVED_AT(rsi), { "rsi", "esi", "si", "sil" } },
	{ SAVED_AT(rdi), { "rdi", "edi", "di", "dil" } },
	{ SAVED_AT(rbp), { "rbp", "ebp", "bp", "bpl" } },
	{ SAVED_AT(rsp), { "rsp", "esp", "sp", "spl" } },
	NUMBERED(r8),
	NUMBERED(r9),
	NUMBERED(r10),
	NUMBERED(r11),
	NUMBERED(r12),
	NUMBERED(r13),
	NUMBERED(r14),
	NUMBERED(r15),
};

static bool parse_register(const char *text, int16_t *offset)
{
	for (size_t i = 0; *text == '%' && i < G_N_ELEMENTS(registers); i++) {
		for (size_t j = 0; j < G_N_ELEMENTS(registers[i].names); j++) {
			if (strcmp(text + 1, registers[i].names[j]) == 0) {
				*offset = registers[i].offset;
				return true;
			}
		}
	}
	return false;
}

static bool variable_address(struct binary *binary, const char *name, uint64_t *address)
{
	const GArray *variables = symbols_containing(binary, SYMBOL_DATA, name);
	const struct symbol *found = NULL;

	array_each(const struct symbol, variable, variables) {
		if (strcmp(variable->name, name) != 0)
			continue;
		if (found && found->address != variable->address)
			return false;
		found = variable;
	}
	*address = found ? found->address : 0;
	return found;
}

/* A sum of numbers and symbols: "-8", "counters+16", "16+counters". */
static bool parse_sum(struct binary *binary, const char *text, int64_t *result)
{
	uint64_t sum = 0;

	while (*text) {
		bool negative = *text == '-';

		text += *text == '-' || *text == '+';

		g_autofree char *term = g_strndup(text, strcspn(text, "+-"));
		char *end;
		uint64_t value = g_ascii_strtoull(term, &end, 0);

		if (!*term || (*end && !variable_address(binary, term, &value)))
			return false;
		sum += negative ? -value : value;
		text += strlen(term);
	}
	*result = sum;
	return true;
}

/* DISPLACEMENT(BASE,INDEX,SCALE), where any part may be missing. */
static bool parse_memory(struct binary *binary, uint64_t site, const char *text,
			 struct usdt_argument *argument)
{
	g_auto(GStrv) parts = g_strsplit_set(text, "(,)", 5);
	unsigned n_parts = g_strv_length(parts);

	if (n_parts == 0 || !parse_sum(binary, parts[0], &argument->displacement))
		return false;
	if (n_parts > 1 && strcmp(parts[1], "%rip") == 0) {
		argument->base = SAVED_AT(rip);
		argument->displacement = (uint64_t)argument->displacement - site;
		return true;
	}
	if (n_parts > 1 && *parts[1] && !parse_register(parts[1], &argument->base))
		return false;
	if (n_parts > 3 && !parse_register(parts[2], &argument->index))
		return false;
	if (n_parts > 4)
		argument->scale = g_ascii_strtoull(parts[3], NULL, 10);
	return true;
}

static enum usdt_argument_kind parse_operand(struct binary *binary, uint64_t site, const char *text,
					     struct usdt_argument *argument)
{
	if (*text == '$')
		return parse_sum(binary, text + 1, &argument->displacement) ? USDT_VALUE
									    : USDT_UNREADABLE;
	if (*text == '%')
		return parse_register(text, &argument->base) ? USDT_VALUE : USDT_UNREADABLE;
	return parse_memory(binary, site, text, argument) ? USDT_MEMORY : USDT_UNREADABLE;
}

struct usdt_argument usdt_argument_parse(struct binary *binary, uint64_t site, const char *text)
{
	struct usdt_argument argument = {
		.base = NO_REGISTER,
		.index = NO_REGISTER,
		.scale = 1,
		.size = 8,
		.is_signed = *text == '-',
	};
	const char *size = text + argument.is_signed;

	/* A floating-point size, "8f@", stays unreadable. */
	if (*size && strchr("1248", *size) && size[1] == '@') {
		argument.size = *size - '0';
		argument.kind = parse_operand(binary, site, size + 2, &argument);
	}
	return argument;
}

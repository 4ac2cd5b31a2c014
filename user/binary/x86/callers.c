/* The places that calls return to. */

#include "binary/symbols.h"
#include "binary/x86/flow.h"

#define CALL_OPCODE 0xe8
#define CALL_LENGTH 5
#define SCAN_BYTES (1 << 20)

/* The function or part around an address, decoded once for all the sites in it. */
struct caller {
	struct binary *binary;
	struct code code;
};

/* With no unwind tables, data may lie between instructions, so all must be reached from the entry.
 */
static bool bounds_by_flow(struct binary *binary, uint64_t address, struct code_range *range)
{
	const struct symbol *symbol = symbol_at(binary, address);
	g_auto(Flow) flow = { 0 };

	if (!symbol || !symbol->size ||
	    !flow_build(&flow,
			&(struct function){ binary, symbol->address, symbol->size,
					    .symbol = symbol->name },
			NULL))
		return false;
	for (const struct flow_node *node = flow.parts[0].nodes; node; node = node->next)
		if (!node->is_live && !node->instruction->is_padding &&
		    node->instruction->control != CONTROL_TRAP)
			return false;
	*range = (struct code_range){ symbol->address, .end = symbol->address + symbol->size };
	return true;
}

static bool read_caller(struct caller *caller, uint64_t address)
{
	if (caller->code.count > 0 && address >= caller->code.start && address < caller->code.end)
		return true;
	code_clear(&caller->code);

	const struct code_range *described = cfi_range_at(caller->binary, address);
	struct code_range range = described ? *described : (struct code_range){ 0 };

	if (caller->binary->is_go ||
	    (!described && !bounds_by_flow(caller->binary, address, &range)) ||
	    !code_read(&caller->code, caller->binary, range.start, range.end - range.start))
		return false;
	for (size_t i = 0; i < caller->code.count; i++) {
		if (caller->code.instructions[i].control == CONTROL_INVALID) {
			code_clear(&caller->code);
			return false;
		}
	}
	return true;
}

static bool return_site(struct caller *caller, uint64_t address, struct site *site)
{
	if (!read_caller(caller, address))
		return false;

	const struct instruction *after = code_find(&caller->code, address);

	if (!after || after == caller->code.instructions || after[-1].control != CONTROL_CALL ||
	    !site_init(site, caller->binary, after, (struct frame_rule){ FRAME_SP, 0 }))
		return false;
	site->exit = SITE_RETURNS;
	return true;
}

bool plan_return_site(struct binary *binary, uint64_t address, struct site *site)
{
	struct caller caller = { .binary = binary };
	bool ok = return_site(&caller, address, site);

	code_clear(&caller.code);
	return ok;
}

/* Any five bytes that read as a call to one of the callees are worth disassembling. */
static void scan_block(struct caller *caller, GHashTable *callees, uint64_t start, size_t size,
		       GArray *sites)
{
	g_autofree uint8_t *bytes = g_malloc(size);

	if (size < CALL_LENGTH || !binary_read(caller->binary, start, bytes, size))
		return;

	const uint8_t *end = bytes + size - (CALL_LENGTH - 1);

	for (const uint8_t *at = bytes; (at = memchr(at, CALL_OPCODE, end - at)); at++) {
		uint64_t after = start + (at - bytes) + CALL_LENGTH;
		int32_t distance;
		struct site site;

		memcpy(&distance, at + 1, sizeof(distance));
		if (g_hash_table_contains(callees, GSIZE_TO_POINTER(after + distance)) &&
		    return_site(caller, after, &site) &&
		    code_find(&caller->code, after - CALL_LENGTH))
			g_array_append_val(sites, site);
	}
}

GArray *plan_caller_returns(const struct function *const *functions, size_t n_functions)
{
	GArray *sites = g_array_new(false, false, sizeof(struct site));

	if (n_functions == 0)
		return sites;

	g_autoptr(GHashTable) callees = g_hash_table_new(NULL, NULL);
	struct caller caller = { .binary = functions[0]->binary };

	for (size_t i = 0; i < n_functions; i++)
		g_hash_table_add(callees, GSIZE_TO_POINTER(functions[i]->address));
	array_each(GElf_Phdr, segment, caller.binary->segments) {
		for (uint64_t done = 0; (segment->p_flags & PF_X) && done < segment->p_filesz;
		     done += SCAN_BYTES)
			scan_block(&caller, callees, segment->p_vaddr + done,
				   MIN(SCAN_BYTES + CALL_LENGTH - 1, segment->p_filesz - done),
				   sites);
	}
	code_clear(&caller.code);
	return sites;
}

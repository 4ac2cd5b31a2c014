#include "base/compare.h"
#include "binary/names.h"
#include "binary/x86/cheap.h"
#include "binary/x86/jumps.h"

static bool refuse(const char *which, const struct instruction *instruction, GError **error)
{
	struct decoded decoded;

	if (!instruction_decode(instruction, &decoded))
		return fail(error, "%s is invalid", which);
	return fail(error, "%s (%s%s) is not safe to probe", which,
		    decoded.info.attributes & ZYDIS_ATTRIB_HAS_LOCK ? "lock " : "",
		    ZydisMnemonicGetString(decoded.info.mnemonic));
}

static bool add_usdt_site(const struct function *function, GArray *sites, GError **error)
{
	g_auto(Code) code = { 0 };
	struct site site;

	if (!code_read(&code, function->binary, function->address, 1) || code.bytes[0] != 0x90 ||
	    !site_init(&site, function->binary, code.instructions,
		       (struct frame_rule){ FRAME_SP, 0 }))
		return fail(error, "its note does not point at a one-byte nop");
	site.enters = true;
	g_array_append_val(sites, site);
	return true;
}

/*
 * The C library's hand-written string functions jump into one another just past the entry, where
 * a slid probe would count the others' calls too. Compilers never do that.
 */
static bool may_be_entered_midway(const struct function *function)
{
	static const char *const families[] = { "mem", "str", "stp", "wcs", "wmem", "bc" };
	const char *name = function->symbol + strspn(function->symbol, "_");

	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		if (g_str_has_prefix(name, families[i]))
			return true;
	}
	return false;
}

static bool add_entry(const struct flow *flow, bool flow_is_known, bool cheap, GArray *sites,
		      GError **error)
{
	const struct instruction *first = flow->parts[0].code.instructions;
	struct site site;

	if (!(flow_is_known && cheap && slide_entry(flow, PROBE_EMULATED, &site)) &&
	    !site_init(&site, flow->binary, first, BARE_FRAME) &&
	    !(flow_is_known && slide_entry(flow, PROBE_STEPPED, &site)))
		return refuse("its first instruction", first, error);
	site.enters = true;
	g_array_append_val(sites, site);
	return true;
}

static bool add_exit(struct flow *flow, const struct flow_node *node, unsigned flags, GArray *sites,
		     GError **error)
{
	struct site site;

	if ((flags & PLAN_ENTRY_ONLY) && node->exit != SITE_LOOPS)
		return true;
	if (node->exit == SITE_RETURNS && !(flags & (PLAN_PLAIN | PLAN_RETURN_VALUE)) &&
	    add_exit_edges(flow, node, sites))
		return true;
	if (!site_init(&site, flow->binary, node->instruction, BARE_FRAME))
		return refuse("one of its exits", node->instruction, error);
	site.exit = node->exit;
	site.condition = node->instruction->condition;
	g_array_append_val(sites, site);
	return true;
}

/* The entry's address first, and there the entry itself. */
static int compare_sites(const void *left, const void *right, void *entry_address)
{
	const struct site *a = left, *b = right;
	uint64_t from_a = a->address - *(uint64_t *)entry_address;
	uint64_t from_b = b->address - *(uint64_t *)entry_address;

	return ORDER(from_a, from_b) ?: b->enters - a->enters;
}

/* One instruction may be the entry and an exit, or a branch that exits whichever way it goes. */
static void merge_sites(GArray *sites)
{
	struct site *all = (struct site *)(void *)sites->data;
	uint64_t entry_address = all[0].address;
	unsigned last = 0;

	g_array_sort_with_data(sites, compare_sites, &entry_address);
	for (unsigned i = 1; i < sites->len; i++) {
		if (all[i].address != all[last].address) {
			all[++last] = all[i];
			continue;
		}
		all[last].condition = all[last].exit == SITE_STAYS ? all[i].condition : SITE_ALWAYS;
		all[last].exit = all[i].exit;
	}
	g_array_set_size(sites, last + 1);
}

static bool add_function_sites(const struct function *function, unsigned flags, GArray *sites,
			       GError **error)
{
	if (function->binary->is_go)
		return fail(error, "Go functions can't be probed yet, because their stacks move");
	if (symbol_is_part(function->symbol))
		return fail(error, "it is a part of another function");
	if (!(flags & PLAN_ENTRY_ONLY) && cfi_range_at(function->binary, function->address) &&
	    frame_is_in_use(function->binary, function->address))
		return fail(error,
			    "it is a part of another function, and runs in that one's frame");

	g_auto(Flow) flow = { 0 };
	g_autoptr(GError) obscure = NULL;
	bool flow_is_known = flow_build(&flow, function, &obscure);
	bool cheap = !(flags & PLAN_PLAIN) && !may_be_entered_midway(function);

	/* A first instruction is where it is, whatever follows. */
	if (!flow_is_known && (!(flags & PLAN_ENTRY_ONLY) || flow.n_parts == 0))
		return fail(error, "%s", obscure->message);
	if (!add_entry(&flow, flow_is_known, cheap, sites, error))
		return false;
	flow_each(node, &flow) {
		if (flow_is_known && node->exit != SITE_STAYS &&
		    !add_exit(&flow, node, flags, sites, error))
			return false;
	}
	merge_sites(sites);
	return true;
}

GArray *plan_function(const struct function *function, unsigned flags, GError **error)
{
	g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct site));
	bool ok = function->usdt ? add_usdt_site(function, sites, error)
				 : add_function_sites(function, flags, sites, error);

	return ok ? g_steal_pointer(&sites) : NULL;
}

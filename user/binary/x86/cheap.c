#include "binary/x86/cheap.h"
#include "binary/usdt.h"

#define MAX_SKIPPED 32       /* instructions between a cheap site and the plain one */
#define MAX_BRANCH_EDGES 4   /* for one `ret`: each also fires on calls that leave elsewhere */
#define MAX_LOOP_SEARCHES 64 /* for one function, since each may cross all of it */

static bool is_stack_access(const struct flow *flow, const struct flow_node *node,
			    const ZydisDecodedOperand *operand)
{
	struct frame_rule rule;

	if (operand->mem.base == ZYDIS_REGISTER_RBP)
		return cfi_frame_rule(flow->binary, node->instruction->address, &rule) &&
		       rule.base == FRAME_BP;
	return operand->mem.base == ZYDIS_REGISTER_RSP;
}

static bool is_canary_access(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.segment == ZYDIS_REGISTER_FS &&
	       operand->mem.base == ZYDIS_REGISTER_NONE && operand->mem.disp.value == 0x28;
}

/* Its hits must stay between the function's entry and exit. */
static bool is_usdt_site(const struct flow *flow, const struct flow_node *node)
{
	if (!node->instruction->is_padding || node->instruction->length != 1)
		return false;

	const GPtrArray *sites = binary_usdt_sites(flow->binary);

	for (unsigned i = 0; i < sites->len; i++) {
		if (((const struct function *)sites->pdata[i])->address ==
		    node->instruction->address)
			return true;
	}
	return false;
}

/* Whether leaving it outside the span loses nothing: it can't block, or fault a page in. */
static bool is_negligible(const struct flow *flow, const struct flow_node *node,
			  struct decoded *decoded)
{
	if (node->instruction->control != CONTROL_NEXT ||
	    !instruction_decode(node->instruction, decoded))
		return false;
	if (decoded->info.mnemonic == ZYDIS_MNEMONIC_NOP)
		return !is_usdt_site(flow, node);
	switch (decoded->info.meta.category) {
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_SYSTEM:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_WAITPKG:
		return false;
	default:
		break;
	}
	for (unsigned i = 0; i < decoded->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN && !is_canary_access(operand) &&
		    !is_stack_access(flow, node, operand))
			return false;
	}
	return true;
}

static bool changes_an_argument(const struct decoded *decoded)
{
	static const ZydisRegister arguments[] = { ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
						   ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX,
						   ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9 };

	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++) {
		if (decoded_writes(decoded, arguments[i]))
			return true;
	}
	return false;
}

bool slide_entry(const struct flow *flow, enum probe_support wanted, struct site *site)
{
	const struct flow_node *node = flow->parts[0].nodes;
	struct frame_rule rule = BARE_FRAME;
	bool frame_moved = false;
	struct decoded decoded;

	for (int i = 0; instruction_support(node->instruction) < wanted; i++) {
		if (i == MAX_SKIPPED || flow->has_table || !is_negligible(flow, node, &decoded) ||
		    changes_an_argument(&decoded) || !node->next || node->next->first_source ||
		    is_usdt_site(flow, node->next))
			return false;
		frame_moved |= decoded_writes(&decoded, ZYDIS_REGISTER_RSP);
		node = node->next;
	}
	/* A rule that ignores the move is wrong: assembly often describes only its first
	 * instruction. */
	if (frame_moved && (!cfi_frame_rule(flow->binary, node->instruction->address, &rule) ||
			    frame_is_bare(rule)))
		return false;
	return site_init(site, flow->binary, node->instruction, rule);
}

/* A failed check calls a function that never returns, which looks like a way onwards. */
static bool checks_the_canary(const struct flow_node *branch)
{
	struct decoded decoded;

	return branch->previous && instruction_decode(branch->previous->instruction, &decoded) &&
	       decoded.info.operand_count_visible == 2 && is_canary_access(&decoded.operands[1]);
}

static bool may_repeat(struct flow *flow, struct flow_node *branch)
{
	if (checks_the_canary(branch))
		return false;
	if (flow->visits == MAX_LOOP_SEARCHES)
		return true;

	g_autoptr(GPtrArray) pending = g_ptr_array_new();
	unsigned visit = ++flow->visits;

	g_ptr_array_add(pending, branch->next);
	g_ptr_array_add(pending, branch->taken);
	while (pending->len > 0) {
		struct flow_node *node = g_ptr_array_steal_index_fast(pending, pending->len - 1);

		for (; node && node->visit != visit;
		     node = falls_through(node) ? node->next : NULL) {
			if (node == branch)
				return true;
			node->visit = visit;
			if (node->taken)
				g_ptr_array_add(pending, node->taken);
		}
	}
	return false;
}

/* The edges into one run, while they are being gathered. */
struct edges {
	struct flow *flow;
	GArray *sites;
	unsigned n_branches;
};

static bool add_edge(struct edges *edges, struct flow_node *from, bool when_taken, bool frame_moves)
{
	const struct instruction *instruction = from->instruction;
	struct frame_rule rule;
	struct site site;

	/* Where a table's jumps go is not known, but no compiler sends one past the canary's check.
	 */
	if (edges->flow->has_table && (when_taken || !checks_the_canary(from)))
		return false;
	if (from->exit != SITE_STAYS ||
	    !cfi_frame_rule(edges->flow->binary, instruction->address, &rule) ||
	    frame_is_bare(rule) == frame_moves ||
	    !site_init(&site, edges->flow->binary, instruction, rule) || !site.emulated)
		return false;
	if (instruction->control == CONTROL_BRANCH &&
	    (++edges->n_branches > MAX_BRANCH_EDGES || may_repeat(edges->flow, from)))
		return false;
	site.exit = SITE_RETURNS;
	/* The lowest bit of a condition negates it. */
	site.condition = when_taken ? instruction->condition : instruction->condition ^ 1;
	g_array_append_val(edges->sites, site);
	return true;
}

static bool gather_edges(struct edges *edges, const struct flow_node *node)
{
	bool frame_moves = false;
	struct decoded decoded;

	for (int i = 0; i < MAX_SKIPPED && node != edges->flow->parts[0].nodes; i++) {
		struct flow_node *previous = node->previous;

		for (struct flow_node *source = node->first_source; source;
		     source = source->next_source) {
			if (!add_edge(edges, source, true, frame_moves))
				return false;
		}
		if (!previous || !previous->is_live || !falls_through(previous))
			return true;
		if (previous->instruction->control == CONTROL_BRANCH)
			return add_edge(edges, previous, false, frame_moves);
		if (!is_negligible(edges->flow, previous, &decoded))
			return false;
		frame_moves |= decoded_writes(&decoded, ZYDIS_REGISTER_RSP);
		node = previous;
	}
	return false;
}

bool add_exit_edges(struct flow *flow, const struct flow_node *ret, GArray *sites)
{
	struct edges edges = { .flow = flow, .sites = sites };
	unsigned before = sites->len;

	/* An exception can't land in the run: it has no call, and every handler makes one. */
	if (gather_edges(&edges, ret) && sites->len > before)
		return true;
	g_array_set_size(sites, before);
	return false;
}

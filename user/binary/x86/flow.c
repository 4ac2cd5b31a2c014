#include "binary/x86/flow.h"
#include "binary/symbols.h"
#include "binary/x86/jumps.h"

/* Decoded where nothing gives a function's size. Only what the entry leads to is used. */
#define UNSIZED_FUNCTION_BYTES 4096

static bool add_part(struct flow *flow, struct code_range range, GError **error)
{
	if (flow->n_parts == MAX_PARTS)
		return fail(error, "its code is in more than %d pieces", MAX_PARTS);

	flow->parts = g_renew(struct part, flow->parts, flow->n_parts + 1);
	flow->n_bytes += range.end - range.start;

	struct part *part = &flow->parts[flow->n_parts];

	if (flow->n_bytes > MAX_CODE_BYTES ||
	    !code_read(&part->code, flow->binary, range.start, range.end - range.start))
		return fail(error, "its code is outside the file, or over %d MiB",
			    MAX_CODE_BYTES >> 20);
	part->nodes = g_new0(struct flow_node, part->code.count);
	for (size_t i = 0; i < part->code.count; i++) {
		part->nodes[i].instruction = &part->code.instructions[i];
		part->nodes[i].previous = i > 0 ? &part->nodes[i - 1] : NULL;
		part->nodes[i].next = i + 1 < part->code.count ? &part->nodes[i + 1] : NULL;
	}
	flow->n_parts++;
	flow->catches |= range.catches;
	return true;
}

static struct part *part_holding(struct flow *flow, uint64_t address)
{
	for (size_t i = 0; i < flow->n_parts; i++) {
		if (address >= flow->parts[i].code.start && address < flow->parts[i].code.end)
			return &flow->parts[i];
	}
	return NULL;
}

static bool follow_far_jump(struct flow *flow, struct flow_node *node, GError **error)
{
	struct code_range range;

	switch (classify_far_jump(flow, node->instruction, &range)) {
	case JUMP_TAIL:
		node->exit = SITE_TAIL;
		return true;
	case JUMP_PART:
		return add_part(flow, range, error);
	case JUMP_NEVER:
		return true;
	default:
		return fail(error, "it jumps into the middle of other code");
	}
}

static bool follow_direct_jump(struct flow *flow, struct flow_node *node, GError **error)
{
	uint64_t target = node->instruction->target;

	if (!part_holding(flow, target) && !follow_far_jump(flow, node, error))
		return false;

	struct part *part = part_holding(flow, target);

	if (!part)
		return true;

	const struct instruction *landing = code_find(&part->code, target);

	if (!landing)
		return fail(error, "it jumps into the middle of an instruction");
	node->taken = &part->nodes[landing - part->code.instructions];
	node->next_source = node->taken->first_source;
	node->taken->first_source = node;
	if (node->taken == flow->parts[0].nodes)
		node->exit = SITE_LOOPS;
	return true;
}

/* Only a call that never returns may be last. */
static bool runs_off_the_end(const struct flow_node *node)
{
	if (node->next || !falls_through(node))
		return false;
	while (node->previous && node->instruction->is_padding)
		node = node->previous;
	return falls_through(node) && node->instruction->control != CONTROL_CALL;
}

static bool visit(struct flow *flow, struct flow_node *node, GError **error)
{
	node->is_live = true;
	if (runs_off_the_end(node))
		return fail(error, "it runs on into the code after it");
	switch (node->instruction->control) {
	case CONTROL_INVALID:
		return fail(error, "it holds bytes that are not instructions");
	case CONTROL_RETURN:
		node->exit = SITE_RETURNS;
		return true;
	case CONTROL_INDIRECT_JUMP:
		if (jump_stays_inside(flow, node))
			flow->has_table = true;
		else
			node->exit = SITE_TAIL;
		return true;
	case CONTROL_BRANCH:
	case CONTROL_JUMP:
		return follow_direct_jump(flow, node, error);
	default:
		return true;
	}
}

static bool visit_reachable(struct flow *flow, GError **error)
{
	g_autoptr(GPtrArray) pending = g_ptr_array_new();

	g_ptr_array_add(pending, flow->parts[0].nodes);
	while (pending->len > 0) {
		struct flow_node *node = g_ptr_array_steal_index_fast(pending, pending->len - 1);

		for (; node && !node->is_live; node = falls_through(node) ? node->next : NULL) {
			if (!visit(flow, node, error))
				return false;
			if (node->taken)
				g_ptr_array_add(pending, node->taken);
		}
	}
	return true;
}

/* Tables and exceptions lead to places that no branch names, so all of the code counts. */
static bool visit_the_rest(struct flow *flow, GError **error)
{
	flow_each(node, flow) {
		if (!node->is_live && !node->instruction->is_padding && !visit(flow, node, error))
			return false;
		node->is_live = true;
	}
	return true;
}

/* No branch need name a part that a table or an exception leads to. */
static bool add_following_parts(struct flow *flow, const struct code_range *range, GError **error)
{
	for (int i = 0; i < MAX_PARTS && range->next; i++) {
		if (!(range = cfi_range_at(flow->binary, range->next)))
			break;
		if (part_holding(flow, range->start))
			continue;
		if (!range_is_part(flow, range))
			break;
		if (!add_part(flow, *range, error))
			return false;
	}
	return true;
}

/* Code that nothing leads to, beside an indirect jump, suggests that the jump leads there. */
static bool check_indirect_tails(struct flow *flow, GError **error)
{
	bool has_indirect_tail = false, has_dead_code = false;

	for (const struct flow_node *node = flow->parts[0].nodes; node; node = node->next) {
		has_indirect_tail |= node->exit == SITE_TAIL &&
				     node->instruction->control == CONTROL_INDIRECT_JUMP;
		has_dead_code |= !node->is_live && !node->instruction->is_padding &&
				 node->instruction->control != CONTROL_TRAP;
	}
	return !(has_indirect_tail && has_dead_code) ||
	       fail(error, "an indirect jump in it may or may not leave it");
}

/* Up to the next symbol, or the end of the segment. */
static uint64_t guess_size(const struct function *function)
{
	uint64_t size = 1, offset;

	while (size < UNSIZED_FUNCTION_BYTES &&
	       !symbol_at(function->binary, function->address + size) &&
	       binary_code_offset(function->binary, function->address + size, &offset))
		size++;
	return size;
}

/* A symbol may come from a debug file that is stale or false; unwind information can't. */
static bool starts_inside_an_instruction(const struct function *function,
					 const struct code_range *described)
{
	g_auto(Code) code = { 0 };

	return described && described->start != function->address &&
	       code_read(&code, function->binary, described->start,
			 described->end - described->start) &&
	       !code_find(&code, function->address);
}

bool flow_build(struct flow *flow, const struct function *function, GError **error)
{
	const struct code_range *described = cfi_range_at(function->binary, function->address);
	struct code_range body = {
		.start = function->address,
		.end = function->address + (function->size ?: guess_size(function)),
		.catches = described && described->catches,
	};

	*flow = (struct flow){ .binary = function->binary, .symbol = function->symbol };
	if (starts_inside_an_instruction(function, described))
		return fail(error, "its symbol points into the middle of an instruction");
	if (!add_part(flow, body, error) || !visit_reachable(flow, error))
		return false;
	if (!flow->has_table && !flow->catches)
		return check_indirect_tails(flow, error);
	/* Hand-written code may keep data between its instructions, and a breakpoint would alter
	 * it. */
	if (!described)
		return fail(error, "it has a jump table and no unwind information");
	return add_following_parts(flow, described, error) && visit_the_rest(flow, error);
}

void flow_clear(struct flow *flow)
{
	for (size_t i = 0; i < flow->n_parts; i++) {
		code_clear(&flow->parts[i].code);
		g_free(flow->parts[i].nodes);
	}
	g_clear_pointer(&flow->parts, g_free);
	flow->n_parts = 0;
}

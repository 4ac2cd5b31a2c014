#include "binary/x86/infer.h"

#include "binary/names.h"
#include "binary/symbols.h"
#include "binary/x86/instruction.h"

#define MAX_FOLLOWED 4096 /* instructions, in one search */
#define MAX_FRAME_BYTES (1 << 24)
#define LONGEST_CALL 8

/* What sp or bp holds, in terms of what they held where the search began. */
struct tracked {
	bool is_known;
	bool is_loaded; /* it is the word at that address */
	enum frame_base base;
	int64_t offset;
};

/* One way through the code, as far as it has got. */
struct code_walk {
	uint64_t address;
	struct tracked sp, bp;
	struct tracked bp_slot, pushed_bp; /* while a push of bp is on the stack */
	struct tracked call_sp;            /* the highest at which it has seen a call */
};

static struct tracked moved(struct tracked value, int64_t distance)
{
	if (value.is_loaded || distance < -MAX_FRAME_BYTES || distance > MAX_FRAME_BYTES)
		return (struct tracked){ 0 };
	value.offset += distance;
	value.is_known &= ABS(value.offset) <= MAX_FRAME_BYTES;
	return value;
}

static bool are_comparable(struct tracked a, struct tracked b)
{
	return a.is_known && b.is_known && a.base == b.base;
}

static struct tracked load(struct code_walk *walk, struct tracked address)
{
	if (are_comparable(address, walk->bp_slot) && address.offset == walk->bp_slot.offset) {
		walk->bp_slot.is_known = false;
		return walk->pushed_bp;
	}
	address.is_loaded = true;
	return address;
}

static struct tracked *tracked_register(struct code_walk *walk, ZydisRegister name)
{
	return name == ZYDIS_REGISTER_RSP   ? &walk->sp
	       : name == ZYDIS_REGISTER_RBP ? &walk->bp
					    : NULL;
}

static struct tracked *tracked_operand(struct code_walk *walk, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
		       ? tracked_register(walk, operand->reg.value)
		       : NULL;
}

static struct tracked address_of(struct code_walk *walk, const ZydisDecodedOperand *operand)
{
	const struct tracked *base = operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
						     operand->mem.index == ZYDIS_REGISTER_NONE
					     ? tracked_register(walk, operand->mem.base)
					     : NULL;

	return base ? moved(*base, operand->mem.disp.value) : (struct tracked){ 0 };
}

/* What an instruction leaves in its first operand, which held `before`. */
static struct tracked result_of(struct code_walk *walk, const struct decoded *decoded,
				struct tracked before)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	const struct tracked *copied = tracked_operand(walk, source);
	ZydisMnemonic mnemonic = decoded->info.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		return copied ? *copied : load(walk, address_of(walk, source));
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return address_of(walk, source);
	if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mnemonic == ZYDIS_MNEMONIC_ADD)
		return moved(before, source->imm.value.s);
	if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mnemonic == ZYDIS_MNEMONIC_SUB)
		return moved(before, -source->imm.value.s);
	return (struct tracked){ 0 };
}

static void pop(struct code_walk *walk, struct tracked *into)
{
	struct tracked word = load(walk, moved(walk->sp, 0));

	walk->sp = moved(walk->sp, 8);
	if (into)
		*into = word;
}

/* For an instruction that is no call, jump or return. */
static void execute(struct code_walk *walk, const struct decoded *decoded)
{
	struct tracked *first = tracked_operand(walk, &decoded->operands[0]);

	if (decoded->info.mnemonic == ZYDIS_MNEMONIC_PUSH) {
		walk->sp = moved(walk->sp, -8);
		if (first == &walk->bp && !walk->bp_slot.is_known) {
			walk->bp_slot = walk->sp;
			walk->pushed_bp = walk->bp;
		}
	} else if (decoded->info.mnemonic == ZYDIS_MNEMONIC_POP) {
		pop(walk, first);
	} else if (decoded->info.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		walk->sp = walk->bp;
		pop(walk, &walk->bp);
	} else if (first && decoded->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		*first = result_of(walk, decoded, *first);
	} else {
		walk->sp.is_known &= !decoded_writes(decoded, ZYDIS_REGISTER_RSP);
		walk->bp.is_known &= !decoded_writes(decoded, ZYDIS_REGISTER_RBP);
	}
}

/* A jump through the global offset table is a tail call, and so as good as a return. */
static bool leaves(const struct instruction *instruction, const struct decoded *decoded)
{
	return instruction->control == CONTROL_RETURN ||
	       (instruction->control == CONTROL_INDIRECT_JUMP &&
		decoded->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		decoded->operands[0].mem.base == ZYDIS_REGISTER_RIP);
}

static struct unwind_step step_of(struct tracked frame, struct tracked bp_slot)
{
	if (!frame.is_known || frame.offset <= 0)
		return (struct unwind_step){ STEP_NONE };
	return (struct unwind_step){
		STEP_PLAIN,
		{ frame.base, frame.offset },
		are_comparable(frame, bp_slot) ? bp_slot.offset - frame.offset : 0,
		.is_inferred = true,
	};
}

/*
 * A call that never returns is followed by the next function, whose return would be taken for
 * ours. But that one gives up none of the stack that was in use at the call.
 */
static struct unwind_step step_at_return(const struct code_walk *walk)
{
	if (are_comparable(walk->sp, walk->call_sp) && walk->sp.offset <= walk->call_sp.offset)
		return (struct unwind_step){ STEP_NONE };
	return step_of(moved(walk->sp, 8), walk->bp.is_loaded ? walk->bp : (struct tracked){ 0 });
}

/* For a walk that began at the function's entry, where the frame address is sp + 8. */
static struct unwind_step step_since_entry(const struct code_walk *walk)
{
	enum frame_base base = moved(walk->sp, 0).is_known ? FRAME_SP : FRAME_BP;
	struct tracked now = moved(base == FRAME_SP ? walk->sp : walk->bp, 0);
	struct tracked frame = { now.is_known && now.base == FRAME_SP, false, base,
				 8 - now.offset };

	return step_of(frame, (struct tracked){ walk->bp_slot.is_known, false, base,
						walk->bp_slot.offset - now.offset });
}

struct code_search {
	const struct binary *binary;
	const struct symbol *function; /* to stay inside, on the way to `goal`; or NULL */
	uint64_t goal;
	GQueue walks; /* those with the fewest calls first, since a call may never return */
	GHashTable *seen;
};

static void add_walk(struct code_search *search, const struct code_walk *walk, uint64_t address,
		     bool is_after_call)
{
	struct code_walk *copy = g_memdup2(walk, sizeof(*walk));

	copy->address = address;
	if (is_after_call &&
	    !(are_comparable(walk->sp, walk->call_sp) && walk->sp.offset < walk->call_sp.offset))
		copy->call_sp = walk->sp;
	(is_after_call ? g_queue_push_tail : g_queue_push_head)(&search->walks, copy);
}

/* Takes a walk one instruction further, unless it has come to what is searched for. */
static struct unwind_step advance(struct code_search *search, struct code_walk *walk)
{
	const struct symbol *function = search->function;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct instruction instruction;
	struct decoded decoded;

	if (function && walk->address == search->goal)
		return step_since_entry(walk);
	if ((function && walk->address - function->address >= function->size) ||
	    !g_hash_table_add(search->seen, GSIZE_TO_POINTER(walk->address)) ||
	    !instruction_read(&instruction, bytes, search->binary, walk->address) ||
	    !instruction_decode(&instruction, &decoded))
		return (struct unwind_step){ STEP_NONE };
	if (!function && leaves(&instruction, &decoded))
		return step_at_return(walk);

	enum control control = instruction.control;

	if (control == CONTROL_NEXT)
		execute(walk, &decoded);
	if (control == CONTROL_BRANCH || control == CONTROL_JUMP)
		add_walk(search, walk, instruction.target, false);
	if (control == CONTROL_NEXT || control == CONTROL_BRANCH || control == CONTROL_CALL)
		add_walk(search, walk, walk->address + instruction.length, control == CONTROL_CALL);
	return (struct unwind_step){ STEP_NONE };
}

static struct unwind_step search_from(struct code_search search, uint64_t address,
				      bool is_after_call)
{
	g_autoptr(GHashTable) seen = search.seen = g_hash_table_new(NULL, NULL);
	struct code_walk first = { .sp = { true, .base = FRAME_SP },
				   .bp = { true, .base = FRAME_BP } };
	struct unwind_step step = { STEP_NONE };

	add_walk(&search, &first, address, is_after_call);
	while (step.kind == STEP_NONE && search.walks.length &&
	       g_hash_table_size(seen) < MAX_FOLLOWED) {
		g_autofree struct code_walk *walk = g_queue_pop_head(&search.walks);

		step = advance(&search, walk);
	}
	g_queue_clear_full(&search.walks, g_free);
	return step;
}

/* What a signal handler returns to: mov $SYS_rt_sigreturn, %rax; syscall */
static bool is_signal_return(const struct binary *binary, uint64_t address)
{
	static const uint8_t code[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	uint8_t bytes[sizeof(code)];

	return binary_read(binary, address, bytes, sizeof(bytes)) &&
	       memcmp(bytes, code, sizeof(code)) == 0;
}

struct unwind_step infer_step(struct binary *binary, uint64_t address, bool is_after_call)
{
	if (is_signal_return(binary, address))
		return (struct unwind_step){ .kind = STEP_SIGNAL };

	struct unwind_step step =
		search_from((struct code_search){ .binary = binary }, address, is_after_call);
	const struct symbol *function = symbol_at(binary, address - is_after_call);

	if (step.kind != STEP_NONE || !function || symbol_is_part(function->name))
		return step;
	return search_from((struct code_search){ binary, function, .goal = address },
			   function->address, false);
}

bool infer_is_return_address(const struct binary *binary, uint64_t address)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct instruction before;

	for (unsigned length = 2; length <= LONGEST_CALL; length++)
		if (instruction_read(&before, bytes, binary, address - length) &&
		    before.control == CONTROL_CALL && before.length == length)
			return true;
	return is_signal_return(binary, address);
}

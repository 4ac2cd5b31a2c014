/* Runs a probe's conditions and fields, which user space has compiled to a list of ops. */
#pragma once

#include "bpf/ring.bpf.h"

/* Most texts fit in this, and a dense ring stays in the cache. */
#define SHORT_TEXT_SIZE 160
#define K_MAX_TEXT_STEPS 32

/* User space sets its size, and fills it through a mapping. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct op);
} ops SEC(".maps");

/*
 * What changes from op to op is in the thread's state, not here. The verifier of Linux 6.1 takes a
 * loop's body to run once, and deletes the branches that its first values on the stack rule out.
 */
struct machine {
	struct thread_state *thread;
	const char *registers;
	__u64 bias, end_op;
};

/* Sends the thread's call record, with `extra` bytes of its values or its tail. */
static __always_inline void emit_call(struct thread_state *thread, enum record_type type, __u64 now,
				      __u64 extra)
{
	struct call_record *call = &thread->call;

	fill_head(&call->head, thread, type, now);
	barrier_var(extra);
	if (extra > sizeof(call->values) ||
	    bpf_ringbuf_output(&ring, call, __builtin_offsetof(struct call_record, values) + extra,
			       BPF_RB_NO_WAKEUP))
		count_drop(thread);
	call->n_values = 0;
}

static __always_inline void add_value(struct thread_state *thread, __u8 field, __u64 number)
{
	struct call_record *call = &thread->call;

	if (call->n_values >= K_VALUES)
		emit_call(thread, RECORD_VALUES, 0, sizeof(call->values));

	__u64 i = call->n_values % K_VALUES;

	call->values[i] = (struct call_value){ .number = number, .field = field };
	call->n_values = i + 1;
}

/* Returns false if the text was cut. It is then sent only if no record is longer. */
static __always_inline bool try_text(struct thread_state *thread, __u8 field, __u64 address,
				     const __u32 room)
{
	struct text_record *record = reserve(
		thread, RECORD_TEXT, __builtin_offsetof(struct text_record, text) + room, 0);

	if (!record)
		return true;

	long size = bpf_probe_read_user_str(record->text, room, (void *)address);

	record->field = field;
	if (size > 0 && (size < room || room == K_TEXT_SIZE)) {
		submit(record);
		return size < room;
	}
	bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	if (size <= 0)
		__sync_fetch_and_add(&counters.bad_reads, 1);
	return size <= 0;
}

/* Of a text that is too long for a record: at least its last half record, if it ends in time. */
static __always_inline void add_text_end(struct thread_state *thread, __u8 field, __u64 address)
{
	struct text_record *record = reserve(thread, RECORD_TEXT, sizeof(*record), 0);
	long size = K_TEXT_SIZE;

	if (!record)
		return;
	record->field = field;
	for (int step = 1; step < K_MAX_TEXT_STEPS && size == K_TEXT_SIZE; step++)
		size = bpf_probe_read_user_str(record->text, K_TEXT_SIZE,
					       (void *)(address + step * (K_TEXT_SIZE / 2UL)));
	if (size > 0 && size < K_TEXT_SIZE)
		submit(record);
	else
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
}

static __always_inline void add_text(struct thread_state *thread, const struct op *op,
				     __u64 address)
{
	if (!try_text(thread, op->field, address, SHORT_TEXT_SIZE) &&
	    !try_text(thread, op->field, address, K_TEXT_SIZE) && op->operand)
		add_text_end(thread, op->field, address);
}

static __always_inline void add_counted_text(struct thread_state *thread, __u8 field, __u64 address)
{
	__u32 length = 0;

	if (bpf_probe_read_user(&length, sizeof(length), (void *)address)) {
		__sync_fetch_and_add(&counters.bad_reads, 1);
		return;
	}

	struct text_record *record =
		reserve(thread, RECORD_TEXT,
			__builtin_offsetof(struct text_record, text) + SHORT_TEXT_SIZE, 0);
	__u64 size = (__u64)length + 1;

	if (!record)
		return;
	barrier_var(size);
	if (size > SHORT_TEXT_SIZE)
		size = SHORT_TEXT_SIZE;
	record->field = field;
	if (bpf_probe_read_user_str(record->text, size, (void *)(address + sizeof(length))) > 0)
		submit(record);
	else
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 narrow(__u64 value, const struct op *op)
{
	__u32 spare = (64 - 8 * op->size) & 63;

	return op->is_signed ? (__s64)(value << spare) >> spare : value << spare >> spare;
}

static __always_inline void load(struct machine *machine, const struct op *op)
{
	struct expression_state *state = &machine->thread->expression;
	__u64 value = 0, size = op->size, address = state->value + op->operand;
	__u64 kept = address * 0x9e3779b97f4a7c15ULL >> 32;

	barrier_var(kept);
	kept %= K_LOADS_KEPT;
	barrier_var(size);
	if (state->loaded_size[kept] == size && state->loaded_from[kept] == address) {
		value = state->loaded[kept];
	} else if (state->is_bad || size > sizeof(value) ||
		   bpf_probe_read_user(&value, size, (void *)address)) {
		state->is_bad = true;
	} else {
		state->loaded_from[kept] = address;
		state->loaded_size[kept] = size;
		state->loaded[kept] = value;
	}
	state->value = narrow(value, op);
}

static __always_inline __u64 read_register(const struct machine *machine, const struct op *op)
{
	return peek(machine->registers + (op->operand & 0xff), sizeof(__u64));
}

static __always_inline void skip_counted(struct expression_state *state)
{
	__u32 length = 0;

	if (state->is_bad || bpf_probe_read_user(&length, sizeof(length), (void *)state->value))
		state->is_bad = true;
	state->value += sizeof(length) + (__u64)length;
}

static __always_inline bool holds(const struct expression_state *state, const struct op *op)
{
	__u64 value = state->value, operand = op->operand;

	if (op->against_saved)
		operand = op->purpose == OP_SEARCHES ? state->saved_in_search : state->saved;

	bool is_less = op->is_signed ? (__s64)value < (__s64)operand : value < operand;
	bool is_equal = value == operand;

	if (state->is_bad)
		return false;
	if (op->code == OP_IF_EQUAL || op->code == OP_IF_NOT_EQUAL)
		return is_equal == (op->code == OP_IF_EQUAL);
	return op->code == OP_IF_LESS ? is_less : !is_less && !is_equal;
}

/* Threads race here, and a count that is lost does no harm. */
static __always_inline void count_outcome(__u8 *count)
{
	if (*count < 255)
		++*count;
}

static __always_inline void begin_search(struct expression_state *state, const struct op *op,
					 __u32 index)
{
	if (state->is_bad) {
		state->next_op += op->length;
		return;
	}
	state->search_op = index;
	state->search_base = state->value;
	state->is_scanning = !op->n_held;
	state->search_offset = op->n_held ? op->offset : (__u32)op->operand;
}

static __always_inline void try_next_offset(struct expression_state *state)
{
	__u32 index = state->search_op;
	struct op *search = bpf_map_lookup_elem(&ops, &index);

	if (!search)
		return;
	state->search_offset = state->is_scanning ? state->search_offset + K_SEARCH_STRIDE
						  : (__u32)search->operand;
	state->is_scanning = true;
	state->next_op = index + 1;
	state->is_bad = false;
	if (search->n_held < K_TRUSTED_AFTER && state->search_offset <= search->operand >> 32)
		return;
	count_outcome(&search->n_failed);
	state->next_op += search->length;
	state->is_bad = state->was_not_found = true;
}

static __always_inline void end_search(struct expression_state *state)
{
	__u32 index = state->search_op;
	struct op *search = bpf_map_lookup_elem(&ops, &index);

	state->value = state->search_base + state->search_offset;
	if (!search)
		return;
	if (search->offset != state->search_offset) {
		search->offset = state->search_offset;
		search->n_held = 0;
	}
	count_outcome(&search->n_held);
}

static __always_inline void conclude(struct machine *machine, struct op *op)
{
	struct thread_state *thread = machine->thread;
	struct expression_state *state = &thread->expression;

	if (op->code <= OP_IF_GREATER && op->purpose == OP_SEARCHES) {
		if (!holds(state, op))
			try_next_offset(state);
		return;
	}
	if (state->is_bad && !state->was_not_found)
		__sync_fetch_and_add(&counters.bad_reads, 1);
	if (op->code <= OP_IF_GREATER) {
		bool is_true = holds(state, op);

		if (op->purpose == OP_ASSUMES)
			count_outcome(is_true ? &op->n_held : &op->n_failed);
		if (!is_true) {
			thread->call.lines &= ~op->line;
			state->next_op += op->rest_of_line;
		}
	} else if (!state->is_bad) {
		if (op->code == OP_EMIT_HASH)
			state->value = hash_mix(state->hash, state->value);
		if (op->code == OP_EMIT_TEXT)
			add_text(thread, op, state->value);
		else if (op->code == OP_EMIT_COUNTED)
			add_counted_text(thread, op->field, state->value);
		else
			add_value(thread, op->field, state->value);
	}
	state->hash = state->is_bad = state->was_not_found = 0;
}

static long run_op(__u32 step __attribute__((unused)), struct machine *machine)
{
	struct expression_state *state = &machine->thread->expression;
	__u32 index = state->next_op++;
	struct op *op = bpf_map_lookup_elem(&ops, &index);

	if (!op || index >= machine->end_op)
		return 1;
	switch (op->code) {
	case OP_NUMBER:
		state->value = op->operand;
		break;
	case OP_ADDRESS:
		state->value = machine->bias + op->operand;
		break;
	case OP_ADD_REGISTER:
		state->value += op->size * read_register(machine, op);
		break;
	case OP_REGISTER:
		state->value = read_register(machine, op);
		break;
	case OP_ADD:
		state->value += op->operand;
		break;
	case OP_LOAD:
		load(machine, op);
		break;
	case OP_CAST:
		state->value = narrow(state->value, op);
		break;
	case OP_FOLD:
		state->hash = hash_mix(state->hash, state->value);
		break;
	case OP_PAST:
		skip_counted(state);
		break;
	case OP_SAVE:
		if (op->purpose == OP_SEARCHES)
			state->saved_in_search = state->value;
		else
			state->saved = state->value;
		break;
	case OP_SEARCH:
		begin_search(state, op, index);
		break;
	case OP_SLOT:
		state->value = state->search_base + state->search_offset;
		break;
	case OP_FOUND:
		end_search(state);
		break;
	default:
		conclude(machine, op);
	}
	return 0;
}

/* Leaves the values in the thread's call record, and clears the lines whose conditions fail. */
static __always_inline void evaluate(struct thread_state *thread, struct pt_regs *registers,
				     __u64 bias, __u32 first_op, __u32 n_ops)
{
	struct machine machine = {
		.thread = thread,
		.registers = (const char *)registers,
		.bias = bias,
		.end_op = first_op + n_ops,
	};

	thread->expression.next_op = first_op;
	if (!n_ops)
		return;
	__builtin_memset(thread->expression.loaded_size, 0, K_LOADS_KEPT);
	bpf_loop(K_MAX_STEPS, run_op, &machine, 0);
}

/*
 * The contract for uprobes: the rules and expressions that user space gives each probed
 * instruction, and what the BPF programs tell the guard, which keeps probes from doing harm.
 */
#pragma once

#include <linux/types.h>

#define K_MAX_GATES 32768
/* A thread's hits are sampled each time that they have cost it this many nanoseconds, on average.
 */
#define K_COST_PER_SAMPLE 1000000

enum rule_exit {
	RULE_STAYS,
	RULE_RETURNS,
	RULE_TAIL,
	RULE_LOOPS,
	RULE_RETURNED, /* the instruction after a call */
	RULE_CATCHES,  /* the entry of __cxa_begin_catch */
	RULE_LONGJMP,
	RULE_SETS_CONTEXT,  /* the entry of setcontext */
	RULE_SWAPS_CONTEXT, /* the entry of swapcontext */
	RULE_JUMPS_CONTEXT, /* the entry of Boost's jump_fcontext */
};

#define RULE_ALWAYS 16

/* What to do at one probed instruction. */
struct site_rule {
	__u64 address; /* in its file */
	__s32 frame_offset;
	__u32 first_op; /* the entry's, followed by the exit's */
	__u16 n_entry_ops, n_exit_ops;
	__u16 lines; /* a bit for each line of its probe */
	__u16 cost;  /* of a hit, in nanoseconds */
	__u8 frame_in_bp, enters, exit, condition;
	__u8 is_timed; /* an entry whose exits are probed too */
	__u8 muted;
};

/*
 * A probe's cookie. Hits count only while gates[gate] is `generation`, so that one store starts a
 * whole link, stops it, or swaps it for another.
 */
#define K_COOKIE(site, gate, generation) ((site) | (__u64)(gate) << 32 | (__u64)(generation) << 48)

/* Expressions run on a machine with a value, a hash, and a flag for having met a bad pointer. */
enum op_code {
	OP_NUMBER,       /* value = operand */
	OP_ADDRESS,      /* value = operand, an address in the site's file, as the process has it */
	OP_ADD_REGISTER, /* value += size * the register at offset `operand` of pt_regs */
	OP_REGISTER,     /* value = that register */
	OP_ADD,
	OP_LOAD, /* value = the `size` bytes at value + operand */
	OP_CAST,
	OP_FOLD, /* hash = hash_mix(hash, value) */
	OP_PAST, /* value += 4 + the 32 bits at value */
	OP_SAVE, /* the next condition with this `purpose` compares with value, not with its operand
		  */
	/*
	 * Finds an offset from value for which the conditions up to OP_FOUND hold, from the low
	 * half of operand to the high. The one that held last is tried first.
	 */
	OP_SEARCH,
	OP_SLOT,  /* value = the address that is being tried */
	OP_FOUND, /* the same, for good */
	/* Each of the rest ends a condition or a field, and resets the hash and the flag. */
	OP_IF_EQUAL,
	OP_IF_NOT_EQUAL,
	OP_IF_LESS,
	OP_IF_GREATER,
	OP_EMIT_VALUE,
	OP_EMIT_HASH,    /* folds the value in first */
	OP_EMIT_TEXT,    /* with an operand of 1, a long text's end follows its start */
	OP_EMIT_COUNTED, /* the text follows its length, in 32 bits */
};

/* What a condition is for. */
enum op_purpose {
	OP_FILTERS,
	OP_ASSUMES, /* the same, and its outcomes are counted */
	OP_SEARCHES,
};

#define K_SEARCH_STRIDE 8
/* An offset that has held so often is not searched for again where it doesn't. */
#define K_TRUSTED_AFTER 16
#define K_MAX_STEPS (1 << 16) /* of one hit */

struct op {
	__s64 operand;
	__u16 line;         /* a bit */
	__u16 rest_of_line; /* how many ops to skip if this is a condition, and fails */
	__u8 code, size, is_signed, field;
	__u8 purpose, against_saved; /* of a condition */
	__u8 length;                 /* of OP_SEARCH: the ops after it, with its OP_FOUND */
	/* The kernel side writes these, for an assumption and for OP_SEARCH. They stop at their
	 * most. */
	__u8 n_held, n_failed;
	__u16 offset;
};

#define K_LOADS_KEPT 8

struct expression_state {
	/* Of this hit: a function's lines mostly begin with the same loads. */
	__u64 loaded_from[K_LOADS_KEPT], loaded[K_LOADS_KEPT];
	__u8 loaded_size[K_LOADS_KEPT];
	__u64 value, hash;
	__u64 saved, saved_in_search, search_base;
	__u32 is_bad, next_op;
	__u32 search_op, search_offset;
	__u8 is_scanning, was_not_found;
};

/* The part of a thread's state that is about its probe hits. */
struct probe_state {
	/* Since its last cost sample: when that was, its CPU time then, and its time preempted. */
	__u64 sampled_at, cpu_time, preempted;
	__s32 cost_until_sample;
	__u32 inherited_hit; /* 1 + the site that on_inherited_hit() has just reported; or 0 */
	__u8 was_forked;     /* its process was forked from a target, and so has its breakpoints */
};

/* A probed instruction in every process that shares a memory layout by forking. */
struct inherited_key {
	__u64 start_code, end_code, start_stack; /* as in /proc/PID/stat */
	__u64 address;
};

enum guard_record_type {
	GUARD_COST,     /* hits have cost a thread K_COST_PER_SAMPLE; `site` was the latest */
	GUARD_DEBUGGED, /* a debugger has stopped a thread */
};

/* These have a ring of their own, so that the guard is not held up by a backlog of events. */
struct guard_record {
	__u64 time;
	__u64 elapsed, cpu_time, preempted; /* since the thread's last sample */
	__u32 tid, site;
	__u32 type;
};

/* A task in an uninterruptible sleep, whose process's memory map is locked. */
struct locked_task {
	__u64 switches; /* how often it has left a CPU */
	__u64 program_inode;
	__u32 tid, pid;
	__u32 is_traced;
};

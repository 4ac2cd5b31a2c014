/*
 * Where the probes of a function go. Every site is the start of an instruction that all supported
 * kernels emulate or step correctly. Registers are those that the probe sees, before it runs.
 */
#pragma once

#include "binary/function.h"

enum site_exit {
	SITE_STAYS,   /* not an exit */
	SITE_RETURNS, /* a `ret`, or a branch after which nothing but a `ret` can follow */
	SITE_TAIL,    /* a jump to another function, which returns in its place */
	SITE_LOOPS,   /* a jump back to the entry: this thread's next entry hit is not a new call */
};

enum frame_base {
	FRAME_SP,
	FRAME_BP,
};

/*
 * Conditions 0 to 15 are the low four bits of a jcc's opcode:
 * o no b ae e ne be a s ns p np l ge le g.
 */
#define SITE_ALWAYS 16

struct site {
	uint64_t address, offset;
	/* The frame address, the stack pointer before the call, is the base register plus this. */
	int32_t frame_offset;
	uint8_t frame_base; /* enum frame_base */
	bool enters;        /* the arguments are in their registers. It may exit too, afterwards. */
	uint8_t exit;       /* enum site_exit */
	uint8_t condition;  /* the exit happens only if this holds for the flags register */
	bool emulated;      /* costs about 1 us; otherwise it is single-stepped, at 5 to 8 us */
};

enum plan_flag {
	PLAN_ENTRY_ONLY = 1 << 0,   /* a mark: no exits but SITE_LOOPS */
	PLAN_RETURN_VALUE = 1 << 1, /* SITE_RETURNS only on a real `ret` */
	PLAN_PLAIN = 1 << 2,        /* no cheap sites: the first instruction, and each `ret` */
};

/*
 * A GArray of struct site with no address twice, of which the first, and no other, enters. A
 * function that never returns has no exit. A USDT site gives one site, whose frame is the stack
 * pointer. NULL if it can't be probed safely; the message is then only the reason, a short phrase.
 */
GArray *plan_function(const struct function *function, unsigned flags, GError **error);

/*
 * The site at a return address, to see the end of a call that left by a tail jump. Its frame is
 * that of the call that has just returned, and its exit SITE_RETURNS. Other paths may reach it too.
 * False unless disassembly from the function's start shows a call, then a safe instruction here.
 */
bool plan_return_site(struct binary *binary, uint64_t address, struct site *site);

/*
 * A GArray of such sites, after each direct call in the same binary to one of these functions,
 * which all belong to it. One pass over its code, about 1 ms a megabyte: ask for all at once.
 */
GArray *plan_caller_returns(const struct function *const *functions, size_t n_functions);

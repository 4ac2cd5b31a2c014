/*
 * An expression of the probe language: a base, then steps, each applied to the 64-bit value so far.
 * `u16(u64(arg1)+0x28)` is arg1, load 8, add 0x28, load 2. Every `let` is already expanded.
 */
#pragma once

#include "base/base.h"

#define MAX_EXPR_STEPS 16 /* adjacent additions are folded into one, and +0 is left out */
#define MAX_EXPR_ARGS 6

enum expr_base {
	BASE_ARG, /* `number` says which: an integer register, or an argument of a USDT probe */
	BASE_RET,
	BASE_NUMBER,
	BASE_SYMBOL, /* the address of `symbol`, in the probed function's file */
	BASE_SLOT,   /* `it`, in a condition of a learned offset: the address that is being tried */
	BASE_SEARCHED, /* `base`, in the same: the address that the search began from */
	BASE_INSTANCE, /* the number in the process's instance; only as a whole attribute */
};

enum expr_step_kind {
	STEP_ADD,  /* `offset` */
	STEP_LOAD, /* `size` bytes from that address, extended by `is_signed` */
	STEP_CAST, /* keep the low `size` bytes, extended by `is_signed` */
	/*
	 * `->a.b`, with `member` "a.b". The value so far points to (or refers to) a structure whose
	 * type the debug information gives. The result is the member's value if that is a number or
	 * a pointer, else its address. Only a base or another member comes before this step.
	 */
	STEP_MEMBER,
	STEP_PAST,     /* past a length of 32 bits, and that many bytes */
	STEP_UNWRAP,   /* loads a pointer, if the function's parameters match the glob `member` */
	STEP_LEARNED,  /* adds `learned`'s offset */
	STEP_ACCESSOR, /* adds the offset that the function `member` reads in its first argument */
};

struct expr_step {
	enum expr_step_kind kind;
	uint8_t size;
	bool is_signed;
	int64_t offset;
	union {
		const char *member;
		const struct learned_offset *learned;
	};
};

struct expr {
	enum expr_base base;
	bool is_text;    /* str(): the result is the address of a C string, which is the value */
	bool is_counted; /* the text follows its length, in 32 bits, and need not end in a NUL */
	uint8_t n_steps;
	uint64_t number;
	const char *symbol;
	struct expr_step steps[MAX_EXPR_STEPS];
	const struct expr *by_name; /* private: the same by `or`, for builds of another layout */
};

enum spec_comparison {
	COMPARE_EQUAL,
	COMPARE_NOT_EQUAL,
	COMPARE_LESS,
	COMPARE_GREATER,
};

/* `if=` or `assume=`. Its expressions are numbers, and never use `ret`. */
struct spec_condition {
	struct expr expr;
	enum spec_comparison comparison;
	uint64_t operand;
	const struct expr *other; /* in place of `operand`, if that is not a constant; or NULL */
	const char *assumption;   /* its text, if it is one; else NULL */
};

#define MAX_LINE_CONDITIONS 4
#define MAX_LEARNED_OFFSET 4096

/* An offset that differs between builds: the first, in steps of 8, where the conditions hold. */
struct learned_offset {
	const char *name;
	uint32_t least, most;
	/* Any of these makes it one that only an inspection can use. */
	bool is_deep; /* its conditions use `base`, or another learned offset */
	bool is_list; /* what is tried is each node of a ring, whose link is at `least` */
	const struct expr
		*within; /* it is searched for there, in steps of 4, and holds for any address */
	uint8_t n_conditions;
	struct spec_condition conditions[MAX_LINE_CONDITIONS];
};

bool expr_has_step(const struct expr *expr, enum expr_step_kind kind);

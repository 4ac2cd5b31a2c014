/*
 * What the unwind tables say: where functions lie, even stripped ones, and how to find their
 * frames. They are in .eh_frame, or for code that was built without that, in .debug_frame.
 */
#pragma once

#include "binary/internal.h"
#include "binary/plan.h"

/* A function, or a part of one. */
struct code_range {
	uint64_t start, end;
	bool catches;  /* an exception can enter it at a place that no branch leads to */
	uint64_t next; /* the start of the one after it in the table, as its parts are; or 0 */
};

const struct code_range *cfi_range_at(struct binary *binary, uint64_t address);

/* The frame address is the base register plus the offset. */
struct frame_rule {
	enum frame_base base;
	int32_t offset;
};

/* The rule at a function's first instruction, at a `ret` and at a tail jump. */
#define BARE_FRAME ((struct frame_rule){ FRAME_SP, 8 })

static inline bool frame_is_bare(struct frame_rule rule)
{
	return rule.base == FRAME_SP && rule.offset == 8;
}

/* False if there is no rule, or it has another form. */
bool cfi_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule);
bool cfi_rule_of_row(Dwarf_Frame *row, struct frame_rule *rule);

/* All the rules at an address, to be freed; or NULL. */
Dwarf_Frame *cfi_row(struct binary *binary, uint64_t address);

void cfi_free(struct cfi *cfi);

/* Statically defined probes, from .note.stapsdt. */
#pragma once

#include "binary/function.h"

#define USDT_PREFIX "usdt:"
#define MAX_USDT_ARGUMENTS 12
#define NO_REGISTER (-1)

enum usdt_argument_kind {
	USDT_UNREADABLE, /* a form that we can't evaluate, such as a vector register */
	USDT_VALUE,      /* base + displacement: a constant or a register */
	USDT_MEMORY,     /* what is stored at base + index * scale + displacement */
};

/* Cut the result to `size` bytes, and extend its sign if `is_signed`. */
struct usdt_argument {
	enum usdt_argument_kind kind;
	int16_t base, index; /* byte offsets in struct pt_regs, or NO_REGISTER; ip is the site's */
	uint8_t scale, size;
	bool is_signed;
	int64_t displacement;
};

struct usdt {
	const char *provider, *name;
	uint64_t semaphore_offset; /* in the file, for the uprobe's ref_ctr_offset; or 0 */
	unsigned n_arguments;
	struct usdt_argument arguments[MAX_USDT_ARGUMENTS];
};

/* A const struct function for each site. The array belongs to the binary. */
const GPtrArray *binary_usdt_sites(struct binary *binary);

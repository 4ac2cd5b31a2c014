/* What the two halves of compare_sites share. */
#pragma once

#include <linux/types.h>

#define MAX_COMPARED_FUNCTIONS (1 << 16)

enum pair_kind {
	PAIR_ENTRY, /* the first instruction, then the slid entry */
	PAIR_EXIT,  /* an exit edge, then the `ret` */
	N_PAIR_KINDS,
};

union site_cookie {
	__u64 bits;
	struct {
		__u64 function : 16, frame_offset : 32, frame_in_bp : 1, condition : 5;
		__u64 kind : 1, is_second : 1;
	};
};

struct tally {
	__u64 paired[N_PAIR_KINDS];
	__u64 faults; /* a hit without its partner, or with another frame or other arguments */
};

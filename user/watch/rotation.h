/* Which incidents' files stay: the newest in half of the room, and the worst in the rest. */
#pragma once

#include "base/base.h"

struct kept_incident {
	const char *name;
	uint64_t bytes;
	nanos_t worst;
	bool is_kept;
};

/* Sets `is_kept` in a GArray of them, the oldest first. The very newest may take all the room. */
void rotation_choose(GArray *incidents, uint64_t max_bytes, unsigned max_count);

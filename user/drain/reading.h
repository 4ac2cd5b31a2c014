/*
 * Evaluates a profile's expressions from outside a process, by reading its memory. That is too slow
 * for a probe hit, but needs none, and can search and walk structures. It may wait for the target.
 */
#pragma once

#include "base/table.h"
#include "binary/modules.h"
#include "spec/expr.h"

#define MAX_READING_STEPS 200000
#define MAX_READING_PAGES 4096

struct reading {
	int memory;            /* its /proc/PID/mem */
	const GArray *modules; /* the program's symbols are the ones that count */
	uint64_t argument;     /* arg0 */

	/* These start as zero. */
	GHashTable *pages;
	struct table found; /* variables' addresses, and learned offsets plus one */
	unsigned steps;
};

void reading_clear(struct reading *reading);

/* Each is false, or NULL, at a bad pointer, a missing symbol, or a limit. */
bool reading_number(struct reading *reading, const struct expr *expr, uint64_t *value);
bool reading_holds(struct reading *reading, const struct spec_condition *conditions,
		   unsigned count);
/* At most `size` bytes with its NUL. Free it. */
char *reading_text(struct reading *reading, uint64_t address, size_t size);

/* Takes the probes out of a file before it is overwritten. For the thread that adds hooks. */
#pragma once

#include "attach/attacher.h"

/* How often to review, and so about how long a writer waits. */
#define LEASE_PERIOD (100 * MILLISECOND)

struct leases;

struct leases *leases_new(struct hooks *hooks, struct attacher *attacher, struct notices *notices);
void leases_free(struct leases *leases);

/* Leases the files of new hooks, and removes the hooks of outdated files. True if there were any.
 */
bool leases_review(struct leases *leases);

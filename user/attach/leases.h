/*
 * Keeps probes out of a file while it is written to. We hold a lease on each probed file, so that a
 * writer waits until they are out. If it then leaves the file as it was, they go back in.
 * For any thread.
 */
#pragma once

#include "attach/link_table.h"

struct leases;

struct leases *leases_new(struct link_table *links, struct notices *notices);
void leases_free(struct leases *leases);

/* Call before the file's first hook is added to the links. Again does nothing. */
void leases_add(struct leases *leases, struct binary *binary);
void leases_remove(struct leases *leases, struct binary *binary);

/* Call often: a writer waits for it. */
void leases_review(struct leases *leases);

/* For a tracer that is about to stop, with its probes out. The next review takes them again. */
void leases_release_all(struct leases *leases);

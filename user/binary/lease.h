/*
 * Notice that a file is about to be overwritten in place, as cp does. A probe belongs to an inode
 * and an offset, whatever they hold by then, so one that stayed would corrupt the new program.
 * Any thread may make these calls, and none waits for a file server.
 */
#pragma once

#include "binary/binary.h"

/*
 * Makes whoever opens the file for writing wait until binary_release(). Returns 0, or EAGAIN if it
 * is open for writing now, or another errno value where there are no leases, such as on NFS.
 */
int binary_lease(const struct binary *binary);
void binary_release(const struct binary *binary);

/* Of a leased file. */
bool binary_has_waiting_writer(const struct binary *binary);

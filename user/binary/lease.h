/*
 * Notice that a file is about to be overwritten in place, as cp does. A probe belongs to an inode
 * and an offset, whatever they hold by then, so one that stayed would corrupt the new program.
 */
#pragma once

#include "binary/binary.h"

/*
 * Makes whoever opens the file for writing wait until binary_release(). Where the kernel grants no
 * lease, such as on NFS or without CAP_LEASE, a change is seen only afterwards.
 */
void binary_lease(struct binary *binary);
void binary_release(struct binary *binary);

/* Whether a writer waits for the file, or it has changed since it was opened. */
bool binary_is_outdated(const struct binary *binary);

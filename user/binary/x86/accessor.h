/* Where a structure's member is in this build, as the code of a function that reads it shows. */
#pragma once

#include "binary/binary.h"

/* The offset at which that function first reads, or points into, what its first argument points to.
 */
bool accessor_offset(struct binary *binary, const char *symbol, int64_t *offset, GError **error);

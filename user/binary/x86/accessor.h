/* Where a structure's member is in this build, as the code of a function that reads it shows. */
#pragma once

#include "binary/binary.h"

/* The offset from its first argument at which the function first reads, or takes an address. */
bool accessor_offset(struct binary *binary, const char *symbol, int64_t *offset, GError **error);

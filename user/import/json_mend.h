/* Rewrites values that other programs write and our JSON parser refuses. Lines stay as they are. */
#pragma once

#include "base/base.h"

/*
 * A number past 64 bits, NaN or Infinity becomes a string. Bytes that are not UTF-8, and half of a
 * surrogate pair, become U+FFFD.
 */
GString *json_mend(const char *bytes, size_t size);

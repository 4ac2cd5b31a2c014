/* The kernel's function names. There are none without the right to see its addresses. */
#pragma once

#include "base/base.h"

struct kallsyms *kallsyms_read(const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* The function that holds the address, or NULL. */
const char *kallsyms_name(const struct kallsyms *kallsyms, uint64_t address);

/*
 * Signs that a program copies or checks its own code as it starts. One that moves its code to huge
 * pages would take a breakpoint along, where the kernel no longer knows it, and die of SIGTRAP.
 */
#pragma once

#include "binary/modules.h"

/* The sign, as a phrase such as "has the function hugifyText"; or NULL. The caller frees it. */
char *self_copy_sign(const GArray *modules);

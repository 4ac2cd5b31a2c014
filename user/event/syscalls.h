/* Look-ups in the table of system calls. */
#pragma once

#include <stdbool.h>

#include "event/syscall_table.h"

enum syscall_class syscall_class(int number);
bool syscall_reads(int number);

/* NULL for NO_SYSCALL, and "syscall" for one that isn't listed. */
const char *syscall_name(int number);

/* The one kernel bug that is told by version, since testing for it would hang the machine. */
#pragma once

#include "base/base.h"

/*
 * The upstream release that is running, as from KERNEL_VERSION(). Debian and Ubuntu call every
 * update of a kernel 6.1.0, so this is not what uname says. WAITSPAN_KERNEL_RELEASE overrides it.
 */
uint32_t kernel_version_running(void);

/*
 * Whether it lacks "mm: Fix copy_from_user_nofault()". With CONFIG_HARDENED_USERCOPY, reading user
 * memory then takes a lock that the code which a BPF program has interrupted may be holding.
 */
bool kernel_version_locks_on_user_reads(uint32_t release);
#define KERNEL_VERSION_REMEDY "update to Linux 6.1.36 or a later 6.1, or to 6.4"

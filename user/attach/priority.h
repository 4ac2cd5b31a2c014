/* A thread that takes probes out must get a CPU, though the target's threads saturate them all. */
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include "base/base.h"

#define URGENT_NICENESS (-20)

/* For the calling thread. Without CAP_SYS_NICE it does nothing. */
static inline void priority_set_urgent(bool is_urgent)
{
	setpriority(PRIO_PROCESS, gettid(),
		    is_urgent ? URGENT_NICENESS : getpriority(PRIO_PROCESS, getpid()));
}

/* What time on a critical path went to, at the end of its chain of wakers. */
#pragma once

#include "base/base.h"

#include "event/reason.h"

enum activity {
	ACTIVITY_CPU,
	ACTIVITY_RUNQUEUE,
	ACTIVITY_THROTTLED,
	ACTIVITY_DISK,
	ACTIVITY_NETWORK,
	ACTIVITY_SLEEP,
	ACTIVITY_MEMORY,
	ACTIVITY_STOPPED,
	ACTIVITY_PEER,
	ACTIVITY_UNKNOWN,
};

#define N_ACTIVITIES (ACTIVITY_UNKNOWN + 1)

static inline const char *activity_name(enum activity activity)
{
	static const char *const names[N_ACTIVITIES] = {
		"cpu",   "runqueue", "throttled", "disk", "network",
		"sleep", "memory",   "stopped",   "peer", "unknown",
	};

	return names[activity];
}

/* NULL for none. */
static inline const char *reason_name(enum reason reason)
{
	static const char *const names[N_REASONS] = {
		NULL,          "device",    "neighbour", "own_load",      "journal",
		"dirty_pages", "cpu_limit", "io_limit",  "reclaim",       "thrashing",
		"major_fault", "fork",      "unmap",     "retransmit",    "receive_window",
		"nagle",       "connect",   "signal",    "frozen_cgroup", "frozen_filesystem",
		"probe",
	};

	return names[reason];
}

/* Unlike a signal, that may stop only some of a process's threads. */
static inline bool reason_is_freeze(enum reason reason)
{
	return reason == REASON_FROZEN_CGROUP || reason == REASON_FROZEN_FILESYSTEM;
}

/* Among equals, the first. */
static inline enum activity activity_largest(const nanos_t times[N_ACTIVITIES])
{
	enum activity largest = 0;

	for (enum activity activity = 1; activity < N_ACTIVITIES; activity++)
		if (times[activity] > times[largest])
			largest = activity;
	return largest;
}

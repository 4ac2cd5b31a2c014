/* What the tripwire has to say at one moment. Its two parts each add what they know. */
#pragma once

#include "base/base.h"

struct alarm {
	/* A suspect has lasted long enough to be worth a look. This is of those that have had none.
	 */
	bool has_new_suspect;
	bool is_sure;         /* one of them is an incident, whatever a look may find */
	nanos_t new_since;    /* every one of them has lasted since then */
	uint32_t new_pid;     /* the process of one */
	const char *new_kind; /* what that one is, for the log */
	bool has_suspects;    /* looked at or not */

	/* What has lasted for the whole threshold, and surely holds someone up. */
	nanos_t overdue_since; /* or NEVER */
	uint32_t stuck;        /* requests */
	uint32_t stopped_pid;  /* or 0 */

	/* The slow requests that have ended since the last alarm was read. */
	struct {
		uint64_t count;
		nanos_t start, end, worst;
	} slow;
};

static inline void alarm_add_new(struct alarm *alarm, const char *kind, uint32_t pid, nanos_t since,
				 bool is_sure)
{
	if (!alarm->has_new_suspect || since > alarm->new_since) {
		alarm->new_since = since;
		alarm->new_pid = pid;
		alarm->new_kind = kind;
	}
	alarm->has_new_suspect = true;
	alarm->is_sure |= is_sure;
}

/* The threads and processes that the stream has defined, as the draining thread knows them. */
#pragma once

#include "capture/follower.h"
#include "capture/gathered.h"
#include "capture/stream.h"
#include "model/table.h"

struct function;

struct member {
	uint32_t tid, pid;
	uint8_t standing;
	uint8_t absences; /* how many sweeps have found it gone */
	uint16_t drops;
	nanos_t expires;       /* NEVER while it is watched; a waker may be named after its exit */
	nanos_t last_wait_end; /* of its last EVENT_WAIT */
	const struct function *just_entered; /* if its last probe hit was an entry */

	/* What came ahead of the record that it belongs to. */
	struct gathered *values; /* or NULL */
	struct stack_job *waker_stack, *own_stack;
};

struct roster {
	struct stream *stream;
	struct follower *follower;
	struct unwinder *unwinder;
	struct table members;
	GHashTable *processes;
	unsigned n_traced; /* threads */
};

void roster_init(struct roster *roster);
void roster_clear(struct roster *roster);

static inline struct member *roster_find(const struct roster *roster, uint32_t tid)
{
	return table_get(&roster->members, tid);
}

static inline bool is_watched(const struct member *member)
{
	return member && member->expires == NEVER;
}

/* For RECORD_THREAD and RECORD_EXEC. */
void roster_define(struct roster *roster, const struct thread_record *record);
void roster_exit(struct roster *roster, struct member *member, nanos_t time);

/* Gives a process its service and instance, before or after its definition. */
void roster_label(struct roster *roster, const struct news *news);

/* Forgets those long gone. With `after_loss`, also looks for threads whose exit was dropped. */
void roster_sweep(struct roster *roster, nanos_t now, bool after_loss);

/* The threads and processes that the stream has defined, as the draining thread knows them. */
#pragma once

#include "attach/probe_manager.h"
#include "base/table.h"
#include "drain/gathered.h"
#include "drain/stream.h"

struct member {
	uint32_t tid, pid;
	uint8_t standing;
	uint8_t absences; /* how many sweeps have found it gone */
	uint16_t drops;
	nanos_t expires;       /* NEVER while it is watched; a waker may be named after its exit */
	nanos_t last_wait_end; /* of its last EVENT_WAIT */
	const struct hook *just_entered; /* if its last probe hit was an entry */

	/* What came ahead of the record that it belongs to. */
	struct gathered *values; /* or NULL */
	struct stack_job *waker_stack, *own_stack;
};

struct thread_table {
	struct stream *stream;
	struct probe_manager *manager;
	struct unwinder *unwinder;
	struct table members;
	GHashTable *processes;
	unsigned n_traced; /* threads */
};

void thread_table_init(struct thread_table *threads);
void thread_table_clear(struct thread_table *threads);

static inline struct member *thread_table_find(const struct thread_table *threads, uint32_t tid)
{
	return table_get(&threads->members, tid);
}

static inline bool is_watched(const struct member *member)
{
	return member && member->expires == NEVER;
}

/* For RECORD_THREAD and RECORD_EXEC. */
void thread_table_define(struct thread_table *threads, const struct thread_record *record);
void thread_table_exit(struct thread_table *threads, struct member *member, nanos_t time);

/* Gives a process its service and instance, before or after its definition. */
void thread_table_label(struct thread_table *threads, const struct probe_update *news);

/* Forgets those long gone. With `after_loss`, also looks for threads whose exit was dropped. */
void thread_table_sweep(struct thread_table *threads, nanos_t now, bool after_loss);

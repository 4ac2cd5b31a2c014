/*
 * The threads and processes that the stream has defined. The table turns the kernel's records of
 * them into definitions and exits that come in order, and tells the probes of each change. It
 * belongs to the draining thread.
 */
#pragma once

#include "attach/probe_manager.h"
#include "base/table.h"
#include "drain/stream.h"
#include "drain/value_list.h"

/* Past this many threads, one that is met only as a waker or a holder goes unnamed. */
#define THREAD_TABLE_LIMIT (1 << 18)
/* A thread may be named as a waker for a while after its exit. */
#define THREAD_EXITED_LIFETIME (10 * SECOND)

struct thread_entry {
	uint32_t tid, pid;
	uint8_t tracking;
	uint16_t slot; /* the kernel's, which tells it from another thread with the same id */
	uint16_t drops;
	nanos_t defined_at;
	nanos_t expires;                 /* NEVER while it is watched */
	nanos_t last_wait_end;           /* of its last EVENT_WAIT */
	const struct hook *just_entered; /* if its last probe hit was an entry */

	/* What came ahead of the record that it belongs to; each may be NULL. */
	struct value_list *values;
	struct stack_job *waker_stack, *own_stack;

	struct inspection_job *inspection; /* of the wait that it is in; or NULL */
	bool was_inspected;                /* at the attach */
};

struct thread_table {
	struct event_stream *stream;
	struct workers *lookups;
	struct notices *notices;
	/* Gets each fork, exec, new mapping and exit of a process. */
	void (*on_change)(struct probe_task task, void *context);
	void *context;

	/* These start as zero. */
	struct table threads, processes;
	unsigned n_traced; /* threads */
};

void thread_table_clear(struct thread_table *table);

static inline struct thread_entry *thread_table_find(const struct thread_table *table, uint32_t tid)
{
	return table_get(&table->threads, tid);
}

static inline bool thread_is_watched(const struct thread_entry *thread)
{
	return thread && thread->expires == NEVER;
}

/* For RECORD_THREAD and RECORD_EXEC. */
void thread_table_define(struct thread_table *table, const struct thread_record *record);
void thread_table_exit(struct thread_table *table, struct thread_entry *thread, nanos_t time);

/* Gives a process its service and instance, before or after its definition. */
void thread_table_label(struct thread_table *table, const struct probe_update *label, nanos_t now);

/* Forgets those that are long gone. */
void thread_table_sweep(struct thread_table *table, nanos_t now);

/* The one that names its service; or NULL. */
const struct profile *thread_table_profile(const struct thread_table *table, uint32_t pid);
/* Before its definition: its requests, and its children's, are to be read from their sockets. */
void thread_table_use_sockets(struct thread_table *table, uint32_t pid);

/* The first number in the process's instance, as 3 in "osd.3". False if it has none. */
bool thread_table_instance(const struct thread_table *table, uint32_t pid, uint64_t *number);

/* The reasons for a wait that only the kernel side can see. docs/causes.md has each one's evidence.
 */
#pragma once

#include "bpf/memory.bpf.h"

#define LEAST_FOR_REASON MILLISECOND
#define LATELY SECOND

/* For a wait that is beginning, once its system call is known. */
static __always_inline void note_reason(struct thread_state *thread, struct task_struct *task,
					unsigned int state)
{
	__u32 count = io_count(task);
	bool may_connect = thread->syscall == SYSCALL_connect || traits_of(thread->syscall) & POLLS;

	if (count != thread->io_count && !(thread->flags & K_START_UNSEEN))
		thread->flags |= K_AFTER_IO;
	thread->io_count = count;
	if (state & TASK_STOPPED_OR_TRACED)
		thread->reason = REASON_SIGNAL;
	if (!may_connect || thread->fd < 0)
		return;

	struct file *file = (void *)file_at(task, thread->fd);

	if (is_socket(PEEK(PEEK(file, f_inode), i_mode)) &&
	    PEEK(socket_of(file), __sk_common.skc_state) == TCP_SYN_SENT)
		thread->reason = REASON_CONNECT;
}

static __always_inline bool is_thrashing(struct thread_state *thread, struct task_struct *task,
					 __u64 start)
{
	const struct thread_state *process = process_state(thread, task);

	/* It is reading, by a fault or by a call on a descriptor that neither writes nor syncs. */
	return process->reclaimed_at + LATELY > start &&
	       process->refaulted_at + 2 * LATELY > start &&
	       (thread->flags & K_FAULT || traits_of(thread->syscall) & READS);
}

static __noinline void add_reason(struct wait_record *record, struct thread_state *thread,
				  struct task_struct *task)
{
	bool is_io = thread->state == K_BLOCKED &&
		     (thread->flags & K_IOWAIT || traits_of(thread->syscall) & ASYNC_IO);
	bool is_open = record->head.type == RECORD_OPEN_WAIT;
	/* Behind another thread that has the file's lock, whose wake-up will say so afterwards. */
	bool awaits_file =
		is_open && thread->state == K_BLOCKED && thread->fd >= 0 && !thread->reason;
	__u64 cgroup = 0;

	if (thread->state == K_STOPPED) {
		record->reason =
			thread->reason == REASON_SIGNAL ? REASON_SIGNAL : REASON_FROZEN_CGROUP;
	} else if (thread->state == K_BLOCKED && thread->reclaiming) {
		record->reason = REASON_RECLAIM;
		cgroup = thread->reclaiming;
	} else if (is_io && is_thrashing(thread, task, record->start)) {
		record->reason = REASON_THRASHING;
		cgroup = process_state(thread, task)->reclaimed_in;
	} else if ((is_io || awaits_file) &&
		   was_limited_since(CGROUP_STATE(task, io_cgrp_id),
				     is_open ? record->head.time - LATELY : record->start)) {
		record->reason = REASON_IO_LIMIT;
		cgroup = CGROUP_STATE(task, io_cgrp_id);
	} else if (is_io && thread->flags & K_FAULT) {
		record->reason = REASON_MAJOR_FAULT;
	} else if (thread->state == K_BLOCKED) {
		record->reason = thread->reason;
	}
	if (is_io && thread->flags & K_FAULT && thread->fault_inode)
		record->object = inode_object(thread->fault_inode) ?: record->object;
	if (!cgroup && record->flags & K_THROTTLED && limited_run_queue(task))
		cgroup = (__u64)PEEK(limited_run_queue(task), tg);
	/* Past memory.high, it sleeps once reclaim has failed. Its stack will say if it did. */
	if (!cgroup && !(record->flags & K_THROTTLED) && thread->state == K_BLOCKED &&
	    process_state(thread, task)->reclaimed_at + LATELY > record->start)
		cgroup = process_state(thread, task)->reclaimed_in;
	if (cgroup)
		record->cgroup = cgroup_object(cgroup);
}

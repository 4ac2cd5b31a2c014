/* A wait's beginning, kept in the thread's state, and its end, which makes one record of it. */
#pragma once

#include "bpf/guard.bpf.h"
#include "bpf/locks.bpf.h"
#include "bpf/reasons.bpf.h"
#include "bpf/stacks.bpf.h"
#include "bpf/timers.bpf.h"

/* A waker on another CPU may be ahead of the switch-out, by no more than this. */
#define EARLY_WAKE_UP (50 * MICROSECOND)
/* A shorter time on the run queue is the cost of waking, and not anyone's fault. */
#define CONTENDED (50 * MICROSECOND)
#define FULL_TURN (500 * MICROSECOND)
#define SEVERAL_TURNS (20 * MILLISECOND)

static __always_inline void note_runnable(struct thread_state *thread, struct task_struct *task)
{
	struct cfs_rq *queue = limited_run_queue(task);

	if (!queue)
		return;
	if (queue->throttle_count > 0)
		thread->flags |= K_THROTTLED;
	thread->run_queue = (__u64)queue;
	thread->throttled_time = time_throttled(queue);
}

static __always_inline void note_syscall(struct thread_state *thread, struct task_struct *task,
					 __u64 now)
{
	struct pt_regs *registers = user_registers(task);
	__s64 syscall = registers->orig_ax;
	__u8 traits = traits_of(syscall);

	thread->stack_pointer = registers->sp;
	thread->syscall = syscall < 0 ? -1 : syscall;
	if (syscall < 0 && thread->state == K_BLOCKED)
		thread->flags |= K_FAULT;
	if (is_in_iowait(task))
		thread->flags |= K_IOWAIT;
	if (traits & TAKES_FUTEX)
		thread->futex = registers->di;
	if (syscall == SYSCALL_futex)
		note_futex_wait(thread, registers, now);
	if (traits & TAKES_FD)
		thread->fd = registers->di;
	note_timer(thread, task, registers, now);
	/* The scan can't read the memory of the tasks that it visits. */
	if ((traits & POLLS) && registers->si == 1 && !(thread->flags & K_START_UNSEEN) &&
	    !user_reads_can_deadlock &&
	    bpf_probe_read_user(&thread->fd, sizeof(thread->fd), (void *)registers->di))
		thread->fd = -1;
}

/* `state` is the task's, and 0 if it remains runnable. `thread->flags` is the caller's to reset. */
static __noinline void begin_wait(struct thread_state *thread, struct task_struct *task,
				  unsigned int state, __u64 now)
{
	thread->futex = thread->stack_pointer = 0;
	thread->syscall = -1;
	thread->fd = -1;
	thread->scans = thread->needs_no_stack = thread->reason = thread->timer = 0;
	thread->lock.kind = thread->lock.evident_kind = K_LOCK_NONE;
	if (!state) {
		thread->state = K_RUNNABLE;
		note_runnable(thread, task);
	} else {
		thread->state = is_stopped(task, state) ? K_STOPPED : K_BLOCKED;
		note_syscall(thread, task, now);
		note_reason(thread, task, state);
		if (state & TASK_STOPPED_OR_TRACED)
			report_debugger(thread, task);
	}
	thread->waiting_since = now;
}

static __always_inline bool was_woken(const struct thread_state *thread, __u64 start)
{
	return thread->state != K_RUNNABLE && thread->woken + EARLY_WAKE_UP >= start;
}

/* Its wait was ended by a timer or a signal, and not by what it waited for. */
static __always_inline bool gave_up(const struct thread_state *thread, __u64 start)
{
	return start && was_woken(thread, start) &&
	       (thread->wake == K_WAKE_TIMER || thread->is_signalled);
}

/* Only while the wait lasts: afterwards, the descriptor may stand for something else. */
static __always_inline __u32 awaited_file(const struct thread_state *thread,
					  struct task_struct *task)
{
	return thread->fd >= 0 ? file_object(file_at(task, thread->fd)) : 0;
}

/* `record` comes with its type, time and start, and any flags, file and CPU holder. */
static __noinline void emit_wait(struct thread_state *thread, struct task_struct *task,
				 struct wait_record *record)
{
	record->head.tid = thread->tid;
	record->head.drops = thread->drops;
	record->state = thread->state;
	record->flags |= thread->flags;
	record->syscall = thread->syscall;
	record->futex = thread->futex;
	if (!record->lock && thread->futex)
		record->lock = thread->lock.evident_kind;
	record->stack_pointer = thread->stack_pointer;
	/* An early wake-up that left the thread asleep was for the time before, when it never
	 * slept. */
	if (was_woken(thread, record->start) && !(record->head.type == RECORD_OPEN_WAIT &&
						  thread->woken < record->start && task->__state)) {
		record->woken = thread->woken;
		record->wake = thread->wake;
		record->waker = thread->waker;
		if (thread->is_signalled)
			record->flags |= K_SIGNALLED;
		if (thread->fd < 0)
			record->object = thread->disk;
	}
	if (record->head.time - record->start >= LEAST_FOR_REASON || thread->state == K_STOPPED ||
	    thread->flags & (K_IOWAIT | K_START_UNSEEN))
		add_reason(record, thread, task);
	if (bpf_ringbuf_output(&ring, record, sizeof(*record), BPF_RB_NO_WAKEUP))
		count_drop(thread);
}

/* Two CPUs may find the same wait over; only one gets its start. */
static __always_inline __u64 claim_wait(struct thread_state *thread)
{
	return __sync_lock_test_and_set(&thread->waiting_since, 0);
}

static __always_inline void resume(struct thread_state *thread, __u64 now)
{
	if (thread->state != K_RUNNABLE)
		thread->busy_since = now;
	thread->ran_at = now;
	thread->woken = thread->run_queue = thread->fault_inode = 0;
}

/* The thread has evidently run, so a wait that is still open has lost its switch-in. */
static __always_inline void repair_wait(struct thread_state *thread, struct task_struct *task,
					__u64 now)
{
	struct wait_record record = {};

	record.start = claim_wait(thread);
	if (!record.start)
		return;
	record.head.time = now;
	record.head.type = RECORD_WAIT;
	record.flags = K_END_UNSEEN;
	emit_wait(thread, task, &record);
	resume(thread, now);
}

/* A limit may begin to bite after the thread has joined the queue. */
static __always_inline bool was_throttled(const struct thread_state *thread,
					  struct task_struct *task, __u64 runnable_for)
{
	struct cfs_rq *queue = limited_run_queue(task);

	return queue && (__u64)queue == thread->run_queue &&
	       time_throttled(queue) - thread->throttled_time > runnable_for / 2;
}

/* The task that had the CPU last, unless it had it only for a moment. */
static __always_inline __u32 cpu_holder(struct task_struct *previous, __u64 runnable_for, __u64 now)
{
	__u64 turn = length_of_turn(previous);

	if (!previous->pid || (turn < FULL_TURN && turn < runnable_for / 4))
		return 0;

	struct thread_state *holder = find_thread(previous);

	return holder ? holder->tid : name_outsider(address_of(previous), now);
}

/* A version 1 freezer stops a sleeper where it lies, and lets it sleep on, without its running. */
static __always_inline void follow_freezer(struct thread_state *thread, struct task_struct *task)
{
	unsigned int state = task->__state;

	if (state & TASK_FROZEN)
		thread->state = K_STOPPED;
	else if (thread->state == K_STOPPED && state & TASK_INTERRUPTIBLE &&
		 !is_stopped(task, state))
		thread->state = K_BLOCKED;
}

static __always_inline void want_stack(struct thread_state *thread, __u64 start, __u64 now)
{
	if (thread->state != K_BLOCKED && thread->state != K_STOPPED)
		return;
	thread->long_waits <<= 1;
	if (now - start < LONG_ENOUGH || thread->needs_no_stack || skip_as_routine(thread, now))
		return;
	thread->long_waits |= 1;
	if (afford_stack(now - start, now))
		thread->stack_due = start;
}

/* `previous` had the CPU until now; it is `task` itself where that is not known. */
static __always_inline void end_wait(struct thread_state *thread, struct task_struct *task,
				     struct task_struct *previous, __u64 now)
{
	struct wait_record record = {};
	__u64 start = claim_wait(thread), runnable_since = now;

	if (!start) {
		start = thread->ran_at;
		thread->state = K_UNSEEN;
		thread->flags = thread->futex = thread->stack_pointer = 0;
		thread->syscall = -1;
		thread->fd = -1;
	}
	if (!was_woken(thread, start))
		infer_timer(thread, task, start, now);
	if (thread->state == K_RUNNABLE)
		runnable_since = start;
	else if (was_woken(thread, start))
		runnable_since = thread->woken;
	if (thread->state == K_RUNNABLE)
		thread->probes.preempted += now - start;
	if (now - runnable_since >= CONTENDED) {
		if (was_throttled(thread, task, now - runnable_since))
			record.flags = K_THROTTLED;
		__u64 leader = now - runnable_since >= SEVERAL_TURNS
				       ? main_cpu_holder(runnable_since, now)
				       : 0;

		record.cpu_holder = leader;
		record.cpu_share = leader >> 32;
		if (previous != task && !leader)
			record.cpu_holder = cpu_holder(previous, now - runnable_since, now);
	}
	record.head.time = now;
	record.head.type = RECORD_WAIT;
	record.start = start;
	record.object = awaited_file(thread, task);
	/* The kernel fails to report a wake-up now and then, and it may have been the timer's. */
	if (gave_up(thread, start) || !was_woken(thread, start))
		add_lock_holder(&record, thread, task, ENDED_WAIT_ANSWER_AGE);
	emit_wait(thread, task, &record);
	want_stack(thread, start, now);
	resume(thread, now);
}

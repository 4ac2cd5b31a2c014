/*
 * Some kernels fail to report an interrupt's wake-up now and then. The scheduler's own account says
 * when the thread became runnable. A timer did that if the thread had no signal, and was in a
 * sleep, or on a futex whose time had just run out.
 */
#pragma once

#include "bpf/locks.bpf.h"

#define TIMER_LATENESS (2 * MILLISECOND)
#define FUTEX_BY_WALL_CLOCK 256

enum timer_kind {
	TIMER_NONE,
	TIMER_ALONE, /* nothing else but a signal ends the wait */
	TIMER_DUE,
};

/* Whole seconds are left out, so that TAI can stand for the wall clock. */
static __always_inline void note_futex_timeout(struct thread_state *thread,
					       struct pt_regs *registers, __u64 now)
{
	__u32 command = registers->si & FUTEX_COMMAND;
	__u64 due;

	if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || !registers->r10 ||
	    bpf_probe_read_user(&due, sizeof(due), (__u64 *)registers->r10 + 1))
		return;
	if (command == FUTEX_WAIT)
		due += now;
	else if (registers->si & FUTEX_BY_WALL_CLOCK)
		due += now + SECOND - bpf_ktime_get_tai_ns() % SECOND;
	thread->due = due % SECOND;
	thread->timer = TIMER_DUE;
}

/* For a wait that is beginning, once its system call is known. */
static __always_inline void note_timer(struct thread_state *thread, struct task_struct *task,
				       struct pt_regs *registers, __u64 now)
{
	if (!knows_time_queued(task) || thread->flags & (K_START_UNSEEN | K_IOWAIT))
		return;
	/* Older kernels may lack the helper, and have not been seen to need it. */
	if (has_sched_exit && thread->syscall == SYSCALL_futex)
		note_futex_timeout(thread, registers, now);
	if (thread->syscall == SYSCALL_nanosleep || thread->syscall == SYSCALL_clock_nanosleep)
		thread->timer = TIMER_ALONE;
	if (thread->timer)
		thread->queued_before = task->sched_info.run_delay;
}

/* For a wait that has ended with no wake-up. */
static __always_inline void infer_timer(struct thread_state *thread, struct task_struct *task,
					__u64 start, __u64 now)
{
	if (!knows_time_queued(task) || thread->state != K_BLOCKED || !thread->timer ||
	    task->thread_info.flags & MAYBE_SIGNAL_PENDING)
		return;

	__u64 queued = time_queued(task) - thread->queued_before, woken = now - queued;

	if (queued > now - start || (thread->timer == TIMER_DUE &&
				     (woken + SECOND - thread->due) % SECOND > TIMER_LATENESS))
		return;
	thread->woken = woken;
	thread->wake = K_WAKE_TIMER;
	thread->waker = thread->disk = thread->is_signalled = 0;
}

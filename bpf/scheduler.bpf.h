/* The scheduler's hooks. */
#pragma once

#include "bpf/interrupts.bpf.h"
#include "bpf/sockets.bpf.h"
#include "bpf/waits.bpf.h"

#define RECENT_WAITS 0xf

static __noinline void switch_in(struct thread_state *thread, struct task_struct *task,
				 struct task_struct *previous, __u64 now)
{
	end_wait(thread, task, previous, now);
}

static __always_inline void switch_out(void *ctx, struct thread_state *thread,
				       struct task_struct *task, unsigned int state, __u64 now)
{
	if (thread->waiting_since)
		repair_wait(thread, task, now);
	/* Not at sched_process_exit: a thread wakes its joiner after that. */
	if (state & TASK_DEAD) {
		remove_thread(thread->slot, now);
		return;
	}
	check_mappings(thread, task, now);
	thread->flags = 0;
	begin_wait(thread, task, state, now);
	/* This is the last chance at its memory, so go by how it has waited lately. */
	if (!has_sched_exit && state && (thread->long_waits & RECENT_WAITS) &&
	    pay_for_stack(MAX_STACK_CREDIT / 16, now))
		emit_current_stack(ctx, thread, STACK_AHEAD, now);
}

/* Only the thread itself can read who has the lock by now, so its wait ends at sched_exit_tp. */
static __always_inline bool ends_wait_itself(const struct thread_state *thread)
{
	return has_sched_exit && thread->lock.kind && gave_up(thread, thread->waiting_since);
}

static __noinline void switch_watched(void *ctx, struct task_struct *previous,
				      struct task_struct *next, unsigned int state)
{
	struct thread_state *arriving = find_thread(next);
	__u64 now = 0;

	if (arriving && !ends_wait_itself(arriving)) {
		now = bpf_ktime_get_ns();
		switch_in(arriving, next, previous, now);
		if (!has_sched_exit && arriving->stack_due) {
			emit_kernel_stack(arriving, next, STACK_WAIT, arriving->stack_due);
			arriving->stack_due = 0;
		}
	}

	struct thread_state *leaving = find_thread(previous);

	/* A pending signal cancels a sleep without changing `state`. */
	if (leaving)
		switch_out(ctx, leaving, previous, previous->__state ? state : 0,
			   now ?: bpf_ktime_get_ns());
}

/* Every task on the host runs these programs, so each does no more than filter before its call. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next,
	     unsigned int state)
{
	if (may_be_watched(next) || may_be_watched(previous))
		switch_watched(ctx, previous, next, preempted ? 0 : state);
	return 0;
}

static __noinline void finish_switch(void *ctx, struct task_struct *current)
{
	struct thread_state *thread = find_thread(current);

	if (!thread)
		return;
	if (thread->waiting_since) {
		__u64 now = bpf_ktime_get_ns();

		if (ends_wait_itself(thread))
			read_lock_owner(thread->slot, now);
		switch_in(thread, current, current, now);
	}
	if (thread->stack_due) {
		emit_current_stack(ctx, thread, STACK_WAIT, thread->stack_due);
		thread->stack_due = 0;
	}
}

SEC("tp_btf/sched_exit_tp")
int BPF_PROG(on_switched)
{
	struct task_struct *current = bpf_get_current_task_btf();

	if (may_be_watched(current))
		finish_switch(ctx, current);
	return 0;
}

static __always_inline __u32 identify_waker(struct thread_state *thread,
					    struct task_struct *current, __u64 now)
{
	struct thread_state *waker = find_thread(current);

	if (waker) {
		report_early_send(waker, current, now);
		return waker->tid;
	}
	if (thread->tracking == K_TRACED)
		return follow_outsider(current, now);
	return name_outsider(address_of(current), now);
}

/* For a wait on a disk whose system call names no file. */
static __always_inline __u32 disk_waited_for(struct thread_state *thread, struct task_struct *task,
					     __u64 completing)
{
	if (thread->fd >= 0)
		return 0;
	if (!(traits_of(thread->syscall) & ASYNC_IO))
		return thread->flags & K_IOWAIT ? disk_object(completing) : 0;
	if (completing)
		return disk_object(completing);

	__u64 disk = *async_disk_of(thread, task);

	return disk != SEVERAL_DISKS ? disk_object(disk) : 0;
}

/* Of the IP socket at a descriptor: its own port, above its peer's in network order. Or 0. */
__noinline __u32 ports_at(__u64 task, __u32 fd)
{
	struct fdtable *table = PEEK(PEEK((struct task_struct *)task, files), fdt);
	struct file *file = (void *)peek(PEEK(table, fd) + fd, sizeof(struct file *));

	if (fd >= PEEK(table, max_fds) || !is_socket(PEEK(PEEK(file, f_inode), i_mode)))
		return 0;
	if (PEEK(socket_of(file), __sk_common.skc_family) == AF_UNIX)
		return 0;
	return PEEK(socket_of(file), __sk_common.skc_portpair);
}

/*
 * A sender's NET_RX also delivers whatever else has come to its CPU. Its own packet goes to the
 * other end of its connection, where address translation leaves at least one of the ports.
 */
static __always_inline bool delivers_for_another(const struct thread_state *thread,
						 struct task_struct *current)
{
	struct pt_regs *registers = user_registers(current);
	struct cpu_state *cpu = this_cpu();

	if (!cpu || !(traits_of(registers->orig_ax) & TAKES_FD) ||
	    current_context(current) != IN_SOFTIRQ)
		return false;

	__u32 from = ports_at(address_of(current), registers->di);
	__u32 to = cpu->ready_ports ?: ports_at(thread->task, thread->fd);

	return from && to && from >> 16 != __builtin_bswap16(to) &&
	       to >> 16 != __builtin_bswap16(from);
}

static __noinline void wake_watched(void *ctx, struct task_struct *task)
{
	struct thread_state *thread = find_thread(task);

	if (!thread)
		return;

	struct task_struct *current = bpf_get_current_task_btf();
	__u64 now = bpf_ktime_get_ns(), start = thread->waiting_since, disk = 0;
	__u8 source = wake_source(current, now, &disk);

	if (source == K_WAKE_TASK && delivers_for_another(thread, current))
		source = K_WAKE_NETWORK;
	/* An interrupt may land on a thread that is about to wait on a futex. */
	if (source == K_WAKE_TASK || source == K_WAKE_NONE)
		note_futex_wake(current, now);
	/* Nothing is woken twice without running in between. */
	if (start && thread->state != K_RUNNABLE && thread->woken >= start) {
		repair_wait(thread, task, now);
		start = 0;
	}
	if (source == K_WAKE_NONE || (source == K_WAKE_TASK && task == current))
		return;

	thread->waker = thread->disk = 0;
	if (source == K_WAKE_TASK || source == K_WAKE_KERNEL_THREAD)
		thread->waker = identify_waker(thread, current, now);
	thread->wake = source;
	thread->woken = now;
	thread->is_signalled = is_signalled(task);
	if (!start || thread->state == K_RUNNABLE)
		return;

	if (source == K_WAKE_BLOCK || source == K_WAKE_INTERRUPT || source == K_WAKE_KERNEL_THREAD)
		thread->disk = disk_waited_for(thread, task, disk);
	if (source == K_WAKE_INTERRUPT && disk && thread->disk)
		thread->wake = K_WAKE_BLOCK;
	follow_freezer(thread, task);
	note_runnable(thread, task);
	if (source != K_WAKE_TASK)
		return;
	/* A short wait that then sits on the run queue is not explained by its stack either. */
	thread->needs_no_stack = now < start + LONG_ENOUGH || skip_as_idle(thread, task, now);
	/* Our own stack would only have us open all our libraries. */
	if (!thread->needs_no_stack && bpf_get_current_task_btf()->tgid != tracer.tgid &&
	    afford_stack(now - start, now))
		emit_current_stack(ctx, thread, STACK_WAKER, start);
}

/* sched_wakeup may run on the woken thread's CPU; this always runs in the waker. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	if (may_be_watched(task))
		wake_watched(ctx, task);
	return 0;
}

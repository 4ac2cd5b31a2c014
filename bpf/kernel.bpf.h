/* The kernel's constants, and every place where kernels differ. */
#pragma once

#include "event/syscall_table.h"
#include "vmlinux/vmlinux.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_NEW 0x800
#define TASK_FROZEN 0x8000

/* _TIF_SIGPENDING is one of these two, depending on the release, and BTF doesn't say which. */
#define MAYBE_SIGNAL_PENDING 0x6
#define JOBCTL_STOP_OR_FREEZE 0x9a0000
#define MAX_RT_PRIO 100
#define XA_INTERNAL 2 /* the low bits of a pointer to an xa_node */

#define PF_EXITING 0x4
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000

#define TIMER_SOFTIRQ 1
#define NET_TX_SOFTIRQ 2
#define NET_RX_SOFTIRQ 3
#define BLOCK_SOFTIRQ 4
#define HRTIMER_SOFTIRQ 8

#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFSOCK 0140000
#define MINOR_BITS 20
#define FS_REQUIRES_DEV 1

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define TCP_SYN_SENT 2
#define TCP_ESTABLISHED 1
#define TCP_LISTEN 10
#define TCP_CHRONO_RWND_LIMITED 2
#define SOCK_DONE 1 /* a bit's number */
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000

#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_COMMAND 0x7f
#define FUTEX_PRIVATE 0x80
#define FUTEX_WAITERS 0x80000000
#define FUTEX_TID 0x3fffffff

/* The hard-interrupt count has moved within these bits. */
#define HARDIRQ_BITS 0x0fff0000
#define SERVING_SOFTIRQ 0x100

/* From a CPU's run queue to its preempt count; both are per-CPU variables. 0 if unknown. */
const volatile __s64 preempt_count_offset;
/* sched_exit_tp runs in the thread that has just been switched in. */
const volatile bool has_sched_exit;
/* The tracepoint mm_filemap_fault. */
const volatile bool has_file_faults;
/* If so, only a uprobe may read user memory: any other program may have interrupted a lock. */
const volatile bool user_reads_can_deadlock;

extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

/*
 * The `size` bytes at a kernel address, or 0 if it is bad. From Linux 6.2 this is one load: the
 * cast is no call, and any structure that begins with a 64-bit integer will do.
 */
static __always_inline __u64 peek(const void *address, const int size)
{
	__u64 value = 0;

	if (!bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast)) {
		bpf_probe_read_kernel(&value, size, address);
		return value;
	}

	const void *word =
		bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct __kernel_timespec));

	/*
	 * In assembly, or clang 19 shares the instruction with another load. The verifier refuses
	 * one that sees two kinds of pointer, since it must make only this kind safe from faults.
	 */
	if (size == 8)
		asm volatile("%0 = *(u64 *)(%1 + 0)" : "=r"(value) : "r"(word));
	else if (size == 4)
		asm volatile("%0 = *(u32 *)(%1 + 0)" : "=r"(value) : "r"(word));
	else if (size == 2)
		asm volatile("%0 = *(u16 *)(%1 + 0)" : "=r"(value) : "r"(word));
	else
		asm volatile("%0 = *(u8 *)(%1 + 0)" : "=r"(value) : "r"(word));
	return value;
}

/* BPF_CORE_READ of one member, for the paths that run on every event. */
#define PEEK(pointer, member)                                                          \
	({                                                                             \
		typeof(pointer) peeked = (pointer);                                    \
                                                                                       \
		(typeof(peeked->member))peek(&peeked->member, sizeof(peeked->member)); \
	})

/* As a number, which the verifier lets a global function take. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 number;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

enum cpu_context {
	IN_TASK,
	IN_SOFTIRQ,
	IN_HARDIRQ,
	IN_UNKNOWN,
};

/* The count's own symbol needs KALLSYMS_ALL, so it is reached from the current task's run queue. */
static __always_inline enum cpu_context current_context(struct task_struct *current)
{
	if (!bpf_core_field_exists(current->se.cfs_rq) || !preempt_count_offset)
		return IN_UNKNOWN;

	char *queue = (char *)PEEK(current->se.cfs_rq, rq);
	__u32 count = peek(queue + preempt_count_offset, sizeof(count));

	if (!queue)
		return IN_UNKNOWN;
	if (count & HARDIRQ_BITS)
		return IN_HARDIRQ;
	/* PREEMPT_RT runs softirqs in threads, and counts them there. No other kernel has this. */
	if (bpf_core_field_exists(current->softirq_disable_cnt))
		count = current->softirq_disable_cnt;
	return count & SERVING_SOFTIRQ ? IN_SOFTIRQ : IN_TASK;
}

/* NULL on a kernel without CPU limits. */
static __always_inline struct cfs_rq *limited_run_queue(struct task_struct *task)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count) ? task->se.cfs_rq : NULL;
}

static __always_inline __u64 time_throttled(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return queue->throttled_clock_pelt_time;
	return 0;
}

/* An int in some kernels and a byte in others, which the bit-field macro takes in its stride. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool is_in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

/*
 * A version 1 freezer has a state of its own; version 2 sleeps like any other, with a flag. The
 * parent of a vfork has that flag too, but its sleep is not interruptible.
 */
static __always_inline bool is_stopped(struct task_struct *task, unsigned int state)
{
	return (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) ||
	       ((state & TASK_INTERRUPTIBLE) && BPF_CORE_READ_BITFIELD(task, frozen));
}

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* An interruptible sleeper with a signal pending is being woken for that signal. */
static __always_inline bool is_signalled(struct task_struct *task)
{
	if (!(task->__state & TASK_INTERRUPTIBLE) ||
	    !(task->thread_info.flags & MAYBE_SIGNAL_PENDING))
		return false;

	struct signal_struct *process = PEEK(task, signal);
	__u64 pending = peek(&task->pending.signal, 8) | peek(&process->shared_pending.signal, 8);

	return (pending & ~peek(&task->blocked, 8)) || (task->jobctl & JOBCTL_STOP_OR_FREEZE);
}

static __always_inline __u64 run_queue_clock(struct task_struct *task)
{
	return PEEK(PEEK(task->se.cfs_rq, rq), clock);
}

/* How long the task that is leaving a CPU has had it. Only the fair class keeps the second clock.
 */
static __always_inline __u64 length_of_turn(struct task_struct *task)
{
	if (task->prio >= MAX_RT_PRIO)
		return task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
	if (!bpf_core_field_exists(task->sched_info.last_arrival) ||
	    !bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	return run_queue_clock(task) - task->sched_info.last_arrival;
}

static __always_inline bool knows_time_queued(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

/* How long a task has waited for a CPU in all its life, a wait that is still on included. */
static __always_inline __u64 time_queued(struct task_struct *task)
{
	__u64 since = task->sched_info.last_queued;

	return task->sched_info.run_delay + (since ? run_queue_clock(task) - since : 0);
}

static __always_inline struct kernfs_node *parent_node(struct kernfs_node *node)
{
	return bpf_core_field_exists(node->__parent) ? PEEK(node, __parent) : PEEK(node, parent);
}

/* The first of an inode's names. */
static __always_inline struct dentry *first_alias(struct inode *inode)
{
	void *link = PEEK(inode, i_dentry.first);

	if (!link)
		return NULL;
	return link - (bpf_core_field_exists(struct dentry, d_u)
			       ? bpf_core_field_offset(struct dentry, d_u.d_alias)
			       : bpf_core_field_offset(struct dentry, d_alias));
}

/* The address of a task's cgroup_subsys_state for a controller; 0 if the kernel lacks that. */
#define CGROUP_STATE(task, controller)                                                      \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, controller)                      \
		 ? peek((void *)PEEK(task, cgroups) +                                       \
				bpf_core_field_offset(struct css_set, subsys) +             \
				8 * bpf_core_enum_value(enum cgroup_subsys_id, controller), \
			8)                                                                  \
		 : 0)

/* It changes whenever the task starts I/O to a disk, or dirties a page. */
static __always_inline __u32 io_count(struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.read_bytes)
		       ? task->ioac.read_bytes + task->ioac.write_bytes
		       : 0;
}

/* Linux 6.9 moved these members of a file's lock into a structure of their own, at its start. */
#define FILE_LOCK_OFFSET(member)                                              \
	(bpf_core_type_exists(struct file_lock_core)                          \
		 ? bpf_core_field_offset(struct file_lock_core, flc_##member) \
		 : bpf_core_field_offset(struct file_lock, fl_##member))

#define TRAITS(number, name, class, traits) [number] = (traits),
static const __u8 syscall_traits[MAX_SYSCALLS] = { SYSCALL_TABLE(TRAITS) };

static __always_inline __u8 traits_of(__u64 syscall)
{
	return syscall < sizeof(syscall_traits) ? syscall_traits[syscall] : 0;
}

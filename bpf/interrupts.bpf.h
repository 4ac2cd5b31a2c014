/*
 * On whose behalf a CPU is running. An interrupt borrows whichever task is there, and that task
 * must never be taken for the waker.
 */
#pragma once

#include "bpf/disks.bpf.h"

/* A disk's completion wakes its waiter within this long. */
#define COMPLETION_WINDOW (100 * MICROSECOND)
#define SEVERAL_DISKS 1

struct cpu_state {
	__u32 softirq, softirq_task; /* the vector that began last, and the task that it runs on */
	__u32 in_timer;
	/* The task that raised NET_RX by sending, and the one for which it is being served. */
	__u32 net_raiser, net_owner;
	__u32 ready_ports; /* of the TCP socket to which this NET_RX last gave bytes; or 0 */
	struct {
		__u64 disk, time;
		__u32 task, context;
	} completion;
};

DEFINE_MAP(cpus, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_state, 1);

/* The one disk to which its process has sent asynchronous I/O; SEVERAL_DISKS; or 0. */
static __always_inline __u64 *async_disk_of(struct thread_state *thread, struct task_struct *task)
{
	return &(find_thread(task->group_leader) ?: thread)->async_disk;
}

static __always_inline struct cpu_state *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline __u8 softirq_source(const struct cpu_state *cpu, struct task_struct *current)
{
	/* On PREEMPT_RT, one softirq can be preempted by a task that serves another. */
	if (cpu->softirq_task != current->pid)
		return K_WAKE_INTERRUPT;
	switch (cpu->softirq) {
	case TIMER_SOFTIRQ:
	case HRTIMER_SOFTIRQ:
		return K_WAKE_TIMER;
	case BLOCK_SOFTIRQ:
		return K_WAKE_BLOCK;
	case NET_TX_SOFTIRQ:
		return K_WAKE_NETWORK;
	case NET_RX_SOFTIRQ:
		return cpu->net_owner && cpu->net_owner == current->pid ? K_WAKE_TASK
									: K_WAKE_NETWORK;
	default:
		return K_WAKE_INTERRUPT;
	}
}

/* What is waking a thread right now. `*disk` is set if that is completing a request of a disk. */
static __always_inline __u8 wake_source(struct task_struct *current, __u64 now, __u64 *disk)
{
	struct cpu_state *cpu = this_cpu();
	enum cpu_context context = current_context(current);
	__u8 source = K_WAKE_NONE;

	if (!cpu)
		return source;
	if (context == IN_TASK && !current->pid)
		source = K_WAKE_INTERRUPT; /* the idle task runs what other CPUs have sent it */
	else if (context == IN_TASK)
		source = current->flags & PF_KTHREAD ? K_WAKE_KERNEL_THREAD : K_WAKE_TASK;
	else if (context == IN_SOFTIRQ)
		source = softirq_source(cpu, current);
	else if (context == IN_HARDIRQ)
		source = cpu->in_timer ? K_WAKE_TIMER : K_WAKE_INTERRUPT;

	if (source != K_WAKE_BLOCK && source != K_WAKE_INTERRUPT && source != K_WAKE_KERNEL_THREAD)
		return source;
	if (now - cpu->completion.time < COMPLETION_WINDOW && cpu->completion.context == context &&
	    cpu->completion.task == current->pid)
		*disk = cpu->completion.disk;
	return source;
}

SEC("tp_btf/softirq_raise")
int BPF_PROG(on_softirq_raise, unsigned int vector)
{
	if (vector != NET_RX_SOFTIRQ)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct cpu_state *cpu = this_cpu();
	enum cpu_context context = current_context(current);

	if (!cpu)
		return 0;
	if (context == IN_TASK && !(current->flags & PF_KTHREAD))
		cpu->net_raiser = bpf_get_current_pid_tgid();
	else if (context == IN_SOFTIRQ && cpu->softirq == NET_RX_SOFTIRQ)
		cpu->net_raiser = cpu->net_owner; /* its packet takes another hop, as over a veth */
	else
		cpu->net_raiser = 0;
	return 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(on_softirq, unsigned int vector)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->softirq = vector;
	cpu->softirq_task = bpf_get_current_pid_tgid();
	if (vector == NET_RX_SOFTIRQ) {
		cpu->net_owner = cpu->net_raiser;
		cpu->net_raiser = cpu->ready_ports = 0;
	}
	return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_timer)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		cpu->in_timer = 1;
	return 0;
}

SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(on_timer_done)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		cpu->in_timer = 0;
	return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_disk_completion, struct request *request, __u8 status __attribute__((unused)),
	     unsigned int bytes)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->completion.disk = (__u64)PEEK(request->q, disk);
	cpu->completion.time = bpf_ktime_get_ns();
	cpu->completion.task = current->pid;
	cpu->completion.context = current_context(current);
	note_completion(request, bytes, cpu->completion.time);
	return 0;
}

/* File systems finish many writes in a worker, by when nothing says which disk they came from. */
SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_disk_submission, struct bio *bio)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_state *thread = find_thread(current);

	note_if_limited(bio, current);
	/* With a bio_list, a stacked device is passing the same I/O down. */
	if (!thread || !(traits_of(user_registers(current)->orig_ax) & ASYNC_IO) ||
	    PEEK(current, bio_list))
		return 0;

	__u64 disk = (__u64)PEEK(bio->bi_bdev, bd_disk);
	__u64 *known = async_disk_of(thread, current);

	*known = !*known || *known == disk ? disk : SEVERAL_DISKS;
	return 0;
}

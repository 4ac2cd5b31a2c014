/*
 * What a light capture has in place of the scheduler's hooks: a look at each traced thread, which
 * user space asks for several times a second. It goes through the slots, so the host's other tasks
 * cost it nothing. A task may be freed meanwhile, so every read is one that may fail.
 */
#pragma once

#include "bpf/guard.bpf.h"

#include "event/thread_sample.h"

/* By slot. User space sets its size, and reads it through a mapping. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct thread_sample);
} samples SEC(".maps");

static __always_inline unsigned sampled_state(struct task_struct *task, unsigned int state)
{
	if (!state)
		return SAMPLED_RUNNING;
	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return SAMPLED_STOPPED;
	if (!(state & TASK_INTERRUPTIBLE))
		return SAMPLED_UNINTERRUPTIBLE;
	return BPF_CORE_READ_BITFIELD_PROBED(task, frozen) ? SAMPLED_STOPPED : SAMPLED_SLEEPING;
}

/* A thread's own data lies just above its stack, but for the main thread's. */
static __always_inline __u64 site_of(const struct thread_state *thread, struct task_struct *task,
				     unsigned state)
{
	struct pt_regs *registers = (void *)thread->registers;
	__u64 site = hash_mix(hash_mix(state, peek(task->comm, 8)), peek(task->comm + 8, 8));

	if (state == SAMPLED_RUNNING)
		return site;

	__u64 top = thread->tid == thread->pid ? PEEK(PEEK(task, mm), start_stack)
					       : PEEK(task, thread.fsbase);

	return hash_mix(hash_mix(site, PEEK(registers, orig_ax)), top - PEEK(registers, sp));
}

static long sample_slot(__u32 slot, void *unused __attribute__((unused)))
{
	struct thread_state *thread = state_in(slot);
	struct thread_sample *sample = bpf_map_lookup_elem(&samples, &slot);

	if (!thread || !sample)
		return 1;

	struct task_struct *task = (void *)thread->task;

	if (!task || !thread->tid) {
		sample->tid = 0;
		return 0;
	}

	unsigned int task_state = PEEK(task, __state), switches = PEEK(task, nvcsw);
	unsigned state = sampled_state(task, task_state);

	if (state == SAMPLED_RUNNING && bpf_core_field_exists(task->ioac.syscr))
		sample->io_calls = PEEK(task, ioac.syscr) + PEEK(task, ioac.syscw);
	/* Most threads are where they were. */
	if (sample->tid == thread->tid && sample->switches == switches && sample->state == state)
		return 0;
	sample->tid = thread->tid;
	sample->pid = thread->pid;
	sample->switches = switches;
	sample->state = state;
	sample->site = site_of(thread, task, state);
	if (task_state & TASK_STOPPED_OR_TRACED && PEEK(task, ptrace))
		emit_debugged(thread);
	return 0;
}

/* It is never attached, only run. Returns how many slots there are. */
SEC("raw_tp")
int sample_threads(void *ctx __attribute__((unused)))
{
	__u32 n_slots = n_slots_used;

	bpf_loop(n_slots, sample_slot, NULL, 0);
	return n_slots;
}

/* With no hook on its last switch, this is where a thread is let go. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct *task)
{
	struct thread_state *thread = find_thread(task);

	if (thread)
		remove_thread(thread->slot, bpf_ktime_get_ns());
	return 0;
}

/* What the guard needs to know: what hits cost, and whether breakpoints are safe just now. */
#pragma once

#include "bpf/threads.bpf.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define RT_RWSEM_UNLOCKED (1U << 31)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} guard_ring SEC(".maps");

/* The interval varies, or a loop could always hit the same one of its sites at the sample. */
static __always_inline void charge_hit(struct thread_state *thread, struct task_struct *current,
				       __u32 site, __u32 cost)
{
	struct probe_state *state = &thread->probes;

	/* From a random start, so that threads too short-lived for a sample each still add up. */
	if (!state->sampled_at) {
		state->sampled_at = bpf_ktime_get_ns();
		state->cpu_time = current->se.sum_exec_runtime;
		state->preempted = 0;
		state->cost_until_sample = bpf_get_prandom_u32() % K_COST_PER_SAMPLE;
	}
	state->cost_until_sample -= cost;
	if (state->cost_until_sample > 0)
		return;

	struct guard_record *record = bpf_ringbuf_reserve(&guard_ring, sizeof(*record), 0);
	__u64 now = bpf_ktime_get_ns(), cpu_time = current->se.sum_exec_runtime;

	if (record) {
		record->type = GUARD_COST;
		record->time = now;
		record->tid = thread->tid;
		record->site = site;
		record->elapsed = now - state->sampled_at;
		record->cpu_time = cpu_time - state->cpu_time;
		record->preempted = state->preempted;
		submit(record);
	}
	__sync_fetch_and_add(&counters.probe_cost, K_COST_PER_SAMPLE);
	state->sampled_at = now;
	state->cpu_time = cpu_time;
	state->preempted = 0;
	state->cost_until_sample +=
		K_COST_PER_SAMPLE / 2 + bpf_get_prandom_u32() % K_COST_PER_SAMPLE;
}

static __always_inline void emit_debugged(const struct thread_state *thread)
{
	struct guard_record *record = bpf_ringbuf_reserve(&guard_ring, sizeof(*record), 0);

	if (record) {
		record->type = GUARD_DEBUGGED;
		record->tid = thread->tid;
		submit(record);
	}
}

/* For a thread that is being stopped. A debugger stops it before it can set any breakpoint. */
static __always_inline void report_debugger(const struct thread_state *thread,
					    struct task_struct *task)
{
	if (task->ptrace && thread->tracking == K_TRACED)
		emit_debugged(thread);
}

static __always_inline bool is_map_locked(struct mm_struct *mm)
{
	if (bpf_core_field_exists(mm->mmap_lock.count))
		return BPF_CORE_READ(mm, mmap_lock.count.counter);
	return (__u32)BPF_CORE_READ(mm, mmap_lock.rwbase.readers.counter) != RT_RWSEM_UNLOCKED;
}

SEC("iter/task")
int list_locked_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || !(task->__state & TASK_UNINTERRUPTIBLE))
		return 0;

	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct locked_task locked;

	if (!mm || !is_map_locked(mm))
		return 0;
	__builtin_memset(&locked, 0, sizeof(locked));
	locked.switches = task->nvcsw;
	locked.program_inode = BPF_CORE_READ(mm, exe_file, f_inode, i_ino);
	locked.tid = id_of(task);
	locked.pid = id_of(task->group_leader);
	locked.is_traced = find_traced(task) != NULL;
	bpf_seq_write(ctx->meta->seq, &locked, sizeof(locked));
	return 0;
}

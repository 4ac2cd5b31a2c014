/*
 * A walk over all tasks, at attach and then each second. It finds the targets' threads, makes up
 * for definitions that were dropped, and reports the waits that haven't ended: a hang makes no
 * other event.
 */
#pragma once

#include "bpf/waits.bpf.h"

/* Processes to trace, each until a time, after which its id may be another's. */
DEFINE_MAP(wanted, BPF_MAP_TYPE_LRU_HASH, __u32, __u64, K_MAX_THREADS / 2);

static __always_inline void identify_tracer(void)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(current, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *innermost = pid_at_level(pid, level);

	tracer.namespace = (__u64)BPF_CORE_READ(innermost, ns);
	tracer.level = level;
	tracer.tgid = current->tgid;
}

/* The last two catch what was created while the first census was under way. */
static __always_inline bool is_target(struct task_struct *task, __u64 now)
{
	if ((task->flags & (PF_KTHREAD | PF_EXITING)) || task->tgid == tracer.tgid)
		return false;

	__u32 pid = id_of(task->group_leader);
	__u64 *until = bpf_map_lookup_elem(&wanted, &pid);

	if (until && now < *until)
		return true;
	if (find_traced(task->group_leader))
		return true;
	return find_traced(task->real_parent) != NULL;
}

static __always_inline struct thread_state *enrol(struct task_struct *task, __u64 now)
{
	struct thread_state *thread = add_thread(task, K_TRACED, now);

	if (!thread)
		return NULL;
	if (!is_on_cpu(task)) {
		thread->flags = K_START_UNSEEN;
		begin_wait(thread, task, task->__state, now);
	}
	publish_thread(thread, task, 0, now);
	return thread;
}

static __noinline void report_open_wait(struct thread_state *thread, struct task_struct *task)
{
	struct wait_record record = {};
	__u64 now = bpf_ktime_get_ns();

	record.start = thread->waiting_since;
	if (!record.start || record.start > now || is_on_cpu(task))
		return;
	if (task->__state & TASK_FROZEN)
		thread->state = K_STOPPED;
	record.head.time = now;
	record.head.type = RECORD_OPEN_WAIT;
	record.object = awaited_file(thread, task);
	emit_wait(thread, task, &record);

	if (thread->state != K_BLOCKED && thread->state != K_STOPPED)
		return;
	if (now - record.start < LONG_ENOUGH && !(thread->flags & K_START_UNSEEN))
		return;
	/* A stack can be lost, so send it again, ever more rarely. */
	if (thread->censuses & (thread->censuses + 1))
		thread->censuses++;
	else if (pay_for_stack(MAX_STACK_CREDIT / 2, now)) {
		thread->censuses++;
		emit_kernel_stack(thread, task, STACK_OPEN, record.start);
	}
}

static __always_inline void catch_up(struct thread_state *thread, struct task_struct *task)
{
	__u64 now = bpf_ktime_get_ns();
	__u32 drops = thread->drops;

	if (!thread->announced)
		publish_thread(thread, task, 0, now);
	if (drops != thread->reported_drops && emit_head(thread, RECORD_DROPS, now))
		thread->reported_drops = drops;
	check_mappings(thread, task, now);
}

SEC("iter/task")
int census(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || task->exit_state)
		return 0;
	if (!tracer.tgid)
		identify_tracer();

	__u64 now = bpf_ktime_get_ns();
	struct thread_state *thread = find_thread(task);

	if (!thread && is_target(task, now)) {
		thread = enrol(task, now);
	} else if (thread && thread->standing == K_FOLLOWED && is_target(task, now)) {
		__sync_fetch_and_add(&n_followed, -1);
		thread->standing = K_TRACED;
		thread->announced = 0;
	}
	if (!thread)
		return 0;
	if (thread->standing == K_TRACED)
		counters.traced_threads++;
	catch_up(thread, task);
	report_open_wait(thread, task);
	return 0;
}

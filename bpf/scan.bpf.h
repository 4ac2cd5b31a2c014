/*
 * A walk over all tasks, at attach and then each second. It finds the targets' threads, makes up
 * for definitions and exits that were dropped, and reports the waits that haven't ended and the
 * bytes that lie unread: a hang makes no other event. It never waits for a task.
 */
#pragma once

#include "bpf/unread.bpf.h"
#include "bpf/waits.bpf.h"

/* A thread that so many scans have not met is gone: the kernel failed to report its last switch. */
#define MAX_MISSED_SCANS 3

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

/* The last two catch what was created while the first scan was under way. */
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

static __always_inline struct thread_state *watch_existing(struct task_struct *task, __u8 tracking,
							   __u64 now)
{
	struct thread_state *thread = add_thread(task, tracking, now);

	if (!thread)
		return NULL;
	if (!is_light && !is_on_cpu(task)) {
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

	bool is_settled = now - record.start >= LONG_ENOUGH || (thread->flags & K_START_UNSEEN);

	follow_freezer(thread, task);
	record.head.time = now;
	record.head.type = RECORD_OPEN_WAIT;
	record.object = awaited_file(thread, task);
	if (thread->lock.kind && task->__state && is_settled)
		refresh_lock_owner(thread->slot, record.start);
	if (task->__state)
		add_lock_holder(&record, thread, task, OPEN_WAIT_ANSWER_AGE);
	emit_wait(thread, task, &record);

	if (!is_settled || (thread->state != K_BLOCKED && thread->state != K_STOPPED))
		return;
	/* A stack can be lost, so send it again, ever more rarely. */
	if (thread->scans & (thread->scans + 1))
		thread->scans++;
	else if (pay_for_stack(MAX_STACK_CREDIT / 2, now)) {
		thread->scans++;
		emit_kernel_stack(thread, task, STACK_OPEN, record.start);
	}
}

static __always_inline void catch_up(struct thread_state *thread, struct task_struct *task)
{
	__u64 now = bpf_ktime_get_ns();
	__u32 drops = thread->drops;

	if (thread->exec_from)
		send_exec(thread, task);
	else if (!thread->announced && !(task->flags & PF_EXITING))
		publish_thread(thread, task, 0, now);
	if (drops != thread->reported_drops && emit_head(thread, RECORD_DROPS, now))
		thread->reported_drops = drops;
	check_mappings(thread, task, now);
}

static long review_slot(__u32 slot, void *unused __attribute__((unused)))
{
	struct thread_state *thread = state_in(slot);

	if (!thread || !thread->tid)
		return 0;
	if (thread->has_exited)
		send_exit(thread, bpf_ktime_get_ns());
	else if ((__s32)(n_scans - thread->last_scan) >= MAX_MISSED_SCANS)
		remove_thread(slot, bpf_ktime_get_ns());
	return 0;
}

static __always_inline void finish_scan(void)
{
	bpf_loop(n_slots_used, review_slot, NULL, 0);
	finish_socket_scan();
	lock_copies_asked = 0;
	n_scans++;
}

/* The main thread speaks for its process. If that has exited, the first that the scan meets does.
 */
static __always_inline bool speaks_for_process(struct task_struct *task)
{
	__u64 key = hash_mix(task->tgid, 0);
	__u32 scan;

	if (!task->group_leader->exit_state)
		return task->pid == task->tgid;
	if (cache_get(key, &scan) && scan == n_scans)
		return false;
	cache_put(key, n_scans);
	return true;
}

SEC("iter/task")
int scan_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task) {
		finish_scan();
		return 0;
	}
	/* A new task has its id before on_new_task() runs, and is left to that. */
	if (task->exit_state || task->__state == TASK_NEW)
		return 0;
	if (!tracer.tgid)
		identify_tracer();

	__u64 now = bpf_ktime_get_ns();
	struct thread_state *thread = find_thread(task);

	if (!thread) {
		bool is_traced = is_target(task, now);

		if (is_traced ||
		    (is_asked_for(task) && may_follow(task, K_MAX_FOLLOWED + K_MAX_HOLDERS)))
			thread = watch_existing(task, is_traced ? K_TRACED : K_FOLLOWED, now);
	} else if (thread->tracking == K_FOLLOWED && is_target(task, now)) {
		__sync_fetch_and_add(&n_followed, -1);
		thread->tracking = K_TRACED;
		thread->announced = 0;
	}
	if (!thread)
		return 0;
	thread->last_scan = n_scans;
	catch_up(thread, task);
	if (!is_light)
		report_open_wait(thread, task);
	if (thread->tracking != K_TRACED)
		return 0;
	counters.traced_threads++;
	if (speaks_for_process(task))
		scan_sockets(thread, task);
	return 0;
}

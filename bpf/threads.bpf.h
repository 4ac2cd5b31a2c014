/* Which threads we watch, and what they are called. */
#pragma once

#include "bpf/memos.bpf.h"
#include "bpf/states.bpf.h"

__s64 n_followed;

/* The tracer, as the census finds it. */
struct {
	__u64 namespace;
	__u32 level, tgid;
} tracer;

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

static __noinline __u32 id_in_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *ours = pid_at_level(pid, tracer.level);

	if (BPF_CORE_READ(pid, level) < tracer.level ||
	    (__u64)BPF_CORE_READ(ours, ns) != tracer.namespace)
		return task->pid | K_FOREIGN_ID;
	return BPF_CORE_READ(ours, nr);
}

/* A task's id in the tracer's PID namespace. */
static __always_inline __u32 id_of(struct task_struct *task)
{
	return tracer.level ? id_in_namespace(task) : task->pid;
}

static __noinline void describe(struct thread_record *record, struct task_struct *task)
{
	record->pid = id_of(task->group_leader);
	record->parent_pid = id_of(task->real_parent->group_leader);
	record->creator = 0;
	BPF_CORE_READ_INTO(&record->name, task, comm);
	BPF_CORE_READ_INTO(&record->process_name, task, group_leader, comm);
}

/* The caller may amend the record, and submits it. If there is no room, the census tries again. */
static __always_inline struct thread_record *introduce(struct thread_state *thread,
						       struct task_struct *task, __u64 now)
{
	struct thread_record *record = reserve(thread, RECORD_THREAD, sizeof(*record), now);

	thread->announced = 0;
	if (!record)
		return NULL;
	thread->announced = 1;
	describe(record, task);
	record->standing = thread->standing;
	return record;
}

/* An entry that other CPUs ignore until publish_thread(). */
static __always_inline struct thread_state *add_thread(struct task_struct *task, __u8 standing,
						       __u64 now)
{
	__u32 slot = take_slot(address_of(task));
	struct thread_state *thread = state_in(slot);

	if (!thread) {
		__sync_fetch_and_add(&counters.threads_refused, 1);
		return NULL;
	}
	*filter_slot(task) = 1;
	thread->task = (__u64)task;
	thread->slot = slot;
	thread->pid = id_of(task->group_leader);
	thread->standing = standing;
	thread->ran_at = thread->busy_since = now;
	thread->code_pages = task->mm->exec_vm;
	thread->syscall = -1;
	thread->fd = -1;
	return thread;
}

static __noinline void publish_thread(struct thread_state *thread, struct task_struct *task,
				      __u32 creator, __u64 now)
{
	__u32 tid = id_of(task);
	struct thread_record *record = introduce(thread, task, now);

	if (record) {
		record->head.tid = tid;
		record->creator = creator;
		bpf_ringbuf_submit(record,
				   tid == thread->pid || !creator ? urgently() : BPF_RB_NO_WAKEUP);
	}
	thread->tid = tid;
}

/* The id of a task that is not watched, once user space has its name; or 0. */
static __noinline __u32 name_outsider(struct task_struct *task, __u64 now)
{
	__u32 tid = id_of(task);
	__u64 key = hash_mix(hash_mix(tid, peek(task->comm, 8)), peek(task->comm + 8, 8));
	__u32 second = now / SECOND, since;

	if (memo_get(key, &since) && (__s32)(second - since) < (__s32)(K_NAME_LIFETIME / SECOND))
		return tid;

	struct thread_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return 0;
	record->head = (struct record){ .time = now, .tid = tid, .type = RECORD_THREAD };
	record->standing = K_NAMED;
	describe(record, task);
	submit(record);
	memo_put(key, second);
	return tid;
}

/* The same for the current task, which has woken a target; its waits are watched from now on. */
static __always_inline __u32 follow_outsider(struct task_struct *current, __u64 now)
{
	if (n_followed >= K_MAX_FOLLOWED || current->tgid == tracer.tgid ||
	    (current->flags & (PF_KTHREAD | PF_EXITING)) || (id_of(current) & K_FOREIGN_ID))
		return name_outsider(current, now);

	struct thread_state *thread = add_thread(current, K_FOLLOWED, now);

	if (!thread)
		return name_outsider(current, now);
	__sync_fetch_and_add(&n_followed, 1);
	publish_thread(thread, current, 0, now);
	return thread->tid;
}

static __always_inline void remove_thread(struct thread_state *thread)
{
	if (thread->standing == K_FOLLOWED)
		__sync_fetch_and_add(&n_followed, -1);
	free_slot(thread);
}

/* How user space learns of a dlopen, with no hook on mmap. */
static __always_inline void check_mappings(struct thread_state *thread, struct task_struct *task,
					   __u64 now)
{
	__u32 pages = task->mm->exec_vm;

	if (pages && pages != thread->code_pages && emit_head(thread, RECORD_REMAPPED, now))
		thread->code_pages = pages;
}

/* Unlike sched_process_fork, this also sees the workers that io_uring creates. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child)
{
	struct thread_state *stale = state_in(slot_of(address_of(child)));

	if (stale)
		remove_thread(stale);

	struct thread_state *parent = find_traced(bpf_get_current_task_btf());

	if (!parent)
		return 0;

	__u64 now = bpf_ktime_get_ns();
	struct thread_state *thread = add_thread(child, K_TRACED, now);

	if (!thread)
		return 0;
	thread->state = K_NEW;
	thread->waiting_since = thread->woken = now;
	thread->wake = K_WAKE_TASK;
	thread->waker = parent->tid;
	thread->probes.was_forked = parent->probes.was_forked || thread->pid != parent->pid;
	publish_thread(thread, child, parent->tid, now);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct thread_state *thread = find_thread(task);

	if (!thread)
		return 0;

	/* Whichever thread calls exec takes over the leader's id. */
	__u32 former_tid = thread->tid;

	thread->tid = thread->pid;

	struct thread_record *record = introduce(thread, task, bpf_ktime_get_ns());

	if (record) {
		record->head.type = RECORD_EXEC;
		record->creator = former_tid;
		bpf_ringbuf_submit(record, urgently());
	}
	return 0;
}

SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *name)
{
	struct thread_state *thread = find_thread(task);

	if (!thread)
		return 0;

	struct thread_record *record = introduce(thread, task, bpf_ktime_get_ns());

	if (record) {
		bpf_probe_read_kernel_str(record->name, sizeof(record->name), name);
		submit(record);
	}
	return 0;
}

/* Which threads we watch, and what they are called. */
#pragma once

#include "bpf/cache.bpf.h"
#include "bpf/states.bpf.h"

__s64 n_followed;
__u32 n_scans; /* that have ended */

/* The tracer, as the scan finds it. */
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
		return PEEK(task, pid) | K_FOREIGN_ID;
	return BPF_CORE_READ(ours, nr);
}

/* A task's id in the tracer's PID namespace. */
static __always_inline __u32 id_of(struct task_struct *task)
{
	return tracer.level ? id_in_namespace(task) : PEEK(task, pid);
}

static __noinline void describe(struct thread_record *record, struct task_struct *task)
{
	record->pid = id_of(PEEK(task, group_leader));
	record->parent_pid = id_of(PEEK(PEEK(task, real_parent), group_leader));
	record->creator = 0;
	BPF_CORE_READ_INTO(&record->name, task, comm);
	BPF_CORE_READ_INTO(&record->process_name, task, group_leader, comm);
}

/* The caller may amend the record, and submits it. If there is no room, the scan tries again. */
static __always_inline struct thread_record *introduce(struct thread_state *thread,
						       struct task_struct *task, __u64 now)
{
	struct thread_record *record = reserve(thread, RECORD_THREAD, sizeof(*record), now);

	thread->announced = 0;
	if (!record)
		return NULL;
	thread->announced = 1;
	describe(record, task);
	record->tracking = thread->tracking;
	record->slot = thread->slot;
	return record;
}

/* An entry that other CPUs ignore until publish_thread(). */
static __always_inline struct thread_state *add_thread(struct task_struct *task, __u8 tracking,
						       __u64 now)
{
	__u32 slot = take_slot(address_of(task));
	struct thread_state *thread = state_in(slot);

	if (!thread)
		return NULL;
	if (tracking == K_FOLLOWED)
		__sync_fetch_and_add(&n_followed, 1);
	thread->filter_index = (__u32)task->tgid % FILTER_SIZE;
	__sync_fetch_and_add(&watched_threads[thread->filter_index % FILTER_SIZE], 1);
	thread->last_scan = n_scans;
	thread->task = (__u64)task;
	thread->slot = slot;
	if (is_light)
		thread->registers = address_of(user_registers(task));
	thread->pid = id_of(task->group_leader);
	thread->tracking = tracking;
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
__noinline __u32 name_outsider(__u64 address, __u64 now)
{
	struct task_struct *task = (void *)address;
	__u32 tid = id_of(task);
	__u64 key = hash_mix(hash_mix(tid, peek(task->comm, 8)), peek(task->comm + 8, 8));
	__u32 second = now / SECOND, since;

	if (cache_get(key, &since) && (__s32)(second - since) < (__s32)(K_NAME_LIFETIME / SECOND))
		return tid;

	struct thread_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return 0;
	record->head = (struct record){ .time = now, .tid = tid, .type = RECORD_THREAD };
	record->tracking = K_NAMED;
	describe(record, task);
	submit(record);
	cache_put(key, second);
	return tid;
}

static __always_inline bool may_follow(struct task_struct *task, __s64 limit)
{
	if (task->tgid == tracer.tgid || (task->flags & (PF_KTHREAD | PF_EXITING)) ||
	    (id_of(task) & K_FOREIGN_ID))
		return false;
	if (n_followed >= limit)
		counters.follows_refused++;
	return n_followed < limit;
}

/* The same for the current task, which has woken a target; its waits are watched from now on. */
static __always_inline __u32 follow_outsider(struct task_struct *current, __u64 now)
{
	/* It may be a target's own thread, which the first scan is just about to reach. */
	__u8 tracking = find_traced(current->group_leader) ? K_TRACED : K_FOLLOWED;
	struct thread_state *thread =
		may_follow(current, K_MAX_FOLLOWED) ? add_thread(current, tracking, now) : NULL;

	if (!thread)
		return name_outsider(address_of(current), now);
	publish_thread(thread, current, 0, now);
	return thread->tid;
}

/* A task that is only an address can't be added. The scan does that, when it next meets it. */
static __always_inline __u64 follow_key(__u64 task)
{
	return hash_mix(task, PEEK((struct task_struct *)task, pid));
}

static __always_inline void ask_to_follow(__u64 task)
{
	cache_put(follow_key(task), n_scans);
}

static __always_inline bool is_asked_for(struct task_struct *task)
{
	__u32 scan;

	return cache_get(follow_key(address_of(task)), &scan) && n_scans - scan <= 1;
}

/* No exit is ever lost: if the ring is full, the slot stays taken and the next scan tries again. */
static __always_inline void send_exit(struct thread_state *thread, __u64 now)
{
	struct exit_record record = { .slot = thread->slot };
	__u32 slot = thread->slot;

	fill_head(&record.head, thread, RECORD_THREAD_EXIT, now);
	if (bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP)) {
		thread->has_exited = 1;
		return;
	}
	thread->tid = thread->has_exited = 0;
	bpf_map_push_elem(&free_slots, &slot, 0);
}

__noinline int remove_thread(__u32 slot, __u64 now)
{
	struct thread_state *thread = state_in(slot);

	if (!thread)
		return 0;

	__u64 task = __sync_lock_test_and_set(&thread->task, 0);

	if (!task)
		return 0;
	bpf_map_delete_elem(&slots, &task);
	thread->waiting_since = 0;
	__sync_fetch_and_add(&watched_threads[thread->filter_index % FILTER_SIZE], -1);
	if (thread->tracking == K_FOLLOWED)
		__sync_fetch_and_add(&n_followed, -1);
	send_exit(thread, now);
	return 0;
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
		remove_thread(stale->slot, bpf_ktime_get_ns());

	struct thread_state *parent = find_traced(bpf_get_current_task_btf());

	if (!parent)
		return 0;

	__u64 now = bpf_ktime_get_ns();
	struct thread_state *thread = add_thread(child, K_TRACED, now);

	if (!thread)
		return 0;
	if (!is_light) {
		thread->state = K_NEW;
		thread->waiting_since = thread->woken = now;
		thread->wake = K_WAKE_TASK;
		thread->waker = parent->tid;
	}
	thread->probes.was_forked = parent->probes.was_forked || thread->pid != parent->pid;
	publish_thread(thread, child, parent->tid, now);
	return 0;
}

/* If there is no room, the scan tries again. */
static __noinline void send_exec(struct thread_state *thread, struct task_struct *task)
{
	struct thread_record *record = introduce(thread, task, bpf_ktime_get_ns());

	if (!record)
		return;
	record->head.type = RECORD_EXEC;
	record->creator = thread->exec_from;
	thread->exec_from = 0;
	bpf_ringbuf_submit(record, urgently());
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct thread_state *thread = find_thread(task);

	if (!thread)
		return 0;
	/* Whichever thread calls exec takes over the leader's id. */
	thread->exec_from = thread->exec_from ?: thread->tid;
	thread->tid = thread->pid;
	send_exec(thread, task);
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

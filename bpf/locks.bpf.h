/*
 * Who holds the lock that a thread waits for. The kernel knows that of file locks and joins. For a
 * futex, only the lock's own bytes say so: they count if both the system call and the bytes are
 * exactly those of one of glibc's locks, and if they name a live thread.
 *
 * Only the waiter can read those bytes from BPF, so they are read as it goes to sleep. The answer
 * holds until someone is woken from that futex, which any unlock would do. After that, and for a
 * wait that began before the attach, user space is asked for a copy.
 */
#pragma once

#include "bpf/objects.bpf.h"
#include "bpf/threads.bpf.h"

#define MAX_LOCK_STEPS 1024
#define MAX_HOLDER_FDS 1024
/* How long an answer holds where we don't see every waiter, and so not every unlock. */
#define OPEN_WAIT_ANSWER_AGE (3 * SECOND)
#define ENDED_WAIT_ANSWER_AGE MILLISECOND

/* What user space has read, by the waiter's slot. Each is taken out by the next scan. */
DEFINE_MAP(lock_copies, BPF_MAP_TYPE_LRU_HASH, __u32, struct lock_copy, 2 * K_LOCK_COPIES_PER_SCAN);
__u32 lock_copies_asked; /* in this scan */

/* By a hash of the address: when a thread was last woken from a futex. */
__u64 futex_woken_at[4096];

/* The two futexes of a rwlock share one. */
static __always_inline __u64 *futex_wake_time(__u64 futex)
{
	return &futex_woken_at[(futex >> 3) * 0x9e3779b97f4a7c15ULL >> 52];
}

static __always_inline void note_futex_wake(struct task_struct *current, __u64 now)
{
	struct pt_regs *registers = user_registers(current);

	if (registers->orig_ax == SYSCALL_futex)
		*futex_wake_time(registers->di) = now;
}

/* glibc's pthread_mutex_t and pthread_rwlock_t on x86-64; the rwlock's since 2.25. */
struct glibc_mutex {
	__u32 word, count, owner, users, kind;
	__u16 spins, elision;
	__u64 robust_list[2];
};

struct glibc_rwlock {
	__u32 readers, writers, phase_futex, writers_futex, padding[2], writer, shared;
	__u64 unused[2];
	__u32 preference;
};

union lock_bytes {
	struct glibc_mutex mutex;
	struct glibc_rwlock rwlock;
	__u64 all[K_LOCK_BYTES / sizeof(__u64)];
};

#define MUTEX_CONTENDED 2
#define MUTEX_TYPE 0x3
#define MUTEX_RECURSIVE 1
#define MUTEX_ADAPTIVE 3
#define MUTEX_ROBUST 0x10
#define MUTEX_PLAIN_KINDS 0x383 /* its type, whether it is shared, and elision */
#define RWLOCK_WRITTEN 3 /* in `readers`; in either futex, that someone waits for the writer */

/*
 * "mov 8(%rsp), %r9; syscall" in libc's syscall(). Other libraries' futexes wait there, and their
 * bytes may happen to look like a lock of glibc's. Its own never do.
 */
#define SYSCALL_FUNCTION_CODE 0x050f08244c8b4c

/* The kind of lock whose waiters make this very call; or K_LOCK_NONE. */
static __always_inline __u8 futex_lock_kind(const struct pt_regs *registers)
{
	__u32 command = registers->si & FUTEX_COMMAND, expected = registers->dx;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return K_LOCK_PI_FUTEX;
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return K_LOCK_NONE;
	if (expected == RWLOCK_WRITTEN)
		return command == FUTEX_WAIT_BITSET ? K_LOCK_RWLOCK : K_LOCK_NONE;
	/* A condition variable waits with a bit set, as a mutex does only with a timeout. */
	if (registers->di % 8 || (command == FUTEX_WAIT_BITSET && !registers->r10))
		return K_LOCK_NONE;
	return expected == MUTEX_CONTENDED || (expected & FUTEX_WAITERS) ? K_LOCK_MUTEX
									 : K_LOCK_NONE;
}

static __always_inline __u64 lock_address(const struct thread_state *thread)
{
	return thread->lock.kind == K_LOCK_RWLOCK
		       ? (thread->futex & ~7ULL) -
				 __builtin_offsetof(struct glibc_rwlock, phase_futex)
		       : thread->futex;
}

static __always_inline __u32 lock_size(const struct thread_state *thread)
{
	return thread->lock.kind == K_LOCK_RWLOCK  ? sizeof(struct glibc_rwlock)
	       : thread->lock.kind == K_LOCK_MUTEX ? sizeof(struct glibc_mutex)
						   : sizeof(__u32);
}

static __always_inline bool is_held_mutex(const struct glibc_mutex *mutex)
{
	if (!mutex->users || mutex->users > K_MAX_THREADS)
		return false;
	if (mutex->kind & MUTEX_ROBUST)
		return mutex->word == (mutex->owner | FUTEX_WAITERS) && mutex->robust_list[0];
	/* Only one type counts its locks, and only one its spins. */
	if (!!mutex->count != ((mutex->kind & MUTEX_TYPE) == MUTEX_RECURSIVE) ||
	    (mutex->spins && (mutex->kind & MUTEX_TYPE) != MUTEX_ADAPTIVE))
		return false;
	return mutex->word == MUTEX_CONTENDED && !(mutex->kind & ~MUTEX_PLAIN_KINDS) &&
	       !(mutex->robust_list[0] | mutex->robust_list[1]);
}

static __always_inline bool is_written_rwlock(const struct glibc_rwlock *rwlock)
{
	return (rwlock->readers & RWLOCK_WRITTEN) == RWLOCK_WRITTEN &&
	       (rwlock->phase_futex | 2) == RWLOCK_WRITTEN &&
	       (rwlock->writers_futex | 2) == RWLOCK_WRITTEN && rwlock->shared <= 1 &&
	       rwlock->preference <= 2 &&
	       !(rwlock->padding[0] | rwlock->padding[1] | rwlock->unused[1]);
}

/* The holder's id in the waiter's PID namespace; or 0. */
__noinline __u32 lock_owner_in(const union lock_bytes *bytes, __u32 kind, __u64 code)
{
	if (!bytes)
		return 0;
	if (kind == K_LOCK_PI_FUTEX)
		return bytes->mutex.word & FUTEX_TID;
	if (code >> 8 == SYSCALL_FUNCTION_CODE)
		return 0;
	if (kind == K_LOCK_MUTEX)
		return is_held_mutex(&bytes->mutex) ? bytes->mutex.owner : 0;
	return is_written_rwlock(&bytes->rwlock) ? bytes->rwlock.writer : 0;
}

/* The thread is the current task, and its wait may be for a lock. */
__noinline int read_lock_owner(__u32 slot, __u64 now)
{
	struct thread_state *thread = state_in(slot);
	union lock_bytes bytes = {};
	__u64 code;

	if (!thread || user_reads_can_deadlock ||
	    bpf_probe_read_user(&code, sizeof(code), (void *)thread->lock.code_address) ||
	    bpf_probe_read_user(&bytes, lock_size(thread), (void *)lock_address(thread)))
		return 0;
	thread->lock.owner = lock_owner_in(&bytes, thread->lock.kind, code);
	thread->lock.read_at = now;
	return 0;
}

static __always_inline void note_futex_wait(struct thread_state *thread,
					    const struct pt_regs *registers, __u64 now)
{
	thread->lock.kind = futex_lock_kind(registers);
	if (thread->lock.kind == K_LOCK_PI_FUTEX)
		thread->lock.evident_kind = K_LOCK_PI_FUTEX;
	else if ((registers->si & FUTEX_COMMAND) == FUTEX_WAIT &&
		 (__u32)registers->dx == MUTEX_CONTENDED)
		thread->lock.evident_kind = K_LOCK_MUTEX;
	thread->lock.is_private = !!(registers->si & FUTEX_PRIVATE);
	thread->lock.code_address = registers->ip - sizeof(__u64);
	thread->lock.expected = registers->dx;
	thread->lock.read_at = thread->lock.owner = 0;
	if (thread->lock.kind && !(thread->flags & K_START_UNSEEN))
		read_lock_owner(thread->slot, now);
}

static __always_inline bool sees_every_unlock(const struct thread_state *thread)
{
	return thread->lock.is_private && thread->tracking == K_TRACED;
}

static __always_inline bool is_owner_current(const struct thread_state *thread, __u64 oldest)
{
	return thread->lock.read_at > *futex_wake_time(thread->futex) &&
	       (sees_every_unlock(thread) || thread->lock.read_at >= oldest);
}

/* For a scan: takes the copy that the last one asked for, and asks for another if need be. */
__noinline int refresh_lock_owner(__u32 slot, __u64 start)
{
	struct lock_copy *copy = bpf_map_lookup_elem(&lock_copies, &slot);
	struct thread_state *thread = state_in(slot);

	if (!thread)
		return 0;
	if (copy) {
		if (copy->wait_start == start) {
			thread->lock.owner =
				lock_owner_in((void *)copy->bytes, thread->lock.kind, copy->code);
			thread->lock.read_at = copy->read_at;
		}
		bpf_map_delete_elem(&lock_copies, &slot);
	}
	/* The kernel may fail to report a wake-up, so look again even then, ever more rarely. */
	if (is_owner_current(thread, -1) && (thread->scans & (thread->scans + 1)))
		return 0;
	if (lock_copies_asked++ >= K_LOCK_COPIES_PER_SCAN) {
		counters.locks_put_off++;
		return 0;
	}

	struct lock_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return 0;
	fill_head(&record->head, thread, RECORD_LOCK, bpf_ktime_get_ns());
	record->wait_start = start;
	record->address = lock_address(thread);
	record->code_address = thread->lock.code_address;
	record->size = lock_size(thread);
	record->slot = slot;
	submit(record);
	return 0;
}

/* The address of the live task with this id in a PID namespace; or 0. The ids are in a radix tree.
 */
__noinline __u64 task_by_id(__u64 namespace, __u32 id)
{
	__u64 entry = (__u64)PEEK((struct pid_namespace *)namespace, idr.idr_rt.xa_head);

	for (int depth = 0; depth < 5 && (entry & 3) == XA_INTERNAL; depth++) {
		struct xa_node *node = (void *)(entry - XA_INTERNAL);
		__u32 index =
			id >> (PEEK(node, shift) & 31) & (bpf_core_field_size(node->slots) / 8 - 1);

		entry = peek((void *)node + bpf_core_field_offset(node->slots) + 8 * index, 8);
	}

	struct pid *pid = (void *)entry;
	struct upid *there = pid_at_level(pid, PEEK((struct pid_namespace *)namespace, level));
	__u64 link = peek((void *)pid + bpf_core_field_offset(pid->tasks), sizeof(link));
	struct task_struct *task =
		(void *)link - bpf_core_field_offset(struct task_struct, pid_links);

	if (!id || !link || PEEK(there, nr) != id || PEEK(task, exit_state) ||
	    (PEEK(task, flags) & PF_KTHREAD))
		return 0;
	return (__u64)task;
}

static __always_inline __u64 namespace_at(struct task_struct *task, bool is_innermost)
{
	struct pid *pid = PEEK(task, thread_pid);

	return (__u64)PEEK(pid_at_level(pid, is_innermost ? PEEK(pid, level) : 0), ns);
}

static __always_inline bool shares_memory(struct task_struct *task, struct task_struct *other)
{
	return other && PEEK(task, mm) == PEEK(other, mm);
}

static __always_inline struct inode *program_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, mm, exe_file, f_inode);
}

/* pthread_join waits on the word that holds the thread's id, and that the kernel clears. */
static __always_inline __u64 joined_task(const struct thread_state *thread)
{
	struct task_struct *waiter = (void *)thread->task;

	if (thread->lock.is_private || !thread->lock.expected)
		return 0;

	struct task_struct *task =
		(void *)task_by_id(namespace_at(waiter, true), thread->lock.expected);

	return task != waiter && shares_memory(waiter, task) &&
			       (__u64)PEEK(task, clear_child_tid) == thread->futex
		       ? (__u64)task
		       : 0;
}

static __always_inline __u64 futex_holder(const struct thread_state *thread, __u64 oldest)
{
	struct task_struct *waiter = (void *)thread->task;

	if (!thread->lock.owner || !is_owner_current(thread, oldest))
		return 0;

	struct task_struct *task =
		(void *)task_by_id(namespace_at(waiter, true), thread->lock.owner);

	/* The kernel refuses a self-deadlock on a PI futex, so it has just been handed over. */
	if (task == waiter && thread->lock.kind == K_LOCK_PI_FUTEX)
		return 0;
	if (thread->lock.is_private)
		return shares_memory(waiter, task) ? (__u64)task : 0;
	/* A shared lock may hold an id of another PID namespace, which in ours is a bystander's. */
	return task && task != waiter && program_of(task) == program_of(waiter) ? (__u64)task : 0;
}

/* A file's granted locks are in a list, and each is the root of a tree of those that wait for it.
 */
struct lock_walk {
	__u64 waiter, list, granted;
	/*
	 * A lock, with CLIMBING added once all below it have been seen. That can't be a flag of its
	 * own: Linux 6.1 verifies only the first step, and would drop the others' branches as dead.
	 */
	__u64 at;
	bool is_found;
};

#define CLIMBING 1ULL

static __always_inline __u64 word_at(__u64 address)
{
	return peek((void *)address, sizeof(__u64));
}

static __always_inline __u64 task_asleep_on(__u64 lock)
{
	__u64 entry = word_at(lock + FILE_LOCK_OFFSET(wait) +
			      bpf_core_field_offset(struct wait_queue_head, head));

	return (__u64)PEEK(
		(struct wait_queue_entry *)(entry -
					    bpf_core_field_offset(struct wait_queue_entry, entry)),
		private);
}

static long step_through_locks(__u32 step __attribute__((unused)), struct lock_walk *walk)
{
	__u64 at = walk->at & ~CLIMBING, parent = at,
	      link = at + FILE_LOCK_OFFSET(blocked_requests);

	if (walk->at == (walk->granted | CLIMBING)) {
		link = word_at(at + FILE_LOCK_OFFSET(list));
		walk->at = walk->granted = link - FILE_LOCK_OFFSET(list);
		return link == walk->list;
	}
	if (walk->at & CLIMBING) {
		parent = word_at(at + FILE_LOCK_OFFSET(blocker));
		link = at + FILE_LOCK_OFFSET(blocked_member);
	}
	link = word_at(link);
	if (link == parent + FILE_LOCK_OFFSET(blocked_requests)) {
		walk->at = parent | CLIMBING;
		return 0;
	}
	walk->at = link - FILE_LOCK_OFFSET(blocked_member);
	walk->is_found = task_asleep_on(walk->at) == walk->waiter;
	return walk->is_found || !link || !parent;
}

struct fd_search {
	struct file **files;
	__u64 file;
	bool is_found;
};

static long compare_fd(__u32 fd, struct fd_search *search)
{
	search->is_found = peek(search->files + fd, sizeof(__u64)) == search->file;
	return search->is_found;
}

/* A lock can outlive the process that took it, whose id may then be a bystander's. */
__noinline int still_holds_file_lock(__u64 task, __u64 lock)
{
	struct files_struct *files = PEEK((struct task_struct *)task, files);
	struct fdtable *table = PEEK(files, fdt);
	struct fd_search search = { PEEK(table, fd), word_at(lock + FILE_LOCK_OFFSET(file)) };
	__u32 n_fds = PEEK(table, max_fds);

	if (word_at(lock + FILE_LOCK_OFFSET(owner)) == (__u64)files)
		return true;
	bpf_loop(n_fds < MAX_HOLDER_FDS ? n_fds : MAX_HOLDER_FDS, compare_fd, &search, 0);
	return search.is_found;
}

__noinline __u64 file_lock_holder(__u64 address, __u64 file, __u32 syscall)
{
	struct file_lock_context *locks = PEEK(PEEK((struct file *)file, f_inode), i_flctx);
	struct task_struct *waiter = (void *)address;
	struct lock_walk walk = { .waiter = address };

	if (!locks)
		return 0;
	walk.list =
		(__u64)locks + (syscall == SYSCALL_flock ? bpf_core_field_offset(locks->flc_flock)
							 : bpf_core_field_offset(locks->flc_posix));
	walk.at = walk.granted = word_at(walk.list) - FILE_LOCK_OFFSET(list);
	if (word_at(walk.list) != walk.list)
		bpf_loop(MAX_LOCK_STEPS, step_through_locks, &walk, 0);
	if (!walk.is_found)
		return 0;

	__u32 pid = peek((void *)walk.granted + FILE_LOCK_OFFSET(pid), sizeof(pid));
	__u64 holder = task_by_id(namespace_at(waiter, false), pid);

	/* Within one process, nothing says which of its threads took it. */
	if (pid == PEEK(waiter, tgid) && BPF_CORE_READ(waiter, signal, nr_threads) > 1)
		return 0;
	return holder && still_holds_file_lock(holder, walk.granted) ? holder : 0;
}

/* The holder's id, once user space has its name; or 0. Sets `lock.held_kind`. */
__noinline __u32 find_lock_holder(__u32 slot, __u64 file, __u64 oldest, __u64 now)
{
	struct thread_state *thread = state_in(slot);
	__u64 holder;

	if (!thread)
		return 0;
	if (thread->syscall != SYSCALL_futex) {
		thread->lock.held_kind = K_LOCK_FILE;
		holder = file_lock_holder(thread->task, file, thread->syscall);
	} else {
		holder = joined_task(thread);
		thread->lock.held_kind = holder ? K_LOCK_JOIN : thread->lock.kind;
		holder = holder ?: futex_holder(thread, oldest);
	}
	if (!holder)
		return 0;

	struct thread_state *watched = state_in(slot_of(holder));

	if (watched && watched->tid)
		return watched->tid;
	ask_to_follow(holder);
	return name_outsider(holder, now);
}

/* The thread is still in its wait. `max_age` is that of the two constants which suits the record.
 */
static __always_inline void add_lock_holder(struct wait_record *record, struct thread_state *thread,
					    struct task_struct *task, __u64 max_age)
{
	__u64 now = record->head.time;

	if (thread->state != K_BLOCKED || !(traits_of(thread->syscall) & TAKES_LOCK))
		return;
	record->lock_holder = find_lock_holder(
		thread->slot, thread->fd >= 0 ? file_at(task, thread->fd) : 0, now - max_age, now);
	if (record->lock_holder)
		record->lock = thread->lock.held_kind;
}

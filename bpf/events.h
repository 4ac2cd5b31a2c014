/*
 * What the BPF programs tell user space through the ring. With probes.h, this is the whole contract
 * between them. Both sides are built together, so any of it may change.
 */
#pragma once

#include "bpf/probes.h"

#include "event/reason.h"

#define K_MAX_THREADS 32768
#define K_MAX_FOLLOWED 256
#define K_MAX_HOLDERS 64 /* followed beyond that, if they hold a lock */
#define K_MAX_SOCKETS 16384
#define K_FDS_PER_SCAN 32768
#define K_MAX_UNREAD_REPORTS 1024 /* in a scan */
#define K_UNREAD_AFTER 100000000
#define K_LOCK_COPIES_PER_SCAN 512
#define K_LOCK_BYTES 56
#define K_OBJECT_IDS 65535
#define K_NAME_LIFETIME 30000000000ULL /* a named thread is announced again after this long */
#define K_FOREIGN_ID (1U << 30)        /* marks the id of a task outside our PID namespace */
#define K_COMM_SIZE 16
#define K_DEVICE_SIZE 32
#define K_PATH_SIZE 512
#define K_TEXT_SIZE 512
#define K_VALUES 8
#define K_DISK_USERS 4
#define K_KERNEL_FRAMES 32
#define K_PAGE_SIZE 4096
#define K_STACK_PAGES 8

/* These mirror event/event.h, which BPF can't include. drain/decode.c asserts that they do. */
enum {
	K_NAMED,
	K_FOLLOWED,
	K_TRACED,
};

enum {
	K_RUNNABLE,
	K_BLOCKED,
	K_STOPPED,
	K_NEW,
	K_UNSEEN,
};

enum {
	K_WAKE_NONE,
	K_WAKE_TASK,
	K_WAKE_KERNEL_THREAD,
	K_WAKE_TIMER,
	K_WAKE_BLOCK,
	K_WAKE_NETWORK,
	K_WAKE_INTERRUPT,
};

enum {
	K_IOWAIT = 1 << 0,
	K_THROTTLED = 1 << 1,
	K_FAULT = 1 << 2,
	K_START_UNSEEN = 1 << 3,
	K_END_UNSEEN = 1 << 4,
	K_SIGNALLED = 1 << 5,
	K_AFTER_IO = 1 << 6,
};

enum {
	K_LOCK_NONE,
	K_LOCK_MUTEX,
	K_LOCK_RWLOCK,
	K_LOCK_PI_FUTEX,
	K_LOCK_FILE,
	K_LOCK_JOIN,
};

enum {
	K_POSITIONED = 1 << 0,
	K_EARLY = 1 << 1,
	K_DRAINED = 1 << 2,
	K_SERVER = 1 << 3,
	K_UNACCEPTED = 1 << 4,
	K_FULL = 1 << 5,
	K_DEDUCED = 1 << 6,
};

enum record_type {
	RECORD_THREAD,
	RECORD_EXEC, /* a thread_record, whose `creator` is the thread's id before */
	RECORD_THREAD_EXIT,
	RECORD_REMAPPED, /* the head alone: its process has mapped or unmapped code */
	RECORD_DROPS,    /* nothing but the count in the head */
	RECORD_OBJECT,
	RECORD_WAIT,
	RECORD_OPEN_WAIT,
	RECORD_STACK,
	RECORD_SEND,
	RECORD_RECEIVE,
	RECORD_UNREAD,
	RECORD_LOCK,
	RECORD_DISK,
	RECORD_CONNECTION,
	RECORD_ENTER,
	RECORD_EXIT,
	RECORD_VALUES, /* a call_record with values for the thread's next entry or exit */
	RECORD_TEXT,   /* the same for one string */
};

struct record {
	__u64 time;
	__u32 tid;
	__u16 drops; /* how many of this thread's records found the ring full, so far */
	__u8 type;
};

struct thread_record {
	struct record head;
	__u32 pid, parent_pid, creator;
	__u16 slot; /* of a watched thread, which keeps it until its exit has been sent */
	__u8 tracking;
	char name[K_COMM_SIZE], process_name[K_COMM_SIZE];
};

/* It comes late if the ring was full, by when its id may be another thread's. */
struct exit_record {
	struct record head;
	__u16 slot;
};

struct object_record {
	struct record head;
	__u64 inode;
	__u32 id;
	__u32 path_size;
	__u32 device_number; /* of a disk, of a block device's file, or under another file */
	__u16 mode;          /* the inode's; 0 for a disk, and for some anonymous inodes */
	__u16 family, protocol, port;
	__u8 is_whole; /* the path reached the root */
	__u8 address[16];
	char device[K_DEVICE_SIZE];
	/* Components, each with its NUL, the last first. The slack is for the verifier. */
	char path[K_PATH_SIZE + 256];
};

struct wait_record {
	struct record head;
	__u64 start, woken, futex, stack_pointer;
	__u32 waker, cpu_holder, lock_holder;
	__u16 object;
	__s16 syscall;
	__u8 state, wake, flags, lock;
	__u8 reason, cpu_share;
	__u16 cgroup;
};

/* Whose I/O a disk has completed. */
struct io_owner {
	__u64 cgroup; /* the address of its state for the I/O controller; in a record, an object */
	__u32 pid;    /* or 0 */
	__u8 by_journal;
	char name[K_COMM_SIZE];
};

/* As struct disk_event. */
struct disk_record {
	struct record head;
	__u64 start, busy, latency, solo_latency, bytes, bytes_waiting;
	__u32 requests;
	char name[K_DEVICE_SIZE];
	struct {
		struct io_owner owner;
		__u64 bytes, requests;
	} users[K_DISK_USERS];
};

struct connection_record {
	struct record head;
	__u64 outgoing, start, end;
	__u16 object;
	__u8 reason;
};

/* Asks for a copy of the lock that a thread waits for. */
struct lock_record {
	struct record head;
	__u64 wait_start, address, code_address;
	__u32 size, slot;
};

/* The answer, which goes into the map `lock_copies` under that slot. */
struct lock_copy {
	__u64 wait_start, read_at;
	__u64 code; /* the instructions that end with the system call */
	__u64 bytes[K_LOCK_BYTES / sizeof(__u64)];
};

enum stack_kind {
	STACK_WAIT,
	STACK_WAKER, /* sent at the wake-up, so ahead of its wait */
	STACK_CPU,
	STACK_AHEAD, /* a user stack, copied at switch-out in case the wait turns out long */
	STACK_OPEN,  /* of a thread that still waits, so that user space can copy it at leisure */
};

struct stack_record {
	struct record head;
	__u64 at;
	__u64 ip, sp, bp;
	__u32 pid;
	__u32 slot; /* its index in the array of threads */
	__u8 kind, n_kernel_frames, n_pages;
	__u64 kernel_frames[K_KERNEL_FRAMES];
	__u8 pages[][K_PAGE_SIZE]; /* from the one that holds `sp` */
};

struct message_record {
	struct record head;
	__u64 outgoing, incoming, arrived;
	__u32 position, length;
	__u16 object;
	__u8 flags;
};

struct call_value {
	__u64 number;
	__u64 field;
};

/* Only the values in use are sent. */
struct call_record {
	struct record head;
	__u64 frame;
	__u32 site;
	__u16 lines;
	__u8 n_values;
	union {
		struct call_value values[K_VALUES];
		struct {
			__u64 return_address;
			__u64 bias; /* of the site's file */
		} tail;
	};
};

struct text_record {
	struct record head;
	__u8 field;
	char text[K_TEXT_SIZE]; /* the record may end after its NUL */
};

/* What is known of the futex that a thread waits on. */
struct futex_wait {
	__u64 code_address;
	__u64 read_at;     /* when `owner` was read; or 0 */
	__u32 owner;       /* in the waiter's PID namespace; or 0 */
	__u32 expected;    /* the value that it waits on */
	__u8 kind;         /* the lock that it may be */
	__u8 evident_kind; /* the lock that it is, by the system call alone */
	__u8 is_private;
	__u8 held_kind; /* the lock that find_lock_holder() found it to be */
};

/* The value in the array of threads. */
struct thread_state {
	__u64 task;      /* the address of its task_struct */
	__u32 tid, pid;  /* `tid` is 0 while the entry is being filled */
	__u64 registers; /* the address of its saved user registers, in a light capture */
	__u32 drops, reported_drops;
	__u8 tracking, announced;
	__u8 state, flags, wake;
	__u8 long_waits; /* a bit for each recent wait that deserved a stack */
	__u8 skips_entry, sent_early;
	__u8 needs_no_stack; /* for this wait */
	__u8 is_signalled;   /* at its last wake-up */
	__u8 has_exited;     /* and that is yet to be sent */

	__u64 waiting_since; /* 0 while it runs */
	__u64 ran_at;        /* when it was last known to run */
	__u64 busy_since;    /* when it was last blocked */
	__u64 woken, futex, stack_pointer;
	__u64 run_queue, throttled_time; /* its cfs_rq and that one's clock, on becoming runnable */
	__u64 queued_before;             /* time_queued() as its last timed wait began */
	__u32 due;                       /* when that was to end, within the second */
	__u8 timer;                      /* enum timer_kind */
	__u64 stack_due;                 /* the start of a long wait that has just ended */
	__u64 outer_frame;               /* of its outermost probed call; or 0 */
	__u64 idle_stack_at;
	__u64 signs_paid_until; /* see is_needless() */
	__u64 timed_out_in;     /* the stack pointer of its last long wait, if a timer ended that */
	__u64 async_disk;       /* the one disk to which its process sends asynchronous I/O */
	__u64 reclaimed_at, refaulted_at; /* of a main thread: anywhere in its process */
	__u64 reclaimed_in;               /* the same: the cgroup, which it may since have left */
	__u64 fault_inode;                /* of its last fault in a mapped file */
	__u32 io_count;                   /* when it last blocked */
	__u8 reason;                      /* what showed as this wait began */
	__u64 reclaiming;                 /* the memory cgroup in which it is doing that; or 0 */
	struct futex_wait lock;
	__u32 exec_from; /* its id before an exec that is yet to be sent; or 0 */
	__u32 last_scan; /* the last that found it */
	__u32 next_fd;   /* at which the scan of its process's sockets goes on */
	__u16 filter_index;
	__u32 waker;
	__s32 fd;
	__s16 syscall;
	__u16 disk;
	__u16 slot;
	__u32 scans; /* how many have found it in this wait */
	__u32 code_pages;
	struct probe_state probes;

	/* Uprobe programs can be preempted, so their scratch space can't belong to a CPU. */
	struct call_record call;
	struct expression_state expression;
};

struct bpf_counters {
	__u64 events_lost, bad_reads, stacks_lost;
	/* How often each limit was met. */
	__u64 threads_refused, follows_refused;
	__u64 sockets_over_limit, fds_put_off, unread_unreported, locks_put_off;
	__u64 traced_threads; /* as counted by the scan under way */
	__u64 probe_cost;     /* what the hits have taken from the targets, estimated */
};

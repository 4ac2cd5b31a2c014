/*
 * The x86-64 system calls that can block: the one table, for the BPF programs and user space alike.
 * So it includes nothing.
 */
#pragma once

/* What a wait in the call suggests. */
enum syscall_class {
	CLASS_OTHER,
	CLASS_SLEEP,
	CLASS_SYNC,   /* makes a file durable, or changes its blocks */
	CLASS_REAP,   /* collects asynchronous disk I/O */
	CLASS_POLL,   /* waits for whatever comes next */
	CLASS_MEMORY, /* changes the address space */
	CLASS_CHILD,  /* waits for a child process */
	CLASS_LOCK,   /* waits for a lock on a file */
	CLASS_RING,   /* waits for io_uring, which does anything */
};

/* What the BPF programs can learn from its arguments. */
enum syscall_trait {
	TAKES_FD = 1 << 0,    /* as its first argument */
	TAKES_FUTEX = 1 << 1, /* the same */
	TAKES_LOCK = 1 << 2,  /* it may wait for a lock whose holder can be found */
	SENDS = 1 << 3,
	POLLS = 1 << 4, /* an array of struct pollfd */
	ASYNC_IO = 1 << 5,
	READS = 1 << 6,
	WALKS_PAGES = 1 << 7, /* it may compute for long, in a large process */
};

#define MAX_SYSCALLS 512

/* Expands ROW(number, name, class, traits) for each. */
#define SYSCALL_TABLE(ROW)                                     \
	ROW(0, read, CLASS_OTHER, TAKES_FD | READS)            \
	ROW(1, write, CLASS_OTHER, TAKES_FD | SENDS)           \
	ROW(2, open, CLASS_OTHER, 0)                           \
	ROW(3, close, CLASS_OTHER, 0)                          \
	ROW(4, stat, CLASS_OTHER, 0)                           \
	ROW(5, fstat, CLASS_OTHER, TAKES_FD)                   \
	ROW(6, lstat, CLASS_OTHER, 0)                          \
	ROW(7, poll, CLASS_POLL, POLLS)                        \
	ROW(8, lseek, CLASS_OTHER, TAKES_FD)                   \
	ROW(9, mmap, CLASS_MEMORY, 0)                          \
	ROW(10, mprotect, CLASS_MEMORY, 0)                     \
	ROW(11, munmap, CLASS_MEMORY, WALKS_PAGES)             \
	ROW(12, brk, CLASS_MEMORY, 0)                          \
	ROW(16, ioctl, CLASS_OTHER, TAKES_FD)                  \
	ROW(17, pread64, CLASS_OTHER, TAKES_FD | READS)        \
	ROW(18, pwrite64, CLASS_OTHER, TAKES_FD)               \
	ROW(19, readv, CLASS_OTHER, TAKES_FD | READS)          \
	ROW(20, writev, CLASS_OTHER, TAKES_FD | SENDS)         \
	ROW(21, access, CLASS_OTHER, 0)                        \
	ROW(23, select, CLASS_POLL, 0)                         \
	ROW(24, sched_yield, CLASS_OTHER, 0)                   \
	ROW(25, mremap, CLASS_MEMORY, 0)                       \
	ROW(26, msync, CLASS_SYNC, 0)                          \
	ROW(28, madvise, CLASS_MEMORY, WALKS_PAGES)            \
	ROW(34, pause, CLASS_POLL, 0)                          \
	ROW(35, nanosleep, CLASS_SLEEP, 0)                     \
	ROW(40, sendfile, CLASS_OTHER, TAKES_FD | SENDS)       \
	ROW(42, connect, CLASS_OTHER, TAKES_FD)                \
	ROW(43, accept, CLASS_POLL, TAKES_FD)                  \
	ROW(44, sendto, CLASS_OTHER, TAKES_FD | SENDS)         \
	ROW(45, recvfrom, CLASS_OTHER, TAKES_FD)               \
	ROW(46, sendmsg, CLASS_OTHER, TAKES_FD | SENDS)        \
	ROW(47, recvmsg, CLASS_OTHER, TAKES_FD)                \
	ROW(48, shutdown, CLASS_OTHER, 0)                      \
	ROW(56, clone, CLASS_OTHER, WALKS_PAGES)               \
	ROW(57, fork, CLASS_OTHER, WALKS_PAGES)                \
	ROW(58, vfork, CLASS_OTHER, 0)                         \
	ROW(59, execve, CLASS_OTHER, 0)                        \
	ROW(60, exit, CLASS_OTHER, 0)                          \
	ROW(61, wait4, CLASS_CHILD, 0)                         \
	ROW(62, kill, CLASS_OTHER, 0)                          \
	ROW(65, semop, CLASS_OTHER, 0)                         \
	ROW(69, msgsnd, CLASS_OTHER, 0)                        \
	ROW(70, msgrcv, CLASS_OTHER, 0)                        \
	ROW(72, fcntl, CLASS_LOCK, TAKES_FD | TAKES_LOCK)      \
	ROW(73, flock, CLASS_LOCK, TAKES_FD | TAKES_LOCK)      \
	ROW(74, fsync, CLASS_SYNC, TAKES_FD)                   \
	ROW(75, fdatasync, CLASS_SYNC, TAKES_FD)               \
	ROW(76, truncate, CLASS_OTHER, 0)                      \
	ROW(77, ftruncate, CLASS_SYNC, TAKES_FD)               \
	ROW(82, rename, CLASS_OTHER, 0)                        \
	ROW(83, mkdir, CLASS_OTHER, 0)                         \
	ROW(84, rmdir, CLASS_OTHER, 0)                         \
	ROW(86, link, CLASS_OTHER, 0)                          \
	ROW(87, unlink, CLASS_OTHER, 0)                        \
	ROW(128, rt_sigtimedwait, CLASS_POLL, 0)               \
	ROW(130, rt_sigsuspend, CLASS_POLL, 0)                 \
	ROW(149, mlock, CLASS_MEMORY, 0)                       \
	ROW(151, mlockall, CLASS_MEMORY, 0)                    \
	ROW(162, sync, CLASS_SYNC, 0)                          \
	ROW(187, readahead, CLASS_OTHER, TAKES_FD)             \
	ROW(202, futex, CLASS_OTHER, TAKES_FUTEX | TAKES_LOCK) \
	ROW(203, sched_setaffinity, CLASS_OTHER, 0)            \
	ROW(208, io_getevents, CLASS_REAP, ASYNC_IO)           \
	ROW(209, io_submit, CLASS_SYNC, ASYNC_IO)              \
	ROW(217, getdents64, CLASS_OTHER, TAKES_FD)            \
	ROW(219, restart_syscall, CLASS_OTHER, 0)              \
	ROW(220, semtimedop, CLASS_OTHER, 0)                   \
	ROW(221, fadvise64, CLASS_OTHER, TAKES_FD)             \
	ROW(230, clock_nanosleep, CLASS_SLEEP, 0)              \
	ROW(231, exit_group, CLASS_OTHER, 0)                   \
	ROW(232, epoll_wait, CLASS_POLL, TAKES_FD)             \
	ROW(242, mq_timedsend, CLASS_OTHER, 0)                 \
	ROW(243, mq_timedreceive, CLASS_OTHER, 0)              \
	ROW(247, waitid, CLASS_CHILD, 0)                       \
	ROW(257, openat, CLASS_OTHER, 0)                       \
	ROW(258, mkdirat, CLASS_OTHER, 0)                      \
	ROW(262, newfstatat, CLASS_OTHER, 0)                   \
	ROW(263, unlinkat, CLASS_OTHER, 0)                     \
	ROW(264, renameat, CLASS_OTHER, 0)                     \
	ROW(270, pselect6, CLASS_POLL, 0)                      \
	ROW(271, ppoll, CLASS_POLL, POLLS)                     \
	ROW(275, splice, CLASS_OTHER, 0)                       \
	ROW(276, tee, CLASS_OTHER, 0)                          \
	ROW(277, sync_file_range, CLASS_SYNC, TAKES_FD)        \
	ROW(278, vmsplice, CLASS_OTHER, 0)                     \
	ROW(281, epoll_pwait, CLASS_POLL, TAKES_FD)            \
	ROW(285, fallocate, CLASS_SYNC, TAKES_FD)              \
	ROW(288, accept4, CLASS_POLL, TAKES_FD)                \
	ROW(295, preadv, CLASS_OTHER, TAKES_FD | READS)        \
	ROW(296, pwritev, CLASS_OTHER, TAKES_FD)               \
	ROW(299, recvmmsg, CLASS_OTHER, TAKES_FD)              \
	ROW(306, syncfs, CLASS_SYNC, TAKES_FD)                 \
	ROW(307, sendmmsg, CLASS_OTHER, TAKES_FD | SENDS)      \
	ROW(316, renameat2, CLASS_OTHER, 0)                    \
	ROW(318, getrandom, CLASS_OTHER, 0)                    \
	ROW(324, membarrier, CLASS_OTHER, 0)                   \
	ROW(326, copy_file_range, CLASS_OTHER, 0)              \
	ROW(327, preadv2, CLASS_OTHER, TAKES_FD | READS)       \
	ROW(328, pwritev2, CLASS_OTHER, TAKES_FD)              \
	ROW(332, statx, CLASS_OTHER, 0)                        \
	ROW(333, io_pgetevents, CLASS_REAP, ASYNC_IO)          \
	ROW(426, io_uring_enter, CLASS_RING, ASYNC_IO)         \
	ROW(435, clone3, CLASS_OTHER, WALKS_PAGES)             \
	ROW(437, openat2, CLASS_OTHER, 0)                      \
	ROW(441, epoll_pwait2, CLASS_POLL, TAKES_FD)           \
	ROW(449, futex_waitv, CLASS_OTHER, 0)                  \
	ROW(455, futex_wait, CLASS_OTHER, TAKES_FUTEX)

#define SYSCALL_NUMBER(number, name, class, traits) SYSCALL_##name = (number),
enum syscall_number {
	SYSCALL_TABLE(SYSCALL_NUMBER)
};

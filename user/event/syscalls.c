#include "event/syscalls.h"

#include "event/event.h"

static const struct {
	const char *name;
	enum syscall_class class;
} syscalls[] = {
	[0] = { "read", CLASS_OTHER },
	[1] = { "write", CLASS_OTHER },
	[2] = { "open", CLASS_OTHER },
	[3] = { "close", CLASS_OTHER },
	[4] = { "stat", CLASS_OTHER },
	[5] = { "fstat", CLASS_OTHER },
	[6] = { "lstat", CLASS_OTHER },
	[7] = { "poll", CLASS_POLL },
	[8] = { "lseek", CLASS_OTHER },
	[9] = { "mmap", CLASS_MEMORY },
	[10] = { "mprotect", CLASS_MEMORY },
	[11] = { "munmap", CLASS_MEMORY },
	[12] = { "brk", CLASS_MEMORY },
	[16] = { "ioctl", CLASS_OTHER },
	[17] = { "pread64", CLASS_OTHER },
	[18] = { "pwrite64", CLASS_OTHER },
	[19] = { "readv", CLASS_OTHER },
	[20] = { "writev", CLASS_OTHER },
	[21] = { "access", CLASS_OTHER },
	[23] = { "select", CLASS_POLL },
	[24] = { "sched_yield", CLASS_OTHER },
	[25] = { "mremap", CLASS_MEMORY },
	[26] = { "msync", CLASS_SYNC },
	[28] = { "madvise", CLASS_MEMORY },
	[34] = { "pause", CLASS_POLL },
	[35] = { "nanosleep", CLASS_SLEEP },
	[40] = { "sendfile", CLASS_OTHER },
	[42] = { "connect", CLASS_OTHER },
	[43] = { "accept", CLASS_POLL },
	[44] = { "sendto", CLASS_OTHER },
	[45] = { "recvfrom", CLASS_OTHER },
	[46] = { "sendmsg", CLASS_OTHER },
	[47] = { "recvmsg", CLASS_OTHER },
	[48] = { "shutdown", CLASS_OTHER },
	[56] = { "clone", CLASS_OTHER },
	[57] = { "fork", CLASS_OTHER },
	[58] = { "vfork", CLASS_OTHER },
	[59] = { "execve", CLASS_OTHER },
	[60] = { "exit", CLASS_OTHER },
	[61] = { "wait4", CLASS_CHILD },
	[62] = { "kill", CLASS_OTHER },
	[65] = { "semop", CLASS_OTHER },
	[69] = { "msgsnd", CLASS_OTHER },
	[70] = { "msgrcv", CLASS_OTHER },
	[72] = { "fcntl", CLASS_LOCK },
	[73] = { "flock", CLASS_LOCK },
	[74] = { "fsync", CLASS_SYNC },
	[75] = { "fdatasync", CLASS_SYNC },
	[76] = { "truncate", CLASS_OTHER },
	[77] = { "ftruncate", CLASS_SYNC },
	[82] = { "rename", CLASS_OTHER },
	[83] = { "mkdir", CLASS_OTHER },
	[84] = { "rmdir", CLASS_OTHER },
	[86] = { "link", CLASS_OTHER },
	[87] = { "unlink", CLASS_OTHER },
	[128] = { "rt_sigtimedwait", CLASS_POLL },
	[130] = { "rt_sigsuspend", CLASS_POLL },
	[149] = { "mlock", CLASS_MEMORY },
	[151] = { "mlockall", CLASS_MEMORY },
	[162] = { "sync", CLASS_SYNC },
	[187] = { "readahead", CLASS_OTHER },
	[202] = { "futex", CLASS_OTHER },
	[203] = { "sched_setaffinity", CLASS_OTHER },
	[208] = { "io_getevents", CLASS_REAP },
	[209] = { "io_submit", CLASS_SYNC },
	[217] = { "getdents64", CLASS_OTHER },
	[219] = { "restart_syscall", CLASS_OTHER },
	[220] = { "semtimedop", CLASS_OTHER },
	[221] = { "fadvise64", CLASS_OTHER },
	[230] = { "clock_nanosleep", CLASS_SLEEP },
	[231] = { "exit_group", CLASS_OTHER },
	[232] = { "epoll_wait", CLASS_POLL },
	[242] = { "mq_timedsend", CLASS_OTHER },
	[243] = { "mq_timedreceive", CLASS_OTHER },
	[247] = { "waitid", CLASS_CHILD },
	[257] = { "openat", CLASS_OTHER },
	[258] = { "mkdirat", CLASS_OTHER },
	[262] = { "newfstatat", CLASS_OTHER },
	[263] = { "unlinkat", CLASS_OTHER },
	[264] = { "renameat", CLASS_OTHER },
	[270] = { "pselect6", CLASS_POLL },
	[271] = { "ppoll", CLASS_POLL },
	[275] = { "splice", CLASS_OTHER },
	[276] = { "tee", CLASS_OTHER },
	[277] = { "sync_file_range", CLASS_SYNC },
	[278] = { "vmsplice", CLASS_OTHER },
	[281] = { "epoll_pwait", CLASS_POLL },
	[285] = { "fallocate", CLASS_SYNC },
	[288] = { "accept4", CLASS_POLL },
	[295] = { "preadv", CLASS_OTHER },
	[296] = { "pwritev", CLASS_OTHER },
	[299] = { "recvmmsg", CLASS_OTHER },
	[306] = { "syncfs", CLASS_SYNC },
	[307] = { "sendmmsg", CLASS_OTHER },
	[316] = { "renameat2", CLASS_OTHER },
	[318] = { "getrandom", CLASS_OTHER },
	[324] = { "membarrier", CLASS_OTHER },
	[326] = { "copy_file_range", CLASS_OTHER },
	[327] = { "preadv2", CLASS_OTHER },
	[328] = { "pwritev2", CLASS_OTHER },
	[332] = { "statx", CLASS_OTHER },
	[333] = { "io_pgetevents", CLASS_REAP },
	[426] = { "io_uring_enter", CLASS_RING },
	[435] = { "clone3", CLASS_OTHER },
	[437] = { "openat2", CLASS_OTHER },
	[441] = { "epoll_pwait2", CLASS_POLL },
	[449] = { "futex_waitv", CLASS_OTHER },
	[455] = { "futex_wait", CLASS_OTHER },
};

static bool listed(int number)
{
	return number >= 0 && number < (int)G_N_ELEMENTS(syscalls) && syscalls[number].name;
}

enum syscall_class syscall_class(int number)
{
	return listed(number) ? syscalls[number].class : CLASS_OTHER;
}

const char *syscall_name(int number)
{
	if (number == NO_SYSCALL)
		return NULL;
	return listed(number) ? syscalls[number].name : "syscall";
}

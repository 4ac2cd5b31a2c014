/* The x86-64 system calls that can block, and what a wait in each suggests. */
#pragma once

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

enum syscall_class syscall_class(int number);

/* NULL for NO_SYSCALL, and "syscall" for one that isn't listed. */
const char *syscall_name(int number);

/* A process whose main thread has exited shows nothing under its own id in /proc. */
#pragma once

#include <sys/types.h>

/* The id to ask by: `pid`, unless only other threads are left, and then the oldest of those. */
pid_t process_live_thread(pid_t pid);

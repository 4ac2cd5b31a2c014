/* What /proc and the cgroup file system say of processes. One that is gone gives NULL or false. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/* Fails if /proc numbers processes differently from us. */
bool procfs_check(GError **error);

/* Fails, saying why, unless this is a live user process, and not ours. */
bool procfs_check_target(pid_t pid, GError **error);
bool procfs_has_exited(pid_t pid);
/* A GArray of pid_t: the user processes whose name, or their program's, matches. Never this one. */
GArray *procfs_named(const char *glob);

/* Appends their descendants to a GArray of pid_t, but neither us nor ours. */
void procfs_add_descendants(GArray *pids);

/* A GArray of the pid_t in a cgroup and those below it, other than ours. */
GArray *procfs_cgroup_members(const char *folder, GError **error);

char *procfs_name(pid_t pid);
char *procfs_executable(pid_t pid);
char **procfs_arguments(pid_t pid);
char *procfs_container_id(pid_t pid);

/* Other than as standard input, output or error. */
bool procfs_has_stream_socket(pid_t pid);

/* The thread that holds this one with ptrace, or 0. */
pid_t procfs_debugger(pid_t thread);

/* Where an exec put the program and its stack. A forked child has the same. */
struct process_layout {
	uint64_t start_code, end_code, start_stack;
	nanos_t age; /* since the fork */
};

bool procfs_read_layout(pid_t pid, struct process_layout *layout);

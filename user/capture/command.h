/*
 * The program after "--". It is held, with ptrace, where its libraries are loaded and none of their
 * constructors has run, so that probes miss no call. One thread must start and release it.
 */
#pragma once

#include <sys/types.h>

#include "base/base.h"

struct held_command {
	pid_t pid;
	bool is_held;
	int status; /* -1 until it has been reaped */
};

/* False, and a `uid` of 0, unless we are root by way of sudo. */
bool sudo_caller(uid_t *uid, gid_t *gid);

/* Under sudo it runs as the user who called that. */
bool command_start(struct held_command *command, char **arguments, GError **error);
void command_release(struct held_command *command);

/* As from waitpid(), or -1 while it runs. */
int command_status(struct held_command *command);

/* Ends it if it was never released. */
void command_abandon(struct held_command *command);

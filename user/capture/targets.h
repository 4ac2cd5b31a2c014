/* The processes that are traced from the start. */
#pragma once

#include "capture/capture.h"
#include "plan/chooser.h"

/*
 * A GArray of struct target: those that the options name, then their descendants. `command` is the
 * pid of the options' command, if they have one.
 */
GArray *targets_find(const struct capture_options *options, pid_t command,
		     struct binary_cache *binaries, GError **error);

/* The same for the first of these pid_t that can be traced, up to `most`. It may be empty. */
GArray *targets_among(const GArray *pids, unsigned most, struct binary_cache *binaries);

/* Whether any of them has a stream socket or, being a command yet to run, accepts connections. */
bool targets_use_sockets(const GArray *targets, bool is_command);

/* "db_bench (4711)", or "ceph-osd (11), ceph-osd (12), ceph-osd (13) and 4 more processes" */
void targets_describe(const GArray *targets, GString *text);
/* Adds "; process 4711 has exited" for each PID in the options that is not among them. */
void targets_describe_absent(const struct capture_options *options, const GArray *targets,
			     GString *text);
/* Whether the options give its PID. */
bool target_is_named(const struct capture_options *options, const struct target *target);

/*
 * How `watch` and the processes that take looks talk: one JSON object a packet, on a socket that is
 * their standard input. Times are those of clock_now().
 *
 * 1. To the watcher: {"armed": pid, "cpu": time so far}.
 * 2. From it: {"pids": [...], "since": time}, and later {"stop": true} or the end of the stream.
 * 3. To it: {"began": time}, any number of {"finding": [...]}, and {"done": counters}.
 *
 * Then it begins again, with the next look's process. At any point the watcher may be sent
 * {"error": text, "code": number}.
 */
#pragma once

#include <jansson.h>

#include "watch/watcher.h"

/* Takes the message, and never waits. False if it was not sent. */
bool look_channel_send(int fd, json_t *message);

/* NULL if none has come, or if the other end has closed, which sets `*is_closed`. */
json_t *look_channel_receive(int fd, bool may_wait, bool *is_closed);

/* Takes `details`, the incident as --json shows it. */
json_t *look_finding_pack(const struct look_finding *finding, json_t *details);
/* The caller frees its `details`. */
bool look_finding_unpack(json_t *packed, struct look_finding *finding);

/*
 * Reads a .wspan recording (docs/recordings.md), an event at a time, in constant memory.
 *
 * The file is untrusted. Each event that comes out keeps the promises of event/event.h: enums and
 * counts are in range, and probes, fields, objects and stacks were defined before their use. Thread
 * and process ids are not checked, and times only for being 0 to RECORDING_MAX_TIME: they may go
 * backwards.
 */
#pragma once

#include "event/event.h"

#define RECORDING_MAGIC_BYTES 8
#define RECORDING_MAX_TIME ((nanos_t)1 << 61) /* so that sums and differences cannot overflow */

/* Whether a file that starts with these bytes is a recording. */
bool recording_has_magic(const void *start, size_t length);

struct recording *recording_open(const char *path, GError **error);
/* The same for an open file or pipe, which the recording closes, also on failure. */
struct recording *recording_open_fd(int fd, const char *name, GError **error);

/*
 * The next event, with `source` 0, which the caller may change; it is valid until the next call.
 * NULL at the end, and with `error` set if the file is damaged or unreadable from here on.
 */
struct event *recording_next(struct recording *recording, GError **error);

/* After the end: the file stops short of its end mark, as when its writer was killed. */
bool recording_was_cut(const struct recording *recording);

void recording_close(struct recording *recording);
typedef struct recording Recording;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_close)

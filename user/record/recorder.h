/*
 * Writes the event stream as a .wspan recording (docs/recordings.md).
 *
 * One thread appends. Another compresses and writes, so appending never waits for the disk: when
 * RECORDER_QUEUE_BYTES are waiting, events are left out, and the recording shows the loss as the
 * kernel's own losses are shown. All that is a second old, by event time, is handed to the file.
 */
#pragma once

#include "event/event.h"

#define RECORDER_QUEUE_BYTES (32 << 20)

struct recorder_options {
	const char *name;  /* the file's, for messages */
	bool may_wait;     /* the events aren't live: wait for the disk, and leave nothing out */
	notice_fn *notice; /* told at once, and once, that writing failed; or NULL */
};

/* The caller closes `fd`, after recorder_finish(). A regular file is given mode 0600. */
struct recorder *recorder_new(int fd, const struct recorder_options *options);

/* An event_fn, whose context is the recorder. After a failed write it does nothing. */
void recorder_append(const struct event *event, void *recorder);

/* Events left out so far because the disk was too slow. For the appending thread. */
uint64_t recorder_events_dropped(const struct recorder *recorder);

/* Writes the rest and the end mark. False if a write failed; the file then opens up to there. */
bool recorder_finish(struct recorder *recorder, GError **error);

void recorder_free(struct recorder *recorder);
typedef struct recorder Recorder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

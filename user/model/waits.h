/* Names a wait by what it waited for, and never by the task that happened to be running. */
#pragma once

#include "model/timeline.h"

/* The wait that an EVENT_WAIT or EVENT_OPEN_WAIT describes. It borrows its object. */
struct wait wait_from_event(const struct timeline *timeline, const struct event *event);

/* A wait that a kill ends has no holder of its own. `listed` is its thread's open wait. */
void wait_keep_holder(struct wait *wait, const struct wait *listed);

/* The call took a message by its key. Notes that on the wait that the message ended, if any. */
void wait_note_message(const struct call *call);

/* Whether it is on a stream socket, or a poll that may be for one. */
bool wait_is_for_message(const struct wait *wait);

/* "fdatasync /db/000042.sst", or NULL if neither part is known. Free it. */
char *wait_text(const struct wait *wait);

/*
 * Only the last wake-up counts. A thread that goes back to waiting was not given what it waited
 * for, so several of its waits can be one, and whoever ended the earlier ones is a bystander.
 */
#pragma once

#include "model/intervals.h"

/*
 * When the thread really began to wait for what ended this blocked interval. That is earlier than
 * its start if it resumes a wait that was cut short, or is the last of a join; but never before
 * `from`. Nothing before `horizon` is looked at.
 */
nanos_t long_wait_start(const struct interval *blocked, nanos_t from, nanos_t horizon);

/*
 * A thread of another process ended this interval. If that answered a question of the request's,
 * returns the wait of that thread's which the question ended; else NULL. No keys are needed: the
 * same two threads woke each other, and either this one had been set going from within the
 * request, or the other then served a request of its own for most of the gap.
 */
const struct wait *long_wait_question(const struct interval *blocked,
				      const struct request *outermost, nanos_t gap_start);

/* Whether it is the poll of an event loop whose requests are read from its sockets. */
bool long_wait_is_unprobed_loop(const struct timeline *timeline, const struct wait *wait);

/*
 * Only the last wake-up counts. A thread that goes back to waiting was not given what it waited
 * for, so several of its waits can be one, and whoever ended the earlier ones is a bystander.
 */
#pragma once

#include "model/intervals.h"

/*
 * When the thread really began to wait for what ended this blocked interval. That is earlier than
 * its start if it resumes a wait that was cut short, or is the last of a join. Nothing before
 * `horizon` is looked at.
 */
nanos_t long_wait_start(const struct interval *blocked, nanos_t horizon);

/*
 * Whether the wake-up from another process that ended this interval is the end of one round trip
 * that the request set going: each thread on the way was idle until the one before it woke it.
 */
bool long_wait_ends_round_trip(const struct interval *blocked, const struct request *outermost);

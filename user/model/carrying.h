/*
 * Which request a thread is working on: that of its innermost open call, or one that it carries
 * outside any call. Each change is written to its timeline as a context.
 */
#pragma once

#include "model/request.h"

/* The open request that the thread is working on, or NULL. */
struct request *carrying_request(const struct timeline *timeline);

/* Records the thread's innermost call and its request, if either has changed. */
void carrying_record(struct timeline *timeline, nanos_t now);

/* The thread's request as it leaves for a socket or a new thread; NULL if it has none. */
struct call *carrying_origin(struct timeline *timeline, nanos_t now);

/*
 * Finds suspects without probes, from samples of the threads and from unread bytes.
 *
 * A streak is a time for which a thread has stayed in one wait, has been found at one site again
 * and again, or has run with no sign of progress; or for which a socket has lain unread. Most are
 * harmless: an idle worker, a background flush. Only a look can tell, so each site has a patience,
 * which grows with each look that finds no stall there, until the site is ignored.
 */
#pragma once

#include "event/thread_sample.h"
#include "watch/alarm.h"
#include "watch/watched.h"

#define MAX_SITES 4096 /* past it, or after SITES_LAST, all are learned anew */
#define SITES_LAST (3600 * SECOND)
#define MAX_UNREAD_STREAKS 1024

struct streaks;

/* It borrows `tasks`. */
struct streaks *streaks_new(nanos_t threshold, const struct watched_tasks *tasks);
void streaks_free(struct streaks *streaks);

/* A thread keeps its index from one call to the next. */
void streaks_add_samples(struct streaks *streaks, const struct thread_sample *samples, size_t count,
			 nanos_t now);
/* The next samples do not follow on from the last. */
void streaks_break(struct streaks *streaks);
void streaks_add_unread(struct streaks *streaks, const struct event *event);

/* While `is_looking`, no suspect is new. */
void streaks_read(struct streaks *streaks, nanos_t now, bool is_looking, struct alarm *alarm);
void streaks_end_look(struct streaks *streaks, bool was_fruitless);

/* A look has found this thread to blame, so it is overdue for as long as it stays as it is. */
void streaks_blame(struct streaks *streaks, uint32_t tid);

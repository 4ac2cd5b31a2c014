/*
 * Times each request from the hit that starts it to the one that ends it, and knows nothing of what
 * it does in between. The probes are those that profile_reduce_to_tripwire() leaves.
 */
#pragma once

#include "watch/alarm.h"
#include "watch/latencies.h"
#include "watch/watched.h"

#define MAX_TIMERS 65536
/* A daemon may drop a request with no reply, so one that no thread owns is then taken for lost. */
#define TIMER_LOST_AFTER (30 * SECOND)

struct timers;

/* It borrows `tasks`, and adds to `latencies` and `n_lost`. */
struct timers *timers_new(nanos_t threshold, struct watched_tasks *tasks,
			  struct latencies *latencies, uint64_t *n_lost);
void timers_free(struct timers *timers);

/* Each event comes here before it goes to the tasks. */
void timers_add_event(struct timers *timers, const struct event *event);

/* Every event up to `now` has been added. While `is_looking`, no suspect is new. */
void timers_read(struct timers *timers, nanos_t now, bool is_looking, struct alarm *alarm);
/* If the look found nothing, and a request set it off, the next must wait longer. */
void timers_end_look(struct timers *timers, bool was_fruitless, nanos_t now);

/* Behind the first of `pids`, puts those with the oldest open requests: it may be holding them up.
 */
void timers_rank(const struct timers *timers, GArray *pids);

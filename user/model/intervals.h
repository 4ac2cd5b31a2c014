/*
 * The one reader of timelines. It cuts a thread's time into intervals, in each of which the thread
 * was in one state and one context. The critical path, a trace's lanes and participation all read
 * through it, so they agree on what a thread was doing.
 *
 * It reads backwards, since a wait is understood from how it ended. An interval points into the
 * model's history, and is valid until the model's next event.
 */
#pragma once

#include "model/model.h"

/* Open waits are listed each second, so after this long a thread with none has been running. */
#define LISTING_DELAY (1200 * MILLISECOND)

enum interval_state {
	INTERVAL_RUNNING,
	INTERVAL_RUNNABLE,
	INTERVAL_BLOCKED,
	INTERVAL_UNSEEN, /* no event tells */
	INTERVAL_UNBORN, /* the thread was yet to be created */
};

struct interval {
	nanos_t start, end;
	enum interval_state state;
	enum activity activity;
	const struct timeline *timeline;
	const struct context *context;
	const struct wait *wait;         /* if it was blocked or runnable */
	const struct known_stack *stack; /* or NULL */
	const struct timeline *other;    /* its waker, its creator, or who had the CPU; or NULL */
	const char *awaited;             /* set by a path: a peer that had not answered; interned */
	uint8_t reason; /* as far as its wait, its stack or a path shows: see cause/reasons.h */
	uint32_t run_length;   /* if not 0, it covers this many contexts from `context` on */
	uint32_t hop : 31;     /* set by a path: the hop that it belongs to */
	bool closes_cycle : 1; /* set by a path: `other` waits for this thread */
};

/* How finely the time in which a thread ran is cut. */
enum interval_detail {
	DETAIL_STATES, /* not at all */
	DETAIL_RUNS,   /* as below, but a long series of contexts is one interval */
	DETAIL_ALL,    /* at each change of context, and between CPU samples */
};

struct interval_reader {
	const struct timeline *timeline;
	nanos_t from, to; /* what is left to read. The caller may lower `to`, to skip. */
	enum interval_detail detail;
	/* Private. */
	nanos_t sure_until, running_since;
	const struct wait *wait; /* the latest that it came to, with its context and stack */
	const struct context *context;
	const struct known_stack *stack;
};

/*
 * We hear of a wait only when it ends, or when open waits are listed. So the time since a thread's
 * last event is unseen, unless a listing has passed or the caller knows that it ran at `ran_at`.
 */
struct interval_reader intervals_open(const struct model *model, const struct timeline *timeline,
				      nanos_t from, nanos_t to, nanos_t ran_at,
				      enum interval_detail detail);
/* Reads one of the contexts in a run. */
struct interval_reader intervals_open_context(const struct timeline *timeline, uint32_t index);

/* The latest interval that is left, which is never empty. False if there is none. */
bool intervals_previous(struct interval_reader *reader, struct interval *interval);

/*
 * The last wait before this one in which the thread blocked, or NULL. Adds the time for which it
 * ran between the two to `worked`.
 */
const struct wait *intervals_wait_before(const struct timeline *timeline, const struct wait *wait,
					 nanos_t *worked);
/* The last in which it blocked before `when`, or NULL. */
const struct wait *intervals_wait_at(const struct timeline *timeline, nanos_t when);

/*
 * Whether the thread was waiting for work: it carried no request, and was in a poll, or outside any
 * probed call on a futex, a pipe or a socket. A lock, a stop or a wait for storage is never idle.
 */
bool intervals_is_idle(const struct timeline *timeline, const struct wait *wait);

/* All that are left, as an array of struct interval in time order. */
GArray *intervals_read_all(struct interval_reader reader);

/*
 * What one thread did over time: its waits, the calls that it had open, and sampled stacks.
 * Each is appended in order. Waits never overlap, and between two of them the thread was running.
 */
#pragma once

#include "model/activity.h"
#include "model/definitions.h"
#include "model/history.h"
#include "model/worker.h"

struct call;
struct request;

enum wait_mark {
	MARK_BY_TASK = 1 << 0,   /* `waker` is a user task, whose timeline may say more */
	MARK_LOST = 1 << 1,      /* events are missing here */
	MARK_COARSE = 1 << 2,    /* the sum of several short waits near this time */
	MARK_OPEN = 1 << 3,      /* it has not ended */
	MARK_IDLE = 1 << 4,      /* the kind of wait in which a thread looks for work */
	MARK_LOCK = 1 << 5,      /* it is known to be for a lock that some thread holds */
	MARK_SIGNALLED = 1 << 6, /* a signal cut it short */
	MARK_AFTER_IO = 1 << 7,  /* the thread had just started some I/O */
};

/* Blocked from `start` to `woken`, then runnable until `end`. Either part may be empty. */
struct wait {
	nanos_t start, woken, end;
	nanos_t oldest_served; /* the start of the oldest request whose message woke it; or 0 */
	uint64_t futex;
	struct known_object *object;
	uint32_t waker, cpu_holder;
	uint32_t lock_holder; /* as in struct wait_event, like `lock` */
	int16_t syscall;
	uint8_t blocked, runnable; /* each part's enum activity */
	uint8_t marks, lock;
	uint8_t reason;    /* of the blocked part, as far as the wait and its stack show */
	uint8_t cpu_share; /* as in struct wait_event */
};

/* Holds until the next one. */
struct context {
	nanos_t since;
	struct call *call;       /* the innermost open one, or NULL */
	struct request *request; /* the one that it carries, else the last that it carried */
	bool carrying;
};

/* What a thread has before its first. */
extern const struct context timeline_no_context;

struct sample {
	nanos_t at;
	struct known_stack *stack;
	enum sample_kind kind;
};

/* What a thread was called before it was renamed. */
struct former_name {
	nanos_t until;
	char *name;
};

enum controller {
	CONTROLLER_CPU,
	CONTROLLER_IO,
	CONTROLLER_MEMORY,
	N_CONTROLLERS,
};

struct timeline {
	uint32_t references;
	uint32_t tid;
	char *name; /* its latest: see timeline_name_at() */
	struct process *process;
	enum thread_tracking tracking;
	bool was_renamed;
	uint32_t creator;    /* the thread that created it at `known_since`, or 0 */
	nanos_t known_since; /* its waits are complete from here; NEVER if it is only named */
	nanos_t last_event;  /* its own, or its definition */
	nanos_t ran_at;      /* its own alone */
	nanos_t exited;      /* or NEVER */
	HISTORY(struct wait) waits;
	HISTORY(struct context) contexts;
	HISTORY(struct sample) samples;
	HISTORY(struct former_name) former_names;
	struct wait open_wait;        /* valid while it has MARK_OPEN */
	char *cgroups[N_CONTROLLERS]; /* where each kind of limit last held it up; or NULL */
	struct timeline *earlier; /* the thread that had its id before, while that is retained */

	/* The model's working state. */
	struct call *innermost;   /* the innermost open call */
	struct call *suspended;   /* the same, on the stack that it last switched away from */
	uint64_t jumping_from;    /* the frame of the longjmp that is under way, or 0 */
	uint64_t jumped_from;     /* that of the last one, if it went to another stack; or 0 */
	struct call *carry;       /* why it carries a request outside any call */
	uint64_t reply_to, asked; /* streams: where its carry came from; where it last sent */
	struct worker_state worker;
	uint64_t id_seed; /* for the ids of the traces that begin on it */
	GList link;       /* in its process's threads */
};

#define timeline_wait(timeline, i) (&(timeline)->waits.data[i])
#define timeline_context(timeline, i) (&(timeline)->contexts.data[i])
#define timeline_sample(timeline, i) (&(timeline)->samples.data[i])

struct timeline *timeline_new(struct process *process, uint32_t tid, nanos_t now);
void timeline_unref(struct timeline *timeline);

/* These take references of their own. A wait is clipped so that it overlaps no earlier one. */
void timeline_add_wait(struct timeline *timeline, struct wait wait);
void timeline_set_open_wait(struct timeline *timeline, const struct wait *wait);
void timeline_add_sample(struct timeline *timeline, struct sample sample);

void timeline_rename(struct timeline *timeline, const char *name, nanos_t now);
const char *timeline_name_at(const struct timeline *timeline, nanos_t when);
void timeline_forget_names(struct timeline *timeline, uint32_t count);

/* The wait in which it was blocked when last listed, if it has made no event since; or NULL. */
static inline const struct wait *timeline_blocking_wait(const struct timeline *timeline)
{
	const struct wait *wait = &timeline->open_wait;

	return wait->marks && wait->woken == NEVER ? wait : NULL;
}

/* Whether it has a live thread, and is traced rather than only followed or named. Takes NULL. */
static inline bool process_is_traced(const struct process *process)
{
	return process && process->threads.head &&
	       ((struct timeline *)process->threads.head->data)->tracking == THREAD_TRACED;
}

/* The context at `when`. Before the first, it has no call and no request. */
const struct context *timeline_context_at(const struct timeline *timeline, nanos_t when);

/* The deepest stack of that kind that was taken for the wait, or NULL. */
const struct known_stack *timeline_wait_stack(const struct timeline *timeline,
					      const struct wait *wait, enum sample_kind kind);

/* The thread that had the id `tid` at `when`, in the same stream as `timeline`; or NULL. */
struct timeline *timeline_other(const struct timeline *timeline, uint32_t tid, nanos_t when);

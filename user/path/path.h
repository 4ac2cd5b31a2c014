/*
 * A request's critical path: keys say where the request was, and wakers say why it stayed there.
 * It points into the model's history, so it is valid only until the model's next event.
 */
#pragma once

#include "model/intervals.h"

#define NO_HOP UINT32_MAX

enum hop_kind {
	HOP_STRETCH, /* the request itself was on this thread */
	HOP_HANDOFF, /* it was on its way to this thread */
	HOP_WAKE,    /* the parent hop's thread was waiting for this one */
};

/* What shows that the parent hop's thread was waiting for a HOP_WAKE's. */
enum evidence {
	EVIDENCE_WAKE_UP,     /* it ended the wait, or another's wait for the same lock */
	EVIDENCE_OWNER,       /* the lock named it */
	EVIDENCE_HABIT,       /* of the few that end such waits, only it was at work */
	EVIDENCE_ELIMINATION, /* of those in the locking call, only it was not waiting */
	EVIDENCE_PROFILE,     /* of a HOP_HANDOFF: a profile names it as the queue's consumer */
};

/* A time during which one thread explains the path, by itself or through further hops. */
struct hop {
	enum hop_kind kind;
	uint32_t parent; /* for HOP_WAKE; else NO_HOP */
	nanos_t start, end;
	const struct timeline *timeline;
	const struct request *request; /* where the spine was; of a hand-off's two, the outer */
	struct handoff handoff;        /* HOP_HANDOFF */
	const struct call *reply;      /* HOP_HANDOFF: the hit that took an unseen peer's answer */
	const struct call *sender;     /* HOP_HANDOFF: the call that made it, if still running */
	const struct wait *wait; /* HOP_WAKE; NULL if the parent's thread was yet to be made */
	const struct context *context; /* HOP_WAKE: the parent's thread's, as it waited */
	enum evidence evidence;        /* HOP_WAKE */
	const char *awaited;           /* HOP_HANDOFF: the peer that had not answered; or NULL */
};

/*
 * A segment is an interval of the thread that explains that time. Segments are in time order, and
 * tile the request exactly. A hop comes after its parent.
 */
struct path {
	const struct request *outermost;
	nanos_t cut_off; /* when we stopped following a request that never ended; else NEVER */
	VECTOR(struct interval) segments;
	VECTOR(struct hop) hops;
	bool is_sketch;
	bool incomplete, coarse;
};

#define path_segment(path, i) (&(path)->segments.data[i])
#define path_hop(path, i) (&(path)->hops.data[i])

/* One path can be used again and again, without allocating. */
struct path *path_new(void);
void path_free(struct path *path);
typedef struct path Path;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Path, path_free)

/* The path of a trace that is closed, or of an open one up to now. */
void path_find(struct path *path, const struct model *model, const struct request *outermost);

/*
 * The same, cheaply enough for every request. Segments are in no order, and a long series of calls
 * is one run: each of N requests in a queue would otherwise have segments for all N.
 */
void path_sketch(struct path *path, const struct model *model, const struct request *outermost);

/* An empty one is left out. */
static inline void path_add_segment(struct path *path, const struct interval *segment)
{
	if (segment->start < segment->end)
		*vector_push(&path->segments) = *segment;
}

/* A hop ends as its thread acts for the request, unless the request was cut off there. */
static inline nanos_t hop_ran_at(const struct path *path, const struct hop *hop)
{
	return hop->end < path->cut_off && hop->evidence == EVIDENCE_WAKE_UP ? hop->end : 0;
}

/* Whether the time went to another request, other than to put a later one in the queue. */
static inline bool segment_is_behind(const struct path *path, const struct interval *segment)
{
	const struct context *context = segment->context;
	const struct call *call = context->call;

	/* A stall stands for the request that its thread had when the probes went out. */
	if (path->outermost->is_stall && segment->timeline == path->outermost->root.timeline)
		return false;
	return context->carrying && context->request->outermost != path->outermost &&
	       !(call == &context->request->outermost->root && call->handed_on &&
		 call->start > path->outermost->root.start);
}

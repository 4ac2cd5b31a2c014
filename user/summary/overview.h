/* What a run found so far, over every request and not only the kept ones. Plain data. */
#pragma once

#include "summary/route.h"

/* Requests that took at least `from` and less than `to`. Eight to an octave; none is empty. */
struct latency_bucket {
	nanos_t from, to;
	uint64_t requests;
};

/* One place where critical paths spent time. The shares are 0 to 1. */
struct place_share {
	enum activity activity;
	const char *process, *thread;
	const char *function, *object; /* each may be NULL */
	const char *place;             /* all of it in words: "rocksdb:high in FlushJob::Run" */
	double typical;                /* of the requests between the quartiles */
	double slowest;                /* of the slowest 1% */
	double overall;
};

/* A thread that was blocked when last seen, and had been for a second or since before attach. */
struct blocked_thread {
	uint32_t pid, tid;
	const char *name;
	const char *on;       /* "futex 0x55d0c0de1040" */
	const char *function; /* or NULL */
	const char *request;  /* the open request that it carries, or NULL */
	nanos_t duration;     /* at least */
	bool may_be_idle;     /* a thread with nothing to do could wait like this */
};

struct open_request {
	const char *name;
	nanos_t age;
	const char *summary;
};

enum trouble_kind {
	TROUBLE_STOPPED,
	TROUBLE_EXITED,
	TROUBLE_UNREAD, /* its clients' bytes lie unread */
	TROUBLE_LOSSY,
};

/* Something that is, or was, wrong with a target, whether or not a request saw it. */
struct trouble {
	enum trouble_kind kind;
	uint32_t pid;
	const char *process;
	nanos_t start; /* from 1970 */
	nanos_t duration;
	bool lasts;
	const char *summary;
};

/* Hashes of what a request is compared by. */
struct likeness {
	uint64_t name, statement; /* 0 if it has none */
};

/* See incidents.h. Times count from 1970. */
struct incident {
	nanos_t start, end; /* `end` is as far as it is known, while it lasts */
	bool lasts;
	uint64_t requests, stuck; /* the stuck are among the requests */
	enum activity activity;
	const char *headline;
	const char *process; /* the culprit; or NULL */
	uint32_t pid;

	/* Its slowest request, which may be a root alone, with no steps. NULL if none saw it. */
	struct trace *worst;
	nanos_t worst_time;
	nanos_t gain; /* how much sooner that would have ended without the cause, at most; or 0 */
	bool is_kept; /* its trace was exported */

	uint64_t recurrence; /* equal for incidents that are the same thing again */
	uint32_t count;      /* of those */
	nanos_t period;      /* or 0 */

	/* Private. */
	uint64_t key;
	uint64_t session; /* that has held a lock against it for long; or 0 */
	struct likeness kind;
	uint32_t forgotten;
};

#define N_OCTAVES 44

/* The requests that began in one slice of time. */
struct time_slice {
	uint64_t requests;
	nanos_t max;
	enum activity activity; /* of the slowest */
	nanos_t totals[N_ACTIVITIES];
	uint32_t octaves[N_OCTAVES]; /* how many took from 2^i to 2^(i+1) ns */
};

/* The requests that have one value of an attribute. */
struct value_row {
	const char *value;
	uint64_t requests, slow;
	nanos_t p50, p99, max, totals[N_ACTIVITIES];
};

enum group_by {
	BY_ACTIVITY,
	BY_WORKER,
	BY_OPERATOR,
};

/* One group's critical participation in one window. */
struct participation {
	nanos_t window_start; /* from 1970 */
	enum group_by group_by;
	const char *group;
	double participation, time_share;
};

struct counters {
	uint64_t requests, incomplete, unfinished, requests_dropped;
	uint64_t requests_lost, long_polls, background_requests; /* none is among `requests` */
	uint64_t multiplexed_connections, outages_dropped;
	uint64_t traces_kept, spans_exported, spans_dropped;
	uint64_t events, events_lost, bad_reads, stacks_lost;
};

struct overview {
	const char *description;  /* what was traced or read */
	const char *lost_request; /* the name of one whose end was missed, or NULL */
	const char *host;         /* or NULL */
	nanos_t start, now; /* from 1970; `now` is 0 for imported traces, of which nothing lasts */
	nanos_t elapsed;
	nanos_t head_start; /* a wait of this long set the trace off; or 0 */
	nanos_t probe_cost; /* estimated CPU time */
	nanos_t cost;    /* the same with all else, the tracer included; 0 if that is not known */
	double coverage; /* the part of the time in which calls were probed */
	struct counters counters;
	nanos_t p50, p90, p99, max;
	nanos_t p99_without; /* at least, had no slow request met its cause; or 0 */
	GArray *incidents;   /* struct incident: those that last, then the latest first */
	GArray *slices;      /* struct time_slice, the first of which begins at `first_slice` */
	nanos_t first_slice, slice_length;
	const char *by; /* an attribute, or NULL */
	GArray *values; /* struct value_row, for each of its values, the slowest first */
	int64_t by_cause[N_ACTIVITIES]; /* how many requests each activity led */
	GArray *latencies;              /* struct latency_bucket, fastest first */
	GArray *causes;                 /* struct place_share, the largest in `slowest` first */
	GPtrArray *worst;               /* the slowest few kept traces, slowest first */
	struct routes *routes;          /* a fair sample of all paths; empty unless asked for */
	GArray *stuck;                  /* struct open_request, oldest first */
	GArray *blocked;                /* struct blocked_thread */
	GArray *troubles;               /* struct trouble: those that last, then the latest first */
	nanos_t window;                 /* 0 when participation was not asked for */
	GArray *participation;          /* struct participation, by window */
	GStringChunk *text;             /* holds every string above */
};

void incident_clear(struct incident *incident);

/* With every array empty. */
struct overview *overview_new(void);
void overview_free(struct overview *overview);
typedef struct overview Overview;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Overview, overview_free)

/* The overview's own copy of `text`, made valid UTF-8. NULL stays NULL. */
const char *overview_text(struct overview *overview, const char *text);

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
	uint64_t multiplexed_connections;
	uint64_t traces_kept, spans_exported, spans_dropped;
	uint64_t events, events_lost, bad_reads, stacks_lost;
};

struct overview {
	const char *description;  /* what was traced or read */
	const char *lost_request; /* the name of one whose end was missed, or NULL */
	nanos_t elapsed;
	nanos_t probe_cost; /* estimated CPU time */
	double coverage;    /* the part of the time in which calls were probed */
	struct counters counters;
	nanos_t p50, p90, p99, max;
	int64_t by_cause[N_ACTIVITIES]; /* how many requests each activity led */
	GArray *latencies;              /* struct latency_bucket, fastest first */
	GArray *causes;                 /* struct place_share, the largest in `slowest` first */
	GPtrArray *worst;               /* the slowest few kept traces, slowest first */
	struct routes
		*routes; /* a fair sample of all paths; empty until the end, and unless asked for */
	GArray *stuck;   /* struct open_request, oldest first */
	GArray *blocked; /* struct blocked_thread */
	GArray *troubles;      /* struct trouble: those that last, then the latest first */
	nanos_t window;        /* 0 when participation was not asked for */
	GArray *participation; /* struct participation, by window */
	GStringChunk *text;    /* holds every string above */
};

/* With every array empty. */
struct overview *overview_new(void);
void overview_free(struct overview *overview);
typedef struct overview Overview;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Overview, overview_free)

/* The overview's own copy of `text`, made valid UTF-8. NULL stays NULL. */
const char *overview_text(struct overview *overview, const char *text);

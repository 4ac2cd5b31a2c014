/*
 * All that the model knows at one moment: the sources, their threads' timelines, and the requests
 * that history is kept for. Others may read it. Only the model's own files change it, and only on
 * the thread that feeds it events.
 */
#pragma once

#include "model/request.h"

#define MAX_OPEN_REQUESTS 65536        /* past it the oldest is closed as unfinished */
#define MAX_REQUEST_CALLS 20000        /* later calls are counted, and get no span */
#define MAX_LISTED_CALLS 250000        /* the same, over all open requests */
#define MAX_CALL_DEPTH 2000            /* deeper calls are ignored */
#define MAX_NESTING 64                 /* deeper roots are spans */
#define MAX_THREADS 131072             /* further threads are ignored */
#define QUIET_CONNECTION (60 * SECOND) /* after which it is forgotten */
#define DEFAULT_HISTORY_BYTES (24 << 20)
#define DEFAULT_UNFINISHED_AFTER (90 * SECOND)

struct model_options {
	nanos_t unfinished_after;
	size_t history_bytes;
	/* A request has closed. Its calls and history last until this returns, unless it is held.
	 */
	void (*on_request)(struct request *outermost, void *context);
	/* After each tick's requests. `last` is set once, by model_finish(). */
	void (*on_tick)(nanos_t now, bool last, void *context);
	void *context;
};

/* A request that stands for the unread bytes of one endpoint. */
struct backlog {
	struct request *request;
	uint64_t endpoint;
	bool is_over;
};

/* Requests that were seen to start and are not delivered, by the reason. */
struct left_out {
	uint64_t dropped;                /* its root's probe was taken out */
	uint64_t lost;                   /* its end was missed */
	uint64_t long_polls, background; /* its profile says that it is one */
	char *first_lost;                /* that request's name, or NULL */
};

enum outage_kind {
	OUTAGE_STOPPED, /* by a signal, a debugger or a freezer */
	OUTAGE_EXITED,
	OUTAGE_LOSSY, /* what it had written to a socket was lost, and had to be sent again */
};

/* A time in which a target could serve nothing, whether or not a request saw it. */
struct outage {
	enum outage_kind kind;
	struct process *process;
	nanos_t start, end; /* `end` is as far as it is known, while it lasts */
	bool lasts;
	bool began_earlier; /* `start` is only when it was first seen */
	char *thread; /* if others of its process ran meanwhile, the one that didn't; else NULL */
	uint32_t witness; /* a thread that was last seen stopped */
	char *peer;       /* of the first lossy connection, or NULL */
	bool has_other_peers;
};

struct model {
	struct model_options options;
	GPtrArray *sources;   /* by number */
	GPtrArray *timelines; /* every retained one */
	GQueue requests;      /* outermost ones that are open, undelivered or held; oldest first */
	GPtrArray *closed;    /* they wait for the next tick, which tells of any loss */
	struct table keys;    /* keys.c */
	struct table streams; /* sockets.c */
	struct table exchanges;          /* questions.c */
	struct table connections;        /* replies.c */
	struct table endpoints;          /* endpoints.c */
	struct table futexes;            /* futexes.c */
	VECTOR(struct backlog) backlogs; /* backlogs.c */
	nanos_t unread_listed_at; /* when unread bytes were last reported, until they are judged */
	VECTOR(struct outage) outages; /* in the order in which they were first seen */
	uint32_t lasting_stops;
	uint64_t outages_dropped;
	GHashTable *fibers;  /* fibers.c */
	GHashTable *parked;  /* frames.c */
	GQueue parked_calls; /* oldest first */
	nanos_t started, now;
	nanos_t pin;
	nanos_t longest;                   /* of the finished requests */
	nanos_t recent_longest, recent_at; /* the same of late, and when that one ended */
	bool backdates;                    /* some request has started at its bytes' arrival */
	nanos_t next_sweep;
	uint64_t serials;
	uint32_t open_requests, listed_calls;
	uint64_t events, requests_closed;
	struct left_out left_out;
	uint64_t multiplexed; /* connections that were found to carry several requests at once */
	size_t history_bytes;
};

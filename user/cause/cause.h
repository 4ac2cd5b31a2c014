/*
 * A cause is the product's answer for one request: what most of its time went to, where, and how
 * the request came to wait for that place. It is plain data, and the same for a request that we
 * traced and for one that another system did. Summaries, views and attributes all read it.
 *
 * It borrows its text: from the model until the next event, or from the trace that holds it.
 */
#pragma once

#include "base/base.h"
#include "model/activity.h"

/* A chain lists the waiters nearest to the culprit, and in its last entry the request's own. */
#define MAX_CHAIN_LISTED 4

#define MAX_STATE_TEXT 96

/* Where time was spent. Any name may be NULL. */
struct place {
	const char *process, *thread;
	const char *outer; /* the outermost probed call, if that isn't `function` */
	const char *function;
	const char *syscall;
	enum activity activity;
};

/* A thread that has a part in a cause. */
struct party {
	struct place place;
	uint32_t pid, tid;     /* 0 if unknown */
	const char *statement; /* the one that it ran, or had run last, for another request */
	uint64_t session;      /* the database's id for the connection that that came by; or 0 */
	bool in_statement;     /* it was still running that */
	bool in_transaction;   /* it was not, and had one open */
	bool name_process;     /* its process is not the request's, or is one of a cluster's */
	bool awaits_lock;      /* in a chain: the party before it held a lock that it waited for */
};

/* Why the culprit may not be the one to blame. */
enum doubt {
	DOUBT_NONE,
	DOUBT_USUAL_WAKER,
	DOUBT_GUESSED_READER,
	DOUBT_NAMED_CONSUMER,
	DOUBT_LAST_READER,
	DOUBT_TIMED_OUT,
	DOUBT_POLLED,
	DOUBT_COARSE,
};

/* What a cause's holder had. */
enum held {
	HELD_NOTHING,
	HELD_CPU,
	HELD_LOCK,
};

/* What lies beneath an activity. Any name may be NULL. */
struct underlying {
	enum reason reason;
	const char *disk;     /* the physical one */
	nanos_t service_time; /* of one request, for REASON_DEVICE */
	const char *cgroup;   /* whose limit it was, or whose I/O */
	const char *process;  /* whose I/O */
	uint32_t pid;
	double share;     /* of the disk's bytes, or of the CPU's time; or 0 */
	bool by_requests; /* the share is of the disk's requests */
};

struct cause {
	nanos_t duration, totals[N_ACTIVITIES];
	enum activity activity; /* the largest */
	struct underlying beneath;
	char state[MAX_STATE_TEXT]; /* the daemon's own word for the delay; or empty */

	struct party culprit; /* where most of the activity was */
	nanos_t culprit_time; /* how much; 0 if the request took no time, and so has no culprit */
	const char *object;   /* the file or address that it waited on; or NULL */
	uint64_t futex;       /* or 0 */
	struct party holder;  /* who had what it waited for; of a chain of locks, the last */
	enum held held;
	const char *awaited; /* the peer that had not answered; or NULL */
	bool is_deadlock;
	enum doubt doubt;

	struct party chain[MAX_CHAIN_LISTED]; /* who waited for the culprit, and who for that one */
	uint32_t chain_length;                /* with those that are not listed */
	const char *handoff; /* the key of the hand-off that the request was in; or NULL */

	nanos_t behind; /* the time that went to other requests */
	uint32_t behind_requests;
	nanos_t unread; /* how long its bytes lay in the socket; 0 if that is not known */
	bool incomplete, unfinished;
	bool predates_attach; /* so its duration is a lower bound */
	bool from_spans;      /* nothing is known of its threads, only which span had the time */
};

/* Ever finer ways for two pieces of a path to be in one place. */
enum facet {
	FACET_PROCESS,
	FACET_THREAD,
	FACET_FUNCTION,
	FACET_OBJECT,
	N_FACETS,
};

/* A piece of the path that went to the cause's activity. */
struct suspect {
	const void *piece;
	nanos_t time;
	uint64_t value; /* private */
};

/* Returns equal numbers for pieces that are alike in the facet. */
typedef uint64_t facet_fn(const void *piece, enum facet facet, const void *context);

/*
 * Narrows the suspects down to the process with the most time, then to its thread with the most,
 * and so on. Sets `culprit_time`, and returns the longest piece there, or NULL. Overwrites them.
 */
const void *cause_find_culprit(struct cause *cause, struct suspect *suspects, uint32_t count,
			       facet_fn *facet_of, const void *context);

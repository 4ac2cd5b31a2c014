/*
 * Builds timelines and requests from the event stream. It has no clock: every timeout runs on
 * event time, so a replay gives what the live run gave.
 */
#pragma once

#include "model/request.h"

#define MAX_OPEN_REQUESTS 65536 /* past it the oldest is closed as unfinished */
#define MAX_REQUEST_CALLS 20000 /* later calls are counted, and get no span */
#define MAX_LISTED_CALLS 250000 /* the same, over all open traces */
#define MAX_CALL_DEPTH 2000     /* deeper calls are ignored */
#define MAX_NESTING 64          /* deeper roots are spans */
#define MAX_THREADS 131072      /* further threads are ignored */
#define DEFAULT_HISTORY_BYTES (24 << 20)
#define DEFAULT_UNFINISHED_AFTER (90 * SECOND)

struct model_options {
	nanos_t unfinished_after;
	size_t history_bytes;
	/* A trace has closed. Its calls and history last until this returns, unless it is held. */
	void (*on_request)(struct request *outermost, void *context);
	/* After each tick's requests. `last` is set once, by model_finish(). */
	void (*on_tick)(nanos_t now, bool last, void *context);
	void *context;
};

/* Others may read it. Only the model's own files change it. */
struct model {
	struct model_options options;
	GPtrArray *sources;   /* by number */
	GPtrArray *timelines; /* every retained one */
	GQueue requests;      /* open, closed but not yet delivered, or held; oldest first */
	GPtrArray *closed;    /* they wait for the next tick, which tells of any loss */
	struct table keys, streams, connections;
	GHashTable *parked;
	GQueue parked_calls; /* oldest first */
	nanos_t started, now;
	nanos_t pin;
	nanos_t lossy_until; /* the last tick that reported lost events */
	nanos_t paused_since, paused_time;
	nanos_t longest; /* of the finished requests */
	nanos_t next_sweep;
	uint64_t serials;
	uint32_t open_requests, listed_calls;
	uint64_t events, requests_closed, requests_dropped;
	size_t history_bytes;
};

struct model *model_new(const struct model_options *options);
void model_free(struct model *model);
typedef struct model Model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

void model_add(struct model *model, const struct event *event);

/* The stream is over. Requests that have been open unusually long close as unfinished. */
void model_finish(struct model *model);

/* Keeps a delivered trace's calls and history until it is released. */
void model_hold(struct request *outermost);
void model_release(struct model *model, struct request *outermost);

/* Keeps history from `since` on, whatever the requests need; NEVER for no more than they do. */
static inline void model_pin(struct model *model, nanos_t since)
{
	model->pin = since;
}

/* The part of the time in which calls were probed. */
double model_coverage(const struct model *model);

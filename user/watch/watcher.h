/*
 * The decisions of `waitspan watch`, from a light capture's events and samples: when to take a
 * look, which is a full trace by someone else; when to end it; and what is an incident. It has no
 * clock, so all its times are the stream's. docs/watch.md has the rules in a user's words.
 */
#pragma once

#include "event/event.h"
#include "event/thread_sample.h"
#include "model/activity.h"
#include "watch/latencies.h"

#define LONGEST_LOOK (30 * SECOND)

/* The leading incident that a look has found so far. */
struct look_finding {
	nanos_t start, end, worst; /* with the head start; `end` is that of its latest incident */
	bool lasts;
	uint64_t requests, stuck;
	enum activity activity;
	enum reason reason;
	uint32_t pid, tid; /* the culprit; or 0 */
	char *details;     /* for whoever tells of it */
};

struct watch_incident {
	nanos_t start, end, worst; /* `end` is as far as it is known, while it lasts */
	uint64_t requests, stuck;
	enum activity activity;
	enum reason reason;
	uint32_t pid;
	char *details;       /* a finding's; NULL if no look has found its cause */
	nanos_t traced_from; /* by the look whose files it has; or 0 */
	bool was_refused;    /* a look, by the budget */
};

struct watch_counts {
	struct latencies latencies;
	uint64_t incidents[N_ACTIVITIES][N_REASONS]; /* that have ended */
	bool has_incident;
	enum activity activity; /* these two are its */
	enum reason reason;
	uint32_t stuck, processes;
	uint64_t starts; /* of processes, other than by a watched one */
	uint64_t looks, fruitless_looks, refused_looks;
	uint64_t requests_lost, events_lost;
	nanos_t looking_time, probed_time, probe_cost, credit;
};

enum incident_step {
	WATCH_STARTED,
	WATCH_TRACED, /* the files of the look that has just ended are its */
	WATCH_ENDED,
};

struct watcher_options {
	nanos_t threshold;
	double budget; /* the share of the time that may go to looks */

	/* False if there is nobody to take it just now. `pids` is a GArray, the most urgent first.
	 */
	bool (*start_look)(const GArray *pids, nanos_t since, void *context);
	void (*stop_look)(void *context);
	void (*tell)(const struct watch_incident *incident, enum incident_step step, void *context);
	void *context;
};

struct watcher;

struct watcher *watcher_new(const struct watcher_options *options);
void watcher_free(struct watcher *watcher);

/* An event_fn. */
void watcher_add_event(const struct event *event, void *watcher);
/* Takes the threads' samples, and decides. Requests are judged as of `events_until`. */
void watcher_review(struct watcher *watcher, const struct thread_sample *samples, size_t count,
		    nanos_t now, nanos_t events_until);

/* What comes of a look, in this order. Each look that was started ends, if only by failing. */
void watcher_look_began(struct watcher *watcher, nanos_t at);
void watcher_add_finding(struct watcher *watcher, const struct look_finding *finding, nanos_t now);
void watcher_look_ended(struct watcher *watcher, bool has_failed, nanos_t now);

/* This process has been stopped, so nothing is known of what the threads did meanwhile. */
void watcher_resume(struct watcher *watcher);

/* Tells of the incident that lasts, if any, as ended. No look is under way. */
void watcher_finish(struct watcher *watcher);

const struct watch_counts *watcher_counts(const struct watcher *watcher);

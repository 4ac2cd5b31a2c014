/*
 * An incident is a run of slow requests, near in time, with one cause; or a stop that no request
 * saw. This finds them among all requests, kept or not, in bounded memory. docs/views.md has the
 * rules in a user's words.
 */
#pragma once

#include "summary/overview.h"

#define MAX_INCIDENTS 256 /* past it, the cause that recurs most gives up its mildest */
#define INCIDENT_GAP SECOND
#define LEAST_STOP (100 * MILLISECOND) /* that is an incident by itself */

struct incidents;

/* `slower_than` is what counts as slow; 0 is far above what is usual for that kind of request. */
struct incidents *incidents_new(nanos_t slower_than);
/* Before the first request, in place of that. */
void incidents_set_threshold(struct incidents *incidents, nanos_t slower_than);
void incidents_free(struct incidents *incidents);

/* Learns what is usual from a request, and says whether it is slow. */
bool incidents_judge(struct incidents *incidents, struct likeness kind, const struct cause *cause);

/*
 * Adds a slow request, which began at `start` from 1970. If it is its incident's slowest, returns
 * that, to be given to incidents_set_worst() at once.
 */
struct incident *incidents_add(struct incidents *incidents, struct likeness kind, nanos_t start,
			       const struct cause *cause);
/* `head` may be a root alone. `gain` is from path_gain(), or 0. */
void incidents_set_worst(struct incidents *incidents, struct incident *incident, struct trace *head,
			 nanos_t gain, bool has_rival);
/* The whole trace of a request that was given as a head. It is ignored unless still wanted. */
void incidents_complete(struct incidents *incidents, struct trace *trace);
/* That trace has been exported, so a link to it will work. */
void incidents_note_kept(struct incidents *incidents, const struct trace *trace);

/*
 * Fills in the overview's incidents, with its troubles and blocked threads, which are there
 * already. `open` holds the heads of the requests that are stuck and not yet added; or is NULL.
 */
void incidents_report(const struct incidents *incidents, const GPtrArray *open,
		      struct overview *overview);

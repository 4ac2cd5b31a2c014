/*
 * The path that a typical request takes, with the spread of each step over all requests.
 *
 * It is always the path of one real request, of the name that took the most time: the one whose
 * steps most others share. Steps match between requests by process, thread and function, with the
 * numbers left out of the first two, since any of a pool's threads or a cluster's daemons may serve
 * one.
 */
#pragma once

#include "trace/trace.h"

/* Past these, a fair sample of the requests stands for all, and new names are "(other)". */
#define ROUTES_MAX_REQUESTS 1000
#define ROUTES_MAX_TEXT ((size_t)4 << 20)

struct spread {
	nanos_t median, p99;
};

struct route_step {
	const char *host;
	const char *process, *process_kind; /* "osd.1", or "osd.*" if it varies; and "osd.*" */
	const char *thread, *thread_kind;
	unsigned hop;
	const char *call; /* a probed function or mark, or "" */
	enum activity activity;
	enum edge_kind arrival;
	const char *key;    /* or "" */
	struct spread time; /* over the requests that have this step */
	double share;       /* how many do */
	bool minor;         /* a moment beside a probed call, not worth a box */
};

struct route {
	const char *name;
	uint64_t requests; /* of that name */
	struct spread time;
	GArray *steps; /* empty if there were no requests */
};

struct routes;

struct routes *routes_new(void);
struct routes *routes_ref(struct routes *routes);
/* Gives up one reference. */
void routes_free(struct routes *routes);

/* Counts a request. True if it falls into the sample: then add its trace, with edges, at once. */
bool routes_offer(struct routes *routes, const char *name);
void routes_add(struct routes *routes, const struct trace *trace);

/* Of the `preferred` name, if there is one and it occurs. Its text belongs to `routes`. */
struct route *routes_typical(const struct routes *routes, const char *preferred);
void route_free(struct route *route);
typedef struct route Route;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Route, route_free)

/*
 * The model turns the event stream into a timeline for each thread, and requests that run across
 * them. It has no clock: every timeout runs on event time, so a replay gives what the live run
 * gave.
 */
#pragma once

#include "model/state.h"

struct model *model_new(const struct model_options *options);
void model_free(struct model *model);
typedef struct model Model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

void model_add(struct model *model, const struct event *event);

/* The stream is over, so what its last events show need not wait for a tick. */
void model_settle(struct model *model);
/* The same, and then requests that have been open unusually long close as unfinished. */
void model_finish(struct model *model);

/* Keeps a delivered request's calls and history until it is released. */
void model_hold(struct request *outermost);
void model_release(struct model *model, struct request *outermost);

/* Keeps history from `since` on, whatever the requests need; NEVER for no more than they do. */
static inline void model_pin(struct model *model, nanos_t since)
{
	model->pin = since;
}

/* The part of the time in which calls were probed, on average over the sources. */
double model_coverage(const struct model *model);

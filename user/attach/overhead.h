/* Keeps the probes' cost in bounds: asks the guard from time to time, and acts on what it says. */
#pragma once

#include "attach/guard.h"
#include "attach/probe_manager.h"
#include "drain/stream.h"

struct overhead {
	struct guard *guard;
	struct hooks *hooks;
	struct probe_manager *manager;
	struct stream *stream;
	struct notices *notices;
	double limit, duty;
	nanos_t probing_since; /* NEVER between the turns of a duty cycle */
	nanos_t probed_for;    /* before that, since the last review */
};

/* The duty cycle has turned. */
void overhead_note_turn(struct overhead *overhead, nanos_t time, bool is_probing);

/* Call after each drain, with the time up to which all records have been read. */
void overhead_review(struct overhead *overhead, nanos_t time);

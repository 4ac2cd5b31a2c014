/*
 * A request whose `end` has not come is either waiting or lost: it left by a way that has no probe.
 *
 * It counts as lost when its thread has gone back to waiting for the next request, at a point after
 * which requests have only ever ended at once. Where they have been seen to go on later or on
 * another thread, it may be in a queue. The verdict is not final: an end that comes after all
 * counts.
 */
#pragma once

#include "model/request.h"

/* Learns from each hit of a request, and from the one that ends it, what follows what. */
void lost_note_hit(struct call *call);
void lost_note_end(const struct call *call);

bool request_seems_lost(const struct request *outermost);

/* Whether it is open, and nothing suggests that its end was merely missed. */
bool request_is_stuck(const struct request *outermost);

/* A hit has shown that its daemon keeps it no longer. It is lost, unless its end is on the way. */
void lost_note_let_go(struct request *request);

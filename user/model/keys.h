/*
 * A key follows a request through a queue: a hit hands it on under a value, such as a job's
 * address, and a later hit with that value takes it up. This is the table of those values.
 */
#pragma once

#include "model/state.h"

struct key_match {
	struct request *request; /* NULL if nothing was found */
	struct handoff handoff;
};

/* Over those lines' fields of one kind; FIELD_TO looks its values up as FIELD_FROM does. */
struct key_match keys_find(struct model *model, const struct timeline *timeline,
			   const struct known_probe *probe, const struct event *event,
			   enum field_kind kind, uint16_t lines);
/* Applies the hit's `to` and `send` fields, and notes that it joined its `from` values. */
void keys_record(struct model *model, struct call *call, const struct event *event);
/* The hit's `from` values stand for no request any more. */
void keys_release(struct model *model, const struct timeline *timeline,
		  const struct known_probe *probe, const struct event *event);
/* The one thread that has ever taken a request up after such a hit, if there is one; else 0. */
uint32_t keys_sole_consumer(const struct call *call);
void keys_forget(struct model *model, struct request *outermost);

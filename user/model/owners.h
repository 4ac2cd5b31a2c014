/* Whose call is it: the rules that give each hit to a request. docs/requests.md states them. */
#pragma once

#include "model/state.h"

/* The new call, which belongs to whichever request the rules give, and may start or end it. */
struct call *owners_add_hit(struct model *model, struct timeline *timeline,
			    struct known_probe *probe, const struct event *event);

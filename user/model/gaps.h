/*
 * A gap is a time in which a probe, or all of them, is out. Calls and requests that are open when
 * it starts may never be seen to end, and those that overlap it are incomplete. progress.h has what
 * is reported in their place.
 */
#pragma once

#include "model/state.h"

void gaps_change_probe(struct model *model, struct source *source,
		       const struct probe_state_event *event);

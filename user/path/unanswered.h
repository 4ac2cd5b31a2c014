/* A request that has sent a message, and has had no answer, is wherever that message has got to. */
#pragma once

#include "path/explain.h"

/* Adds the time from `since` until `now` to the path. */
void unanswered_explain(struct path *path, const struct model *model, const struct call *question,
			const struct request *request, nanos_t since, nanos_t now);

/* Threads and processes coming and going, and how much history they keep. */
#pragma once

#include "model/state.h"

/* The live thread with that id, or NULL. */
static inline struct timeline *threads_find(const struct source *source, uint32_t tid)
{
	struct timeline *timeline = table_get(&source->threads, tid);

	return timeline && timeline->exited == NEVER ? timeline : NULL;
}

void threads_define_process(struct model *model, struct source *source, const struct event *event);
void threads_define(struct model *model, struct source *source, const struct event *event);
void threads_exit(struct model *model, struct timeline *timeline, nanos_t now);
/* Forgets what ended before `horizon`, and coarsens the rest if it is over the budget. */
void threads_prune(struct model *model, nanos_t horizon);

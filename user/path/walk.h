/* One hop of a path while explain.c and running.c give it segments. */
#pragma once

#include "path/explain.h"

struct walk {
	struct path *path;
	const struct model *model;
	const struct timeline *timeline;
	uint32_t hop;
	int depth;
	struct position *moved; /* NULL where the spine may not move */
};

static inline void emit(const struct walk *walk, struct segment segment)
{
	if (segment.start >= segment.end)
		return;
	segment.hop = walk->hop;
	segment.timeline = walk->timeline;
	if (!segment.context)
		segment.context = timeline_context_at(walk->timeline, segment.start);
	*vector_push(&walk->path->segments) = segment;
}

static inline void emit_unknown(const struct walk *walk, nanos_t from, nanos_t to)
{
	emit(walk, (struct segment){ .start = from, .end = to, .activity = ACTIVITY_UNKNOWN });
}

/* A time in which the thread had no wait. */
void explain_running(const struct walk *walk, nanos_t from, nanos_t to);

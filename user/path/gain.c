#include "path/gain.h"

#define MAX_CALLS_TRIED 64

static nanos_t time_in(const struct path *path, enum activity activity, nanos_t from, nanos_t to)
{
	nanos_t time = 0;

	array_each(const struct interval, segment, &path->segments)
		if (segment->activity == activity)
			time += MAX(0, MIN(to, segment->end) - MAX(from, segment->start));
	return time;
}

static bool was_on_path(const struct path *path, const struct timeline *timeline, nanos_t when)
{
	array_each(const struct hop, hop, &path->hops)
		if (hop->timeline == timeline && hop->kind != HOP_HANDOFF && hop->start < when &&
		    when <= hop->end)
			return true;
	return false;
}

/* A branch that ended while the path was still held up did not depend on that. */
nanos_t path_gain(const struct path *path, enum activity activity, bool *has_rival)
{
	const struct request *outermost = path->outermost;
	nanos_t whole = time_in(path, activity, 0, NEVER), gain = whole;

	for (uint32_t i = 0; i < MIN(outermost->n_calls, MAX_CALLS_TRIED); i++) {
		const struct call *call = outermost->calls[i];
		nanos_t end = call->is_root ? call->request->end : call->end;
		const struct timeline *thread =
			call->is_root ? call->request->ended_on : call->timeline;

		if (end != NEVER && end > call->start && time_in(path, activity, end, end + 1) &&
		    !was_on_path(path, thread, end))
			gain = MIN(gain, whole - time_in(path, activity, call->start, end));
	}
	*has_rival = gain < whole - whole / 5;
	return gain;
}

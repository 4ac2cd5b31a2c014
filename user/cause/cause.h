/* What a path comes to: its totals, its cause and its culprit, and all that in words. */
#pragma once

#include "path/path.h"

/* Where time was spent. The names are interned, and may be NULL, but for the first two. */
struct place {
	const char *process, *thread;
	const char *outer; /* the outermost probed call, if that isn't `function` */
	const char *function;
	const char *syscall;
	enum activity activity;
};

/* For a place that holds references to its names. */
void place_unref(const struct place *place);

struct verdict {
	nanos_t duration;
	nanos_t totals[N_ACTIVITIES];
	enum activity cause;
	const struct segment
		*culprit; /* the longest where most of the cause was; NULL if no time */
	nanos_t behind;
	uint32_t behind_requests;
};

/* The thread to blame for the segment: for `peer`, the one waited for. */
const struct timeline *segment_thread(const struct segment *segment);
struct place segment_place(const struct segment *segment);
/* The file, address or futex, or who had the CPU; or NULL. Free it. */
char *segment_object(const struct segment *segment);
/* Equal for segments with the same object, and 0 for none; much cheaper than its text. */
uint64_t segment_object_id(const struct segment *segment);

/* "rocksdb:high in FlushJob::Run, fdatasync /db/000042.sst". `object` may be NULL. Free it. */
char *place_text(const struct place *place, const char *object);

/* The path's segments may have been rounded, and some left empty. */
void verdict_reach(struct verdict *verdict, const struct path *path);
/* One sentence that tells the chain from the request to the culprit. Free it. */
char *verdict_sentence(const struct verdict *verdict, const struct path *path);

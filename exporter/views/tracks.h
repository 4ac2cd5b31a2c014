/*
 * A trace laid out in rows on a time axis. Each lane is a track, under the same index. Spans on no
 * lane, as imported ones are, get a further track for each process.
 */
#pragma once

#include "trace/trace.h"

/* Calls that would need a further row are counted, and left out. */
#define TRACK_MAX_ROWS 64

struct track_call {
	nanos_t start, end;
	uint32_t row;
	uint32_t span; /* or NO_INDEX */
	const char *name;
	bool own; /* it belongs to this trace's request */
};

struct track {
	const char *process, *name;
	uint32_t tid;
	GArray *states; /* struct lane_state; or NULL */
	GArray *calls;  /* struct track_call, in start order */
	bool nested;    /* each call lies inside the one above it, as on a real stack */
	uint32_t calls_left_out;
};

struct tracks {
	const struct trace *trace;
	GArray *all;
	uint32_t *of_span;
	nanos_t start, end; /* from the root's start, to the last end of any span */
};

#define tracks_at(tracks, i) (&g_array_index((tracks)->all, struct track, i))

/* The trace must outlive it. */
struct tracks *tracks_new(const struct trace *trace);
void tracks_free(struct tracks *tracks);
typedef struct tracks Tracks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracks, tracks_free)

static inline uint32_t track_of_step(const struct tracks *tracks, const struct step *step)
{
	return step->lane != NO_INDEX ? step->lane : tracks->of_span[step->span];
}

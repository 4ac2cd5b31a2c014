/* The job that runs a profile's `inspect` lines on a thread that waits. */
#pragma once

#include "drain/workers.h"
#include "spec/profile.h"

/* A wait that is over sooner has a waker, which says as much. */
#define INSPECT_AFTER (40 * MILLISECOND)

struct inspection_job {
	struct job job;
	const struct profile *profile;
	const char *name;
	uint32_t tid;
	uint64_t argument;
	nanos_t due; /* once it is submitted, of its repeat */
	bool is_submitted;
	bool was_held, is_held; /* `still_held`, in an earlier run of these lines and in this */
	struct inspection_event found; /* owns its text */
};

struct inspection_job *inspection_job_new(const struct profile *profile, const char *name,
					  pid_t pid, uint32_t tid, uint64_t argument);

/* The same lines once more, for a job that is done. */
struct inspection_job *inspection_job_again(const struct inspection_job *earlier);

/* Redacts a text that was read for the field, in place, and marks it if it was cut. */
void finish_text(const struct spec_field *field, char *text);

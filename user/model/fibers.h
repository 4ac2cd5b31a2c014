/*
 * A fiber that yields takes its open calls, and their request, to whichever thread resumes it. It
 * is known again by the stack pointer with which it left.
 */
#pragma once

#include "model/state.h"

/* Two fibers' stacks are taken to be further apart than this. */
#define FIBER_REACH (12 << 10)

/* Before the thread's calls are parked. */
void fibers_suspend(struct model *model, struct timeline *timeline, uint64_t frame, nanos_t now);
/*
 * The innermost call of the fiber that left with about this stack pointer, for the caller to resume
 * and unref; or NULL. Its request is handed on to this thread.
 */
struct call *fibers_resume(struct model *model, struct timeline *timeline, uint64_t pointer,
			   nanos_t now);
/*
 * The same for a longjmp, whose target may be some way above where the fiber left,
 * and even above some of its calls.
 */
struct call *fibers_jump_to(struct model *model, struct timeline *timeline, uint64_t pointer,
			    nanos_t now);
/* Where switches are not seen: the fiber whose innermost call is just above this stack pointer. */
struct call *fibers_find(struct model *model, struct timeline *timeline, uint64_t pointer);
/* Forgets those whose calls are no longer parked. */
void fibers_sweep(struct model *model);

#include "model/frames.h"

#include "model/carrying.h"
#include "model/fibers.h"
#include "model/keys.h"
#include "model/lifecycle.h"
#include "model/owners.h"

/* Frames further apart than this are on different stacks. */
#define STACK_REACH (1 << 20)
/* The same for the two ends of a longjmp, until the process shows that it has several stacks. */
#define JUMP_REACH (64 << 20)
/* How far below siglongjmp's frame lies that of the longjmp that it calls, in musl. */
#define INNER_JUMP_REACH 256
#define PARKED_TIME SECOND
#define MAX_PARKED 65536
#define MAX_THREADS_SEARCHED 256

static uint64_t reach(const struct timeline *timeline)
{
	return timeline->process->switches_stacks && !timeline->process->shows_switches
		       ? FIBER_REACH
		       : STACK_REACH;
}

static void *parking_key(const struct timeline *timeline, const struct known_probe *probe,
			 uint64_t frame)
{
	return GSIZE_TO_POINTER(
		hash_mix(hash_mix(timeline->process->serial, probe->probe.id), frame));
}

static bool is_open(const struct call *call)
{
	return call->ending == ENDING_NONE;
}

static void unpark(struct model *model, struct call *call)
{
	void *key = parking_key(call->timeline, call->probe, call->frame);
	GList *link = g_hash_table_lookup(model->parked, key);

	g_hash_table_remove(model->parked, key);
	g_queue_delete_link(&model->parked_calls, link);
}

/* The caller holds a reference. */
static void finish(struct model *model, struct call *call, struct timeline *timeline,
		   enum call_ending ending, nanos_t now)
{
	bool parked = call->ending == ENDING_PARKED;

	if (parked)
		unpark(model, call);
	call->end = MAX(now, call->start);
	call->ending = ending;
	g_assert(call->probe->open_calls);
	call->probe->open_calls--;
	lifecycle_call_over(model, call, timeline);
	if (parked)
		call_unref(call);
}

static void give_up(struct model *model, struct call *call, enum call_ending ending)
{
	finish(model, call_ref(call), call->timeline, ending, call->end);
	call_unref(call);
}

static struct call *find_parked(struct model *model, const struct timeline *timeline,
				const struct known_probe *probe, uint64_t frame)
{
	if (!model->parked_calls.length)
		return NULL;
	GList *link = g_hash_table_lookup(model->parked, parking_key(timeline, probe, frame));

	return link ? link->data : NULL;
}

static void park(struct model *model, struct call *call, nanos_t now)
{
	struct call *same = find_parked(model, call->timeline, call->probe, call->frame);

	if (same)
		give_up(model, same, ENDING_UNWOUND);
	else if (model->parked_calls.length >= MAX_PARKED)
		give_up(model, model->parked_calls.head->data, ENDING_UNWOUND);
	call->end = MAX(now, call->start);
	call->ending = ENDING_PARKED;
	g_queue_push_tail(&model->parked_calls, call_ref(call));
	g_hash_table_insert(model->parked, parking_key(call->timeline, call->probe, call->frame),
			    model->parked_calls.tail);
}

static void set_innermost(struct timeline *timeline, struct call *call)
{
	struct call *old = timeline->innermost;

	while (call && !is_open(call))
		call = call->caller;
	timeline->innermost = call_ref(call);
	call_unref(old);
}

static void pop(struct model *model, struct timeline *timeline, enum call_ending ending,
		nanos_t now)
{
	struct call *call = timeline->innermost;

	if (is_open(call) && ending == ENDING_PARKED)
		park(model, call, now);
	else if (is_open(call))
		finish(model, call, timeline, ending, now);
	set_innermost(timeline, call->caller);
}

static void switch_away(struct model *model, struct timeline *timeline, nanos_t now)
{
	if (!timeline->innermost)
		return;
	call_unref(timeline->suspended);
	timeline->suspended = call_ref(timeline->innermost);
	while (timeline->innermost)
		pop(model, timeline, ENDING_PARKED, now);
}

/* Makes the parked call, and the parked calls above it on its stack, the thread's open ones. */
static void resume(struct model *model, struct timeline *timeline, struct call *call, nanos_t now)
{
	call_ref(call);
	switch_away(model, timeline, now);
	for (struct call *up = call; up && up->ending == ENDING_PARKED; up = up->caller) {
		unpark(model, up);
		up->end = NEVER;
		up->ending = ENDING_NONE;
		call_unref(up);
	}
	set_innermost(timeline, call);
	call_unref(call);
}

static bool is_below(const struct timeline *timeline, uint64_t pointer, const struct call *call)
{
	return pointer < call->frame && call->frame - pointer <= reach(timeline);
}

/* Leaves the frames that can't be live when the stack pointer is `pointer`. */
static void leave(struct model *model, struct timeline *timeline, uint64_t pointer,
		  enum call_ending ending, nanos_t now)
{
	struct call *innermost = timeline->innermost;

	if (innermost && is_open(innermost) && is_below(timeline, pointer, innermost))
		return;
	if (!timeline->process->shows_switches && timeline->suspended &&
	    timeline->suspended->ending == ENDING_PARKED &&
	    is_below(timeline, pointer, timeline->suspended)) {
		resume(model, timeline, timeline->suspended, now);
		return;
	}
	if (innermost &&
	    MAX(pointer, innermost->frame) - MIN(pointer, innermost->frame) > reach(timeline)) {
		if (!timeline->process->shows_switches)
			fibers_suspend(model, timeline, innermost->frame, now);
		switch_away(model, timeline, now);
	}
	if (!timeline->innermost && !timeline->process->shows_switches) {
		struct call *call = fibers_find(model, timeline, pointer);

		if (call)
			resume(model, timeline, call, now);
		call_unref(call);
	}
	while (timeline->innermost &&
	       (timeline->innermost->frame <= pointer || !is_open(timeline->innermost)))
		pop(model, timeline, ending, now);
}

void frames_seen_at(struct model *model, struct timeline *timeline, uint64_t pointer, nanos_t now)
{
	leave(model, timeline, pointer, ENDING_PARKED, now);
	carrying_record(timeline, now);
}

void frames_enter(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct known_probe *probe =
		source_lookup(timeline->process->source->probes, event->call.probe);
	uint64_t frame = event->call.frame;

	if (!probe || probe->is_out)
		return;
	probe->hits++;
	if (frame)
		leave(model, timeline, frame - 1, ENDING_PARKED, event->time);
	if (probe->probe.timed) {
		struct call *stale = find_parked(model, timeline, probe, frame);

		/* Only a tail call shares its caller's frame. */
		while (timeline->innermost && timeline->innermost->frame == frame &&
		       (!timeline->innermost->in_tail_call || timeline->innermost->probe == probe))
			pop(model, timeline, ENDING_UNWOUND, event->time);
		if (stale)
			give_up(model, stale, ENDING_UNWOUND);
	}
	if (timeline->innermost && timeline->innermost->depth >= MAX_CALL_DEPTH)
		return;

	struct call *call = owners_add_hit(model, timeline, probe, event);

	if (call->kind == CALL_TIMED) {
		probe->open_calls++;
		set_innermost(timeline, call);
	}
	call_unref(call);
	carrying_record(timeline, event->time);
}

static struct call *find_open(const struct timeline *timeline, const struct known_probe *probe,
			      uint64_t frame)
{
	for (struct call *call = timeline->innermost; call && call->frame <= frame;
	     call = call->caller)
		if (call->frame == frame && call->probe == probe && is_open(call))
			return call;
	return NULL;
}

/* A fiber may finish on another thread before the one that it began on has done anything else. */
static void park_elsewhere(struct model *model, const struct timeline *timeline,
			   const struct known_probe *probe, const struct event *event)
{
	if (timeline->process->threads.length > MAX_THREADS_SEARCHED)
		return;
	for (GList *link = timeline->process->threads.head; link; link = link->next) {
		if (find_open(link->data, probe, event->call.frame)) {
			switch_away(model, link->data, event->time);
			carrying_record(link->data, event->time);
		}
	}
}

static struct call *find_exiting(struct model *model, struct timeline *timeline,
				 const struct known_probe *probe, const struct event *event)
{
	struct call *call = find_open(timeline, probe, event->call.frame);

	if (call || !probe->open_calls)
		return call;
	if (!find_parked(model, timeline, probe, event->call.frame))
		park_elsewhere(model, timeline, probe, event);
	if (!(call = find_parked(model, timeline, probe, event->call.frame)))
		return NULL;
	/* One stack set aside and taken up again may be no more than a signal handler's doing. */
	if (call != timeline->suspended || timeline->innermost)
		timeline->process->switches_stacks = true;
	resume(model, timeline, call, event->time);
	return call;
}

static void end_tail_callers(struct model *model, struct timeline *timeline,
			     const struct event *event, enum call_ending ending)
{
	while (timeline->innermost && timeline->innermost->in_tail_call &&
	       timeline->innermost->frame == event->call.frame)
		pop(model, timeline, ending, event->time);
}

void frames_exit(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct known_probe *probe =
		source_lookup(timeline->process->source->probes, event->call.probe);
	struct call *call = probe ? find_exiting(model, timeline, probe, event) : NULL;
	enum call_ending ending = event->call.exit == EXIT_TAIL ? ENDING_TAIL_CALL : ENDING_RETURN;

	if (!call)
		return;
	while (timeline->innermost != call)
		pop(model, timeline, ENDING_PARKED, event->time);
	if (event->call.n_values) {
		call_add_attributes(call, &event->call);
		keys_record(model, call, event);
	}
	if (event->call.exit == EXIT_TAIL_PENDING) {
		call->in_tail_call = true;
	} else {
		pop(model, timeline, ending, event->time);
		end_tail_callers(model, timeline, event, ending);
	}
	carrying_record(timeline, event->time);
}

/* Whether a longjmp stays on the stack that has the thread's open calls. */
static bool stays_on_stack(const struct timeline *timeline, uint64_t from, uint64_t to)
{
	const struct call *innermost = timeline->innermost, *outermost = innermost;

	while (outermost->caller && is_open(outermost->caller))
		outermost = outermost->caller;

	/* It may start on a signal's own stack. */
	uint64_t lowest =
		is_below(timeline, from, innermost) ? from : innermost->frame - FIBER_REACH;

	return to >= lowest &&
	       to <= outermost->frame + (timeline->process->jumps_down ? FIBER_REACH : JUMP_REACH);
}

/* Coroutines may switch by longjmp. False if this one is nothing but a repeat. */
static bool follow_jump(struct model *model, struct timeline *timeline, uint64_t from, uint64_t to,
			nanos_t now)
{
	struct process *process = timeline->process;

	if (from < timeline->jumped_from && timeline->jumped_from - from < INNER_JUMP_REACH)
		return false;
	timeline->jumped_from = 0;
	process->jumps_down |= to < from;
	if (timeline->innermost && stays_on_stack(timeline, from, to))
		return true;

	struct call *call = fibers_jump_to(model, timeline, to, now);

	if (call || (timeline->innermost && process->jumps_down))
		process->switches_stacks = process->shows_switches = true;
	if (call || timeline->innermost)
		timeline->jumped_from = from;
	fibers_suspend(model, timeline, from, now);
	switch_away(model, timeline, now);
	if (call)
		resume(model, timeline, call, now);
	call_unref(call);
	return true;
}

void frames_unwind(struct model *model, struct timeline *timeline, const struct event *event)
{
	bool thrown = event->call.exit == EXIT_THROWN;
	uint64_t from = timeline->jumping_from;

	timeline->jumping_from = event->call.exit == EXIT_JUMPING ? event->call.frame : 0;
	if (event->call.exit == EXIT_JUMPING ||
	    (thrown && from && !follow_jump(model, timeline, from, event->call.frame, event->time)))
		return;
	if (event->call.exit == EXIT_SWITCHED) {
		timeline->process->switches_stacks = true;
		fibers_suspend(model, timeline, event->call.frame, event->time);
		switch_away(model, timeline, event->time);
		carrying_record(timeline, event->time);
		return;
	}
	if (event->call.exit == EXIT_RESUMED) {
		struct call *call = fibers_resume(model, timeline, event->call.frame, event->time);

		timeline->process->shows_switches = true;
		if (call)
			resume(model, timeline, call, event->time);
		call_unref(call);
		carrying_record(timeline, event->time);
		return;
	}
	if (!thrown) {
		leave(model, timeline, event->call.frame - 1, ENDING_PARKED, event->time);
		end_tail_callers(model, timeline, event, ENDING_RETURN);
	}
	leave(model, timeline, event->call.frame, thrown ? ENDING_UNWOUND : ENDING_PARKED,
	      event->time);
	carrying_record(timeline, event->time);
}

void frames_end(struct model *model, struct timeline *timeline, const struct known_probe *probe,
		enum call_ending ending, nanos_t now)
{
	for (struct call *call = timeline->innermost; call; call = call->caller)
		if (is_open(call) && (!probe || call->probe == probe))
			finish(model, call, timeline, ending, now);
	set_innermost(timeline, timeline->innermost);
	if (!probe)
		call_unref(g_steal_pointer(&timeline->suspended));
	carrying_record(timeline, now);
}

void frames_end_parked(struct model *model, const struct source *source,
		       const struct known_probe *probe, enum call_ending ending)
{
	for (GList *link = model->parked_calls.head, *next; link; link = next) {
		struct call *call = link->data;

		next = link->next;
		if ((!source || call->timeline->process->source == source) &&
		    (!probe || call->probe == probe))
			give_up(model, call, ending);
	}
}

void frames_finish(struct model *model)
{
	for (GList *link = model->parked_calls.head, *next; link; link = next) {
		struct call *call = link->data;

		next = link->next;
		if (!call->timeline->process->shows_switches)
			give_up(model, call, ENDING_UNWOUND);
	}
}

void frames_expire(struct model *model)
{
	fibers_sweep(model);
	for (GList *link = model->parked_calls.head, *next; link; link = next) {
		struct call *call = link->data;
		bool may_return = call->timeline->process->switches_stacks ||
				  call == call->timeline->suspended;

		next = link->next;
		if (model->now - call->end >=
		    (may_return ? model->options.unfinished_after : PARKED_TIME))
			give_up(model, call, ENDING_UNWOUND);
	}
}

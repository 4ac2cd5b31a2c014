#include "model/progress.h"

#include "model/carrying.h"
#include "model/idle.h"
#include "model/stalls.h"

#define LONG_RUN (GAP_STALL / 10)
/* This many short runs show that a thread is not one that spins. */
#define MIN_SHORT_RUNS 2

/* Whether probes have been out since it was last known what the thread was at. */
static bool is_in_gap(const struct timeline *timeline)
{
	return timeline->process->source->blind_until > timeline->worker.progress.in_step;
}

/* Whether nothing has yet shown what it was at when we attached. */
static bool is_new_to_us(const struct timeline *timeline)
{
	return !timeline->worker.progress.was_in_step && !timeline->creator;
}

/* Whether the thread may be in a request that no probe saw it take up. */
static bool is_unprobed(const struct timeline *timeline)
{
	return is_in_gap(timeline) && !carrying_request(timeline);
}

static bool may_hide_stall(const struct timeline *timeline)
{
	return is_unprobed(timeline) || is_new_to_us(timeline);
}

/* Whether a long time with no sign of progress is unlike it. */
static bool is_usually_brisk(const struct progress *progress)
{
	return (progress->answers || !progress->batches) &&
	       (progress->short_runs >= MIN_SHORT_RUNS || progress->has_cut_request);
}

/* Whether only its sockets and idle waits count as progress, so that many waits make one stall. */
static bool is_judged_by_answers(const struct progress *progress)
{
	return progress->answers && is_usually_brisk(progress);
}

/* A short turn of probes may have seen none of its requests, but a stack can. */
static bool serves(struct timeline *timeline)
{
	struct progress *progress = &timeline->worker.progress;

	for (uint32_t i = history_before(&timeline->samples, progress->at);
	     !progress->serves && i < timeline->samples.len; i++)
		progress->serves = timeline_sample(timeline, i)->kind != SAMPLE_WAKER &&
				   idle_stack_shows_request(timeline->process->source,
							    timeline_sample(timeline, i)->stack);
	return progress->serves;
}

/* The thread has made no progress up to `until`. */
static void check(struct model *model, struct timeline *timeline, nanos_t until, bool unprobed)
{
	const struct progress *progress = &timeline->worker.progress;

	/* With the probes in, a stack that is inside a root which has not been hit is proof enough.
	 */
	bool predates_attach = is_new_to_us(timeline) && !is_in_gap(timeline);
	bool is_unusual = unprobed && (progress->waits_in_work || is_usually_brisk(progress));

	if (until - progress->at >= stalls_least(timeline, progress->at) &&
	    (predates_attach || is_unusual) && serves(timeline))
		stalls_open(model, timeline, progress->at);
}

static void end_stall(struct model *model, struct timeline *timeline, nanos_t end)
{
	const struct request *stall = timeline->worker.stall;

	if (stall)
		stalls_end(model, timeline, end, stalls_least(timeline, stall->root.start));
}

/* It showed progress at `now`, and has been at work again since `resumed`. */
static inline void advance(struct model *model, struct timeline *timeline, nanos_t now,
			   nanos_t resumed)
{
	struct progress *progress = &timeline->worker.progress;

	if (now - progress->at >= GAP_STALL / 4 &&
	    now - progress->at >= stalls_least(timeline, progress->at))
		check(model, timeline, now, is_unprobed(timeline));
	/* One that is known to be a statement lasts until its thread answers, however often it
	 * wakes. */
	if (timeline->worker.stall &&
	    (!timeline->worker.stall->blocker || timeline->worker.sockets.at == now))
		end_stall(model, timeline, now);
	progress->at = MAX(progress->at, resumed);
	progress->waits_in_work = progress->has_cut_request = false;
}

/* A run is the time between blocking or using a socket, and doing so again. */
static void end_run(struct timeline *timeline, nanos_t end, nanos_t next_start, bool blocked)
{
	struct progress *progress = &timeline->worker.progress;
	bool is_long = end - progress->run_start >= LONG_RUN;

	if (end > progress->run_start && blocked && !is_long)
		progress->short_runs = MIN(progress->short_runs + 1, MIN_SHORT_RUNS);
	else if (is_long && !progress->taken && !is_unprobed(timeline) &&
		 !carrying_request(timeline))
		progress->short_runs = 0;
	progress->run_start = MAX(progress->run_start, next_start);
	progress->taken = false;
}

void progress_add_hit(struct model *model, struct timeline *timeline, const struct event *event,
		      bool had_request)
{
	struct progress *progress = &timeline->worker.progress;
	const struct request *after = carrying_request(timeline);
	const struct known_probe *probe =
		had_request ? NULL
			    : source_lookup(timeline->process->source->probes, event->call.probe);
	bool is_serving =
		probe && event->type == EVENT_ENTER && probe->serving_lines & event->call.lines;
	bool takes_up = !had_request && (after || is_serving);

	/* The return of a root whose entry was not seen. */
	if (probe && probe->root_lines && event->type == EVENT_EXIT && timeline->worker.stall)
		advance(model, timeline, event->time, event->time);
	if (!takes_up && (!had_request || after))
		return;
	if (takes_up) {
		/* It has a request again, but up to this hit it may have had an unseen one. */
		progress->serves |= !is_new_to_us(timeline) || is_in_gap(timeline);
		check(model, timeline, event->time, is_in_gap(timeline));
		idle_note_request(timeline);
		progress->batches |=
			progress->taken && event->time - progress->run_start >= LONG_RUN;
		progress->taken = true;
	} else {
		progress->at = event->time; /* the request that it leaves has told its own time */
	}
	advance(model, timeline, event->time, event->time);
	progress->in_step = event->time;
	progress->serves = progress->was_in_step = true;
}

void progress_add_message(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct progress *progress = &timeline->worker.progress;

	advance(model, timeline, event->time, event->time);
	end_run(timeline, event->time, event->time, false);
	progress->answers |= event->type == EVENT_SEND && event->message.flags & MESSAGE_SERVER;
}

/* One that began before the attach is one request, however often its waits time out. */
static bool is_in_earlier_request(const struct timeline *timeline)
{
	return timeline->worker.stall && timeline->worker.stall->predates_attach;
}

/* The thread is held up from `start` to `end`, which is NEVER while that lasts. */
static void add_holdup(struct model *model, struct timeline *timeline, nanos_t start, nanos_t end)
{
	struct progress *progress = &timeline->worker.progress;
	bool stands_alone = !is_judged_by_answers(progress) && !is_in_earlier_request(timeline);

	if (stands_alone && start > progress->at)
		advance(model, timeline, start, start);
	progress->waits_in_work = stands_alone || end == NEVER;
	if (stands_alone && end != NEVER)
		advance(model, timeline, end, end);
}

void progress_add_wait(struct model *model, struct timeline *timeline, const struct wait *wait,
		       const struct wait_event *event)
{
	struct progress *progress = &timeline->worker.progress;
	bool is_open = wait->marks & MARK_OPEN;
	nanos_t woken = CLAMP(wait->woken, wait->start, model->now);
	nanos_t end = is_open ? model->now : wait->end;

	if (event->state == WAIT_UNSEEN || event->flags & WAIT_END_UNSEEN) {
		progress_add_loss(model, timeline, end);
		return;
	}
	progress->seen_at = end;
	if (event->state == WAIT_BLOCKED || event->state == WAIT_STOPPED) {
		enum wait_purpose purpose =
			idle_add_wait(timeline, wait, event, is_unprobed(timeline));

		/* A wait that is listed again, or ends, keeps the verdict that it had. */
		if (purpose == PURPOSE_WORK || progress->waits_in_work ||
		    (timeline->innermost && is_in_earlier_request(timeline))) {
			add_holdup(model, timeline, wait->start, wait->end);
			end_run(timeline, wait->start, end, true);
			return;
		}
		if (purpose == PURPOSE_UNCLEAR &&
		    woken - wait->start >= stalls_least(timeline, wait->start) &&
		    may_hide_stall(timeline)) {
			progress->unclear_start = wait->start;
			progress->unclear_end = end;
		}
		advance(model, timeline, wait->start, woken);
		end_run(timeline, wait->start, end, true);
		if (purpose == PURPOSE_IDLE) {
			progress->in_step = woken;
			progress->was_in_step = true;
		}
	}
	if (end - woken >= stalls_least(timeline, woken) || progress->waits_in_work)
		add_holdup(model, timeline, woken, wait->end);
}

void progress_add_loss(struct model *model, struct timeline *timeline, nanos_t now)
{
	struct progress *progress = &timeline->worker.progress;

	/* A stall that had been seen lasted at least until then. */
	if (timeline->worker.stall) {
		timeline->worker.stall->incomplete = true;
		end_stall(model, timeline, MAX(timeline->ran_at, progress->seen_at));
	}
	progress->at = progress->run_start = now;
	progress->waits_in_work = false;
}

bool progress_take_over(const struct model *model, struct timeline *timeline)
{
	struct progress *progress = &timeline->worker.progress;

	progress->has_cut_request = model->now - progress->at >= LONG_RUN;
	return model->now - progress->at >= GAP_STALL;
}

/* A wait's stack comes after the wait. */
static void settle_unclear_wait(struct model *model, struct timeline *timeline)
{
	struct progress *progress = &timeline->worker.progress;
	struct wait wait = { .start = progress->unclear_start, .end = progress->unclear_end };
	const struct known_stack *stack = timeline_wait_stack(timeline, &wait, SAMPLE_WAIT);
	bool shows_request = idle_stack_shows_request(timeline->process->source, stack);

	progress->unclear_end = 0;
	progress->serves |= shows_request;
	if (timeline->worker.stall ||
	    !(shows_request || (progress->serves && idle_stack_shows_lock(stack))))
		return;
	stalls_open(model, timeline, wait.start);
	if (timeline->open_wait.marks && timeline->open_wait.start == wait.start) {
		progress->at = wait.start;
		progress->waits_in_work = true;
	} else if (is_new_to_us(timeline) && timeline->innermost && progress->at <= wait.end) {
		/* It has gone straight on into a probed call, still in that request. */
		progress->at = wait.start;
	} else {
		end_stall(model, timeline, wait.end);
	}
}

nanos_t progress_tick(struct model *model, struct timeline *timeline, nanos_t settled)
{
	struct progress *progress = &timeline->worker.progress;
	const struct wait *open = &timeline->open_wait;

	if (progress->unclear_end && progress->unclear_end <= settled)
		settle_unclear_wait(model, timeline);
	if (!may_hide_stall(timeline) && !progress->unclear_end)
		return NEVER;

	/* Silence proves nothing: a wait is told only when it ends, or is listed once a second. */
	if (!open->marks || progress->waits_in_work)
		check(model, timeline, MAX(timeline->ran_at, progress->seen_at),
		      is_unprobed(timeline));
	if (progress->unclear_end)
		return progress->unclear_start;
	if (open->marks ? !progress->waits_in_work : !progress->serves && !is_in_gap(timeline))
		return NEVER;
	return progress->at;
}

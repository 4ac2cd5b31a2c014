#include "model/stalls.h"

#include "model/idle.h"
#include "model/lifecycle.h"

#define MIN_STALL (5 * MILLISECOND)

void stalls_open(struct model *model, struct timeline *timeline, nanos_t start)
{
	static char *name;

	if (timeline->worker.stall)
		return;

	struct request *stall = lifecycle_open_root(model, timeline, CALL_MARK, start, NULL);

	stall->root.name = name = name ?: name_intern("stall");
	/* It may have begun before the attach. */
	stall->incomplete = stall->predates_attach =
		!timeline->creator && start - timeline->worker.watched_since < MILLISECOND;
	stall->carried = stall->is_stall = true;
	timeline->worker.stall = stall;
}

void stalls_end(struct model *model, struct timeline *timeline, nanos_t end, nanos_t least)
{
	struct request *stall = g_steal_pointer(&timeline->worker.stall);

	if (!stall)
		return;
	if (end - stall->root.start < least)
		lifecycle_abandon(model, stall);
	else
		lifecycle_end_root(model, stall, timeline, NULL, end);
	request_unref(stall);
}

/* Whether a thread with nothing to do could have waited like this, until `end`. */
static bool could_be_idle(const struct timeline *timeline, const struct wait *wait, nanos_t end)
{
	bool was_mostly_blocked = MIN(wait->woken, end) - wait->start >= (end - wait->start) / 2;

	return was_mostly_blocked && idle_is_possible(wait) &&
	       !idle_stack_shows_lock(timeline_wait_stack(timeline, wait, SAMPLE_WAIT));
}

/*
 * A thread that is mostly busy is not an idle worker, unless it polls or sleeps. That is known only
 * if all its waits have been judged.
 */
static bool is_unlike_idling(const struct timeline *timeline, const struct wait *wait)
{
	const struct worker_state *worker = &timeline->worker;

	return timeline->process->source->mode == MODE_STALLS && !(wait->marks & MARK_IDLE) &&
	       worker->idle_time * 2 <= wait->end - worker->watched_since - worker->held_time;
}

static void judge(struct model *model, struct timeline *timeline, const struct wait *wait)
{
	struct worker_state *worker = &timeline->worker;
	bool doubtful = could_be_idle(timeline, wait, wait->end);

	worker->judged = wait->end;
	/* How much earlier history is left depends on the options, and the result must not. */
	if (wait->end < timeline->process->multiplexed_since)
		return;
	if (worker->stall && wait->end <= worker->stall->root.start)
		return;
	if (doubtful)
		worker->idle_time += wait->end - wait->start;
	else if (wait->blocked == ACTIVITY_PEER || wait->blocked == ACTIVITY_STOPPED)
		worker->held_time += wait->woken - wait->start; /* neither idle nor busy */
	if (wait->end - wait->start >= MIN_STALL && !(wait->marks & (MARK_LOST | MARK_COARSE)) &&
	    (!doubtful || is_unlike_idling(timeline, wait)))
		stalls_open(model, timeline, wait->start);
	stalls_end(model, timeline, wait->end, MIN_STALL);
}

void stalls_find(struct model *model, struct timeline *timeline, nanos_t until)
{
	const struct wait *open = &timeline->open_wait;

	for (uint32_t i = history_before(&timeline->waits, timeline->worker.judged);
	     i < timeline->waits.len; i++) {
		if (timeline_wait(timeline, i)->end > until)
			return;
		judge(model, timeline, timeline_wait(timeline, i));
	}
	/* A hang never ends, and so can't wait to be judged until it has. */
	if (open->marks && model->now - open->start >= MIN_STALL &&
	    !could_be_idle(timeline, open, model->now))
		stalls_open(model, timeline, open->start);
}

void stalls_find_earlier(struct model *model, struct timeline *timeline)
{
	const struct wait *open = &timeline->open_wait;
	const struct request *stall = timeline->worker.stall;

	if (stall && stall->predates_attach && timeline->ran_at && timeline->waits.len)
		stalls_end(model, timeline, timeline_wait(timeline, 0)->end,
			   stalls_least(timeline, stall->root.start));
	/* A stop holds idle threads too, and is told as such. */
	if (!timeline->ran_at && !timeline->creator && open->marks &&
	    model->now - open->start >= stalls_least(timeline, open->start) &&
	    !could_be_idle(timeline, open, model->now) &&
	    (open->blocked != ACTIVITY_STOPPED || open->reason == REASON_FROZEN_FILESYSTEM))
		stalls_open(model, timeline, open->start);
}

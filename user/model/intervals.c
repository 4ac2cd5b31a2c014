#include "model/intervals.h"

#include "event/syscalls.h"
#include "model/idle.h"
#include "model/waits.h"

/* A CPU sample speaks for this much on either side of it. */
#define SAMPLE_REACH (10 * MILLISECOND)
/* The same, for a thread that has only been preempted meanwhile. */
#define CROWDED_REACH (200 * MILLISECOND)
#define FAULT_WORK (250 * MICROSECOND)
/* A run has this many contexts, or more. */
#define MIN_RUN 6

/* Until when having no event shows that the thread was running. */
static nanos_t sure_until(const struct model *model, const struct timeline *timeline,
			  nanos_t ran_at)
{
	nanos_t last = timeline->last_event;

	if (timeline->process->source->lossy_until > last)
		return last;
	if (timeline->process->source->scanned > last || model->now - last > LISTING_DELAY)
		return MAX(timeline->exited, ran_at);
	return MAX(last, ran_at);
}

struct interval_reader intervals_open(const struct model *model, const struct timeline *timeline,
				      nanos_t from, nanos_t to, nanos_t ran_at,
				      enum interval_detail detail)
{
	return (struct interval_reader){ timeline,
					 from,
					 to,
					 detail,
					 sure_until(model, timeline, ran_at),
					 .running_since = NEVER };
}

struct interval_reader intervals_open_context(const struct timeline *timeline, uint32_t index)
{
	const struct context *context = timeline_context(timeline, index);

	return (struct interval_reader){
		timeline,   context->since, context[1].since,
		DETAIL_ALL, NEVER,          .running_since = context->since
	};
}

/* Each CPU sample names the time nearest to it. */
static void cut_at_sample(struct interval *running)
{
	const struct timeline *timeline = running->timeline;

	for (uint32_t i = history_before(&timeline->samples, running->end);
	     i && timeline_sample(timeline, i - 1)->at >= running->start; i--) {
		const struct sample *sample = timeline_sample(timeline, i - 1);
		const struct sample *earlier = i > 1 ? sample - 1 : NULL;

		if (sample->kind != SAMPLE_CPU)
			continue;
		if (sample->at + SAMPLE_REACH < running->end) {
			running->start = sample->at + SAMPLE_REACH;
			return;
		}
		if (earlier && earlier->kind == SAMPLE_CPU && earlier->at >= running->start)
			running->start = earlier->at + (sample->at - earlier->at) / 2;
		running->start = MAX(running->start, sample->at - SAMPLE_REACH);
		running->stack = sample->stack;
		return;
	}
}

/* On a crowded machine most turns are too short for a sample, so a neighbouring turn's will do. */
static const struct known_stack *sample_nearby(const struct interval *running)
{
	const struct timeline *timeline = running->timeline;
	uint32_t n_waits = history_before(&timeline->waits, running->end);
	uint32_t next = history_before(&timeline->samples, running->start);

	for (uint32_t i = next ? next - 1 : 0; i <= next && i < timeline->samples.len; i++) {
		const struct sample *sample = timeline_sample(timeline, i);
		uint32_t theirs = history_before(&timeline->waits, sample->at);
		uint32_t first = MIN(n_waits, theirs), last = MAX(n_waits, theirs);

		if (sample->kind != SAMPLE_CPU || first == last ||
		    ABS(sample->at - running->start) > CROWDED_REACH ||
		    timeline_context_at(timeline, sample->at) != running->context)
			continue;
		while (first < last && timeline_wait(timeline, first)->woken ==
					       timeline_wait(timeline, first)->start)
			first++;
		if (first == last)
			return sample->stack;
	}
	return NULL;
}

static bool is_fault(const struct wait *wait)
{
	return wait->blocked == ACTIVITY_MEMORY && wait->syscall == NO_SYSCALL && wait->reason;
}

/* So short a run, from one page fault that blocked to the next, is the kernel's work on them. */
static bool is_between_faults(const struct timeline *timeline, const struct wait *before)
{
	return before && is_fault(before) && !(before->marks & MARK_OPEN) &&
	       before + 1 < timeline->waits.data + timeline->waits.len && is_fault(before + 1) &&
	       before[1].start - before->end <= FAULT_WORK;
}

static void read_running(const struct interval_reader *reader, struct interval *interval)
{
	const struct timeline *timeline = reader->timeline;

	interval->start = reader->running_since;
	if (interval->end > reader->sure_until) {
		interval->start = MAX(interval->start, reader->sure_until);
		interval->state = INTERVAL_UNSEEN;
		interval->activity = ACTIVITY_UNKNOWN;
	}
	if (interval->state != INTERVAL_UNSEEN && is_between_faults(timeline, reader->wait)) {
		interval->activity = ACTIVITY_MEMORY;
		interval->reason = reader->wait->reason;
	}
	if (interval->state == INTERVAL_UNSEEN || reader->detail == DETAIL_STATES) {
		interval->context = timeline_context_at(timeline, interval->start);
		return;
	}
	uint32_t count = history_before(&timeline->contexts, interval->end);

	if (reader->detail == DETAIL_RUNS && count >= MIN_RUN && count < timeline->contexts.len &&
	    timeline_context(timeline, count - MIN_RUN)->since >= interval->start &&
	    timeline_context(timeline, count)->since == interval->end) {
		uint32_t first =
			history_before_near(&timeline->contexts, count - MIN_RUN, interval->start);

		interval->context = timeline_context(timeline, first);
		interval->start = interval->context->since;
		interval->run_length = count - first;
		return;
	}
	interval->context = count ? timeline_context(timeline, count - 1) : &timeline_no_context;
	interval->start = MAX(interval->start, interval->context->since);
	if (!timeline->samples.len)
		return;
	cut_at_sample(interval);
	if (!interval->stack && interval->end - interval->start >= MILLISECOND / 2)
		interval->stack = sample_nearby(interval);

	enum reason reason = interval->stack ? interval->stack->reason : REASON_NONE;

	if (reason == REASON_FORK || reason == REASON_UNMAP || reason == REASON_RECLAIM) {
		interval->activity = ACTIVITY_MEMORY;
		interval->reason = reason;
	}
}

static void read_wait(struct interval_reader *reader, nanos_t from, struct interval *interval)
{
	const struct timeline *timeline = interval->timeline;
	const struct wait *wait = reader->wait;

	interval->start = MAX(from, wait->start);
	if (!reader->context) {
		reader->context = timeline_context_at(timeline, interval->start);
		reader->stack = timeline_wait_stack(timeline, wait, SAMPLE_WAIT);
	}
	interval->wait = wait;
	interval->context = reader->context;
	interval->stack = reader->stack;
	if (wait->woken < interval->end) {
		interval->start = MAX(interval->start, wait->woken);
		interval->state = INTERVAL_RUNNABLE;
		interval->activity = wait->runnable;
		interval->reason =
			wait->runnable == ACTIVITY_THROTTLED ? REASON_CPU_LIMIT : REASON_NONE;
		if (wait->cpu_holder && wait->runnable == ACTIVITY_RUNQUEUE)
			interval->other = timeline_other(timeline, wait->cpu_holder, wait->end);
		return;
	}
	interval->state = INTERVAL_BLOCKED;
	interval->activity = wait->blocked;
	interval->reason = wait->reason;
	if (wait->marks & MARK_BY_TASK)
		interval->other = timeline_other(timeline, wait->waker, wait->woken);
}

static void read_prehistory(nanos_t from, struct interval *interval)
{
	const struct timeline *timeline = interval->timeline;

	interval->start = from;
	interval->state = timeline->creator ? INTERVAL_UNBORN : INTERVAL_UNSEEN;
	interval->activity = ACTIVITY_UNKNOWN;
	interval->context = timeline_context_at(timeline, from);
	if (timeline->creator)
		interval->other =
			timeline_other(timeline, timeline->creator, timeline->known_since);
}

/* The last wait that began before `when`, or NULL. */
static const struct wait *wait_before(const struct timeline *timeline, nanos_t when)
{
	if (timeline->open_wait.marks && timeline->open_wait.start < when)
		return &timeline->open_wait;
	uint32_t count = history_before(&timeline->waits, when);

	return count ? timeline_wait(timeline, count - 1) : NULL;
}

/* It is mostly the same one again, or the one before. */
static const struct wait *seek_wait(struct interval_reader *reader)
{
	const struct timeline *timeline = reader->timeline;
	const struct wait *wait = reader->wait;

	if (wait && wait->start < reader->to)
		return wait;
	reader->context = NULL;
	if (wait && !(wait->marks & MARK_OPEN) && wait > timeline->waits.data &&
	    wait[-1].start < reader->to)
		return --reader->wait;
	return reader->wait = wait_before(timeline, reader->to);
}

bool intervals_previous(struct interval_reader *reader, struct interval *interval)
{
	const struct timeline *timeline = reader->timeline;
	nanos_t to = reader->to;

	if (to <= reader->from)
		return false;
	*interval = (struct interval){ .end = to, .timeline = timeline };
	if (to > reader->running_since) {
		read_running(reader, interval);
	} else if (to <= timeline->known_since) {
		read_prehistory(reader->from, interval);
	} else {
		const struct wait *wait = seek_wait(reader);
		nanos_t known = MAX(reader->from, timeline->known_since);

		if (wait && wait->end >= to) {
			read_wait(reader, known, interval);
		} else {
			reader->running_since = wait ? MAX(known, wait->end) : known;
			read_running(reader, interval);
		}
	}
	reader->to = interval->start;
	return true;
}

const struct wait *intervals_wait_before(const struct timeline *timeline, const struct wait *wait,
					 nanos_t *worked)
{
	uint32_t count =
		wait == &timeline->open_wait ? timeline->waits.len : wait - timeline->waits.data;

	for (; count; count--) {
		const struct wait *earlier = timeline_wait(timeline, count - 1);

		*worked += wait->start - earlier->end;
		if (earlier->woken > earlier->start)
			return earlier;
		wait = earlier;
	}
	return NULL;
}

const struct wait *intervals_wait_at(const struct timeline *timeline, nanos_t when)
{
	const struct wait *wait = wait_before(timeline, when);
	nanos_t worked = 0;

	return !wait || wait->woken > wait->start ? wait
						  : intervals_wait_before(timeline, wait, &worked);
}

/* It had started some I/O, and was woken by a thread that had just collected some. */
static bool awaited_own_io(const struct timeline *timeline, const struct wait *wait)
{
	const struct timeline *waker = wait->marks & MARK_AFTER_IO && wait->marks & MARK_BY_TASK
					       ? timeline_other(timeline, wait->waker, wait->woken)
					       : NULL;
	const struct wait *theirs = waker ? intervals_wait_at(waker, wait->woken) : NULL;

	return theirs && syscall_class(theirs->syscall) == CLASS_REAP;
}

bool intervals_is_idle(const struct timeline *timeline, const struct wait *wait)
{
	bool polls = syscall_class(wait->syscall) == CLASS_POLL;

	if (!(polls || wait->futex || wait_is_for_message(wait) ||
	      (wait->object && wait->object->kind == OBJECT_PIPE)) ||
	    wait->marks & (MARK_LOST | MARK_COARSE) || !idle_is_possible(wait))
		return false;
	const struct context *context = timeline_context_at(timeline, wait->start);

	if (context->carrying || (context->call && !polls) || awaited_own_io(timeline, wait))
		return false;
	return !wait->futex ||
	       !idle_stack_shows_lock(timeline_wait_stack(timeline, wait, SAMPLE_WAIT));
}

GArray *intervals_read_all(struct interval_reader reader)
{
	g_autoptr(GArray) backwards = g_array_new(FALSE, FALSE, sizeof(struct interval));
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct interval));

	for (struct interval interval; intervals_previous(&reader, &interval);)
		g_array_append_val(backwards, interval);
	for (guint i = backwards->len; i--;)
		g_array_append_val(all, g_array_index(backwards, struct interval, i));
	return all;
}

/* Explains the time between a thread's waits, by its open calls and its CPU samples. */
#include "path/walk.h"

/* A CPU sample speaks for this much on either side of it. */
#define SAMPLE_REACH (10 * MILLISECOND)
/* Open waits are listed each second, so a thread unlisted for longer is running. */
#define LISTING_PERIOD (1200 * MILLISECOND)
/* A sketch has a run in place of this many contexts, or more. */
#define MIN_RUN 6

static void emit_cpu(const struct walk *walk, const struct context *context, nanos_t from,
		     nanos_t to, const struct known_stack *stack)
{
	emit(walk, (struct segment){ from, to, ACTIVITY_CPU, .context = context, .stack = stack });
}

/* Running in one context. Each sample within it names the time nearest to it. */
static void emit_running(const struct walk *walk, const struct context *context, nanos_t from,
			 nanos_t to)
{
	const struct timeline *timeline = walk->timeline;

	for (uint32_t i = history_before(&timeline->samples, to);
	     i && timeline_sample(timeline, i - 1)->at >= from; i--) {
		const struct sample *sample = timeline_sample(timeline, i - 1);
		const struct sample *earlier = i > 1 ? sample - 1 : NULL;
		nanos_t start = MAX(from, sample->at - SAMPLE_REACH);
		nanos_t end = MIN(to, sample->at + SAMPLE_REACH);

		if (sample->kind != SAMPLE_CPU)
			continue;
		if (earlier && earlier->kind == SAMPLE_CPU && earlier->at >= from)
			start = MAX(start, earlier->at + (sample->at - earlier->at) / 2);
		emit_cpu(walk, context, end, to, NULL);
		emit_cpu(walk, context, start, end, sample->stack);
		to = start;
	}
	emit_cpu(walk, context, from, to, NULL);
}

/* Whether having no event since the thread's last one shows that it has been running. */
static bool silence_is_running(const struct walk *walk, nanos_t until)
{
	const struct timeline *timeline = walk->timeline;

	if (walk->model->lossy_until > timeline->last_event)
		return false;
	/* Unless a request is cut off here, the thread was seen to act at `until`. */
	return until < MIN(walk->path->outermost->end, walk->model->now) ||
	       walk->path->outermost->ended_on ||
	       timeline->process->source->scanned > timeline->last_event ||
	       until - timeline->last_event > LISTING_PERIOD;
}

/* If many whole contexts lie between `from` and context `end`, makes a run, and returns its first.
 */
static uint32_t skip_as_run(const struct walk *walk, nanos_t from, uint32_t end)
{
	const struct timeline *timeline = walk->timeline;

	if (!walk->path->is_sketch || end < MIN_RUN ||
	    timeline_context(timeline, end - MIN_RUN)->since < from)
		return end;

	uint32_t first = history_before_near(&timeline->contexts, end - MIN_RUN, from);

	*vector_push(&walk->path->runs) = (struct run){ timeline, first, end };
	return first;
}

void explain_running(const struct walk *walk, nanos_t from, nanos_t to)
{
	const struct timeline *timeline = walk->timeline;

	if (to > timeline->last_event && from < to && !silence_is_running(walk, to)) {
		emit_unknown(walk, MAX(from, timeline->last_event), to);
		to = timeline->last_event;
	}
	if (from >= to)
		return;
	for (uint32_t count = history_before(&timeline->contexts, to); from < to; count--) {
		const struct context *context =
			count ? timeline_context(timeline, count - 1) : &timeline_no_context;

		emit_running(walk, context, MAX(from, context->since), to);
		if (context->since <= from)
			break;
		count = skip_as_run(walk, from, count - 1) + 1;
		to = timeline_context(timeline, count - 1)->since;
	}
}

void explain_context(struct path *path, const struct timeline *timeline, uint32_t index)
{
	const struct context *context = timeline_context(timeline, index);

	emit_running(&(struct walk){ .path = path, .timeline = timeline }, context, context->since,
		     context[1].since);
}

/* The spine: goes back from a request's end along its hand-offs. */
#include "analysis/explain.h"

struct path *path_new(void)
{
	struct path *path = g_new0(struct path, 1);

	path->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
	path->hops = g_array_new(FALSE, FALSE, sizeof(struct hop));
	return path;
}

void path_free(struct path *path)
{
	g_array_unref(path->segments);
	g_array_unref(path->hops);
	g_free(path);
}

static const struct call *carry_at(const struct request *top, const struct position *at)
{
	for (uint32_t i = request_call_count(top); i--;) {
		const struct call *call = top->calls->pdata[i];

		if (call->kind == CALL_CARRY && call->timeline == at->timeline &&
		    call->start <= at->time)
			return call->handoff.from ? call : NULL;
	}
	return NULL;
}

/* What brought the request to this thread: its outermost call here that joined by a key. */
static const struct call *arrival(const struct request *top, const struct position *at)
{
	const struct call *found = NULL;

	for (const struct call *call = at->hit; call && call_is_of(call, top); call = call->caller)
		if (call->handoff.from && call->timeline == at->timeline)
			found = call;
	return found || top->root.timeline->process->source->keyed ? found : carry_at(top, at);
}

static const struct request *outer_of(const struct request *a, const struct request *b)
{
	while (a != b) {
		if (a->nesting >= b->nesting)
			a = a->parent;
		else
			b = b->parent;
	}
	return a;
}

static const struct timeline *sole_consumer(const struct call *call, nanos_t now)
{
	const struct process *process = call->timeline->process;
	void *key = GSIZE_TO_POINTER(hash_text(0, call->handed_on->name));
	uint32_t tid = GPOINTER_TO_UINT(g_hash_table_lookup(process->consumers, key));

	return tid && call->handed_on->kind == FIELD_TO ? timeline_other(call->timeline, tid, now)
							: NULL;
}

/* Its latest sign of life: a call that is still open, else the last that handed it on. */
static const struct call *last_sign(const struct request *top)
{
	const struct call *handed = NULL;

	for (uint32_t i = request_call_count(top) + 1; i--;) {
		const struct call *call = i ? top->calls->pdata[i - 1] : &top->root;

		/* The root's own call may be just waiting for what it handed on. */
		if (call->kind == CALL_TIMED && call->end == NEVER && (i || !handed))
			return call;
		if (!handed && (call->handed_on || call->handoff.from))
			handed = call;
	}
	return handed;
}

/* Where a request that never ended had got to. Explains any time that it has spent in a queue. */
static struct position find_unfinished(struct path *path, const struct model *model, nanos_t now)
{
	const struct request *top = path->top;
	const struct call *call =
		top->root.timeline->process->source->keyed ? last_sign(top) : NULL;

	if (!call)
		return (struct position){ top->root.timeline, now, &top->root };
	if (call->end == NEVER && (call != &top->root || !call->handed_on || !top->awaits_end))
		return (struct position){ call->timeline, now, call };

	const struct timeline *consumer = call->handed_on ? sole_consumer(call, now) : NULL;
	struct hop queued = {
		.kind = HOP_HANDOFF,
		.parent = NO_HOP,
		.start = MIN(call->handed_on ? call->start : call->end, now),
		.end = now,
		.timeline = consumer ?: call->timeline,
		.request = top,
		.handoff = { (struct call *)call, call->start,
			     call->handed_on ? call->handed_on->name : call->handoff.key, false },
	};

	if (consumer)
		explain_hop(path, model, &queued, NULL);
	else
		explain_as_unknown(path, &queued);
	return (struct position){ call->timeline, queued.start, call };
}

/* Jaeger's walk misses a call that overlaps the hand-off after it, so that part is a hop apart. */
static void explain_gap(struct path *path, const struct model *model, struct hop gap)
{
	const struct call *sender = NULL;

	for (const struct call *call = gap.handoff.from;
	     call && call_is_of(call, path->top) && !call->is_root; call = call->caller)
		if (call->kind == CALL_TIMED && call->index != UNLISTED)
			sender = call;
	if (sender && sender->end > gap.start && sender->end < gap.end) {
		struct hop rest = gap;

		rest.start = gap.end = sender->end;
		gap.sender = sender;
		explain_hop(path, model, &rest, NULL);
	}
	explain_hop(path, model, &gap, NULL);
}

/* Explains one stretch and the gap before it, and steps `at` to where the request was before. */
static void step_back(struct path *path, const struct model *model, struct position *at,
		      bool last_step)
{
	const struct request *top = path->top;
	const struct call *joined = last_step ? NULL : arrival(top, at);
	nanos_t begin = top->root.start;
	struct hop hop = {
		.kind = HOP_STRETCH,
		.parent = NO_HOP,
		.start = joined ? CLAMP(joined->start, begin, at->time) : begin,
		.end = at->time,
		.timeline = at->timeline,
		.request = joined ? joined->request : top,
	};
	struct position moved;

	if (explain_hop(path, model, &hop, last_step ? NULL : &moved)) {
		*at = moved;
		return;
	}
	at->time = hop.start;
	if (!joined)
		return;
	const struct call *from = joined->handoff.from;

	hop.kind = HOP_HANDOFF;
	hop.end = hop.start;
	hop.start = CLAMP(joined->handoff.time, begin, hop.end);
	hop.handoff = joined->handoff;
	hop.request = outer_of(from->request, joined->request);
	explain_gap(path, model, hop);
	*at = (struct position){ from->timeline, hop.start, from };
}

void path_find(struct path *path, const struct model *model, const struct request *top)
{
	nanos_t end = MIN(top->end, MAX(model->now, top->root.start));

	path->top = top;
	path->incomplete = top->incomplete;
	path->coarse = false;
	g_array_set_size(path->segments, 0);
	g_array_set_size(path->hops, 0);

	struct position at = { top->ended_on, end, top->last ?: &top->root };

	if (!top->ended_on)
		at = find_unfinished(path, model, end);
	/* Hand-offs at one instant could go round for ever. */
	for (uint32_t steps = 4 * request_call_count(top); at.time > top->root.start; steps--)
		step_back(path, model, &at, !steps);

	for (uint32_t i = 0, k = path->segments->len; i + 1 < k; i++, k--) {
		struct segment first = *path_segment(path, i);

		*path_segment(path, i) = *path_segment(path, k - 1);
		*path_segment(path, k - 1) = first;
	}
}

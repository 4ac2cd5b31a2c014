/* The spine: goes back from a request's end along its hand-offs. */
#include "path/explain.h"
#include "path/unfinished.h"

struct path *path_new(void)
{
	return g_new0(struct path, 1);
}

void path_free(struct path *path)
{
	g_free(path->segments.data);
	g_free(path->hops.data);

	g_free(path);
}

static const struct call *carry_at(const struct request *outermost, const struct position *at)
{
	for (uint32_t i = outermost->n_calls; i--;) {
		const struct call *call = outermost->calls[i];

		if (call->kind == CALL_CARRY && call->timeline == at->timeline &&
		    call->start <= at->time && call->handoff.from)
			return call;
	}
	return NULL;
}

/* The request's call around this one; or the root that the thread was carrying meanwhile. */
static const struct call *around(const struct call *call)
{
	const struct request *request = call->is_root ? call->request->parent : call->request;

	if (call->caller && call_is_of(call->caller, call->request->outermost))
		return call->caller;
	return !call->handoff.from && request_is_carried_by(request, call->timeline)
		       ? &request->root
		       : NULL;
}

/* What brought the request to this thread: its outermost call here that joined by a key. */
static const struct call *arrival(const struct request *outermost, const struct position *at)
{
	const struct call *found = NULL;

	for (const struct call *call = at->hit; call && call_is_of(call, outermost);
	     call = around(call))
		if (call->handoff.from && call->timeline == at->timeline)
			found = call;
	return found || outermost->root.timeline->process->source->keyed ? found
									 : carry_at(outermost, at);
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

/* Jaeger's walk misses a call that overlaps the hand-off after it, so that part is a hop apart. */
static void explain_gap(struct path *path, const struct model *model, struct hop gap)
{
	const struct call *sender = NULL;

	for (const struct call *call = gap.handoff.from;
	     call && call_is_of(call, path->outermost) && !call->is_root; call = call->caller)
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
	const struct request *outermost = path->outermost;
	const struct call *joined = last_step ? NULL : arrival(outermost, at);
	nanos_t begin = outermost->root.start;
	struct hop hop = {
		.kind = HOP_STRETCH,
		.parent = NO_HOP,
		.start = joined ? CLAMP(joined->start, begin, at->time) : begin,
		.end = at->time,
		.timeline = at->timeline,
		.request = joined ? joined->request : outermost,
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

static void walk_back(struct path *path, const struct model *model, const struct request *outermost)
{
	nanos_t end = MIN(outermost->end, MAX(model->now, outermost->root.start));

	path->outermost = outermost;
	path->incomplete = outermost->incomplete;
	path->coarse = false;
	path->segments.len = path->hops.len = 0;
	path->cut_off = outermost->ended_on ? NEVER : end;

	struct position at = { outermost->ended_on, end, outermost->last ?: &outermost->root };

	if (!outermost->ended_on)
		at = unfinished_position(path, model, end);
	/* Hand-offs at one instant could go round for ever. */
	for (uint32_t steps = 4 * outermost->n_calls; at.time > outermost->root.start; steps--)
		step_back(path, model, &at, !steps);
}

void path_sketch(struct path *path, const struct model *model, const struct request *outermost)
{
	path->is_sketch = true;
	walk_back(path, model, outermost);
}

void path_find(struct path *path, const struct model *model, const struct request *outermost)
{
	path->is_sketch = false;
	walk_back(path, model, outermost);
	for (uint32_t i = 0, k = path->segments.len; i + 1 < k; i++, k--) {
		struct interval first = *path_segment(path, i);

		*path_segment(path, i) = *path_segment(path, k - 1);
		*path_segment(path, k - 1) = first;
	}
}

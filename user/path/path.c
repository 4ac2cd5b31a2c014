/* The spine: goes back from a request's end along its hand-offs. */
#include "path/explain.h"
#include "path/messages.h"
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
	const struct process *process = at->timeline->process;

	/* A fiber brings its request along, inside whatever calls it has open. */
	if (process->shows_switches) {
		const struct call *resumed = carry_at(outermost, at);

		return resumed && (!found || resumed->start > found->start) ? resumed : found;
	}
	return found || process->source->keyed ? found : carry_at(outermost, at);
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

/* Cuts the latest gap, which is hop `gap` with the segments from `first` on, in two at `when`. */
static void split_gap(struct path *path, uint32_t gap, uint32_t first, nanos_t when)
{
	uint32_t n_hops = path->hops.len;
	g_autofree uint32_t *earlier = g_new0(uint32_t, n_hops - gap); /* each hop's part before */

	for (uint32_t i = gap; i < n_hops; i++) {
		struct hop hop = *path_hop(path, i);

		if (hop.start >= when)
			continue;
		/* A hop that is wholly earlier moves too, to stay after its parent, and leaves an
		 * empty one. */
		path_hop(path, i)->start = MIN(when, hop.end);
		hop.end = MIN(when, hop.end);
		hop.parent = i == gap ? NO_HOP : earlier[hop.parent - gap];
		earlier[i - gap] = path->hops.len;
		*vector_push(&path->hops) = hop;
	}
	for (uint32_t i = first; i < path->segments.len; i++) {
		struct interval segment = *path_segment(path, i);

		if (segment.start < when && segment.end > when) {
			vector_push(&path->segments);
			memmove(path_segment(path, i + 1), path_segment(path, i),
				(path->segments.len - 1 - i) * sizeof(segment));
			path_segment(path, i)->start = path_segment(path, i + 1)->end = when;
		} else if (segment.end <= when) {
			path_segment(path, i)->hop = earlier[segment.hop - gap];
		}
	}
}

/* Jaeger's walk misses a call that overlaps the hand-off after it, so that part is a hop apart. */
static void explain_gap(struct path *path, const struct model *model, const struct hop *gap)
{
	uint32_t first_hop = path->hops.len, first_segment = path->segments.len;
	const struct call *sender = NULL;

	explain_hop(path, model, gap, NULL);
	if (path->is_sketch)
		return;
	for (const struct call *call = gap->handoff.from;
	     call && call_is_of(call, path->outermost) && !call->is_root; call = call->caller)
		if (call->kind == CALL_TIMED && call->index != UNLISTED)
			sender = call;
	if (sender && sender->end > gap->start && sender->end < gap->end) {
		uint32_t copy = path->hops.len;

		split_gap(path, first_hop, first_segment, sender->end);
		path_hop(path, copy)->sender = sender;
	}
}

/* Whether the root returned on another thread, and nothing has shown when that took its fiber up.
 */
static bool moved_unseen(const struct request *outermost, const struct position *at)
{
	const struct process *process = at->timeline->process;

	return process->switches_stacks && !outermost->last && at->time == outermost->end &&
	       at->timeline == outermost->ended_on && at->timeline != outermost->root.timeline;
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

	if (!joined && moved_unseen(outermost, at)) {
		hop.kind = HOP_HANDOFF;
		hop.handoff =
			(struct handoff){ (struct call *)&outermost->root, begin, "fiber", false };
		explain_hop(path, model, &hop, NULL);
		at->time = begin;
		return;
	}
	if (explain_hop(path, model, &hop, last_step ? NULL : &moved)) {
		*at = moved;
		return;
	}
	at->time = hop.start;
	if (!joined)
		return;
	const struct call *asked = messages_question_of(joined);
	const struct call *answer = asked ? NULL : messages_reply_that_woke(joined);
	const struct call *from = asked ?: answer ?: joined->handoff.from;

	hop.kind = HOP_HANDOFF;
	hop.handoff = joined->handoff;
	if (answer)
		hop.handoff = (struct handoff){ (struct call *)answer, answer->start,
						hop.handoff.key, false };
	if (asked) {
		hop.handoff = (struct handoff){ (struct call *)asked, asked->start, hop.handoff.key,
						true };
		hop.reply = joined;
		hop.awaited = messages_peer(asked);
	}
	hop.end = hop.start;
	hop.start = CLAMP(hop.handoff.time, begin, hop.end);
	hop.request = outer_of(from->request, joined->request);
	explain_gap(path, model, &hop);
	*at = (struct position){ from->timeline, hop.start, from };
}

static void walk_back(struct path *path, const struct model *model, const struct request *outermost)
{
	nanos_t end = MIN(outermost->end, MAX(model->now, outermost->root.start));

	path->outermost = outermost;
	path->incomplete = outermost->incomplete;
	path->coarse = false;
	path->segments.len = path->hops.len = 0;
	path->cut_off = outermost->ended_on && !outermost->reply_is_blocked ? NEVER : end;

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

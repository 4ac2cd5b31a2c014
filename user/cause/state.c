#include "cause/state.h"

#include "base/each.h"
#include "model/sessions.h"
#include "model/templates.h"

#define LEAST_SHARE 0.4
/* Shorter pieces are not looked up, which keeps this cheap enough for every request. */
#define LEAST_PIECE (200 * MICROSECOND)
#define MAX_CALLS_SEARCHED 256
#define MAX_STATES 16

struct state_times {
	struct {
		char *text;
		nanos_t time;
	} all[MAX_STATES];
	unsigned count;
};

static void add_text(struct state_times *times, const char *text, nanos_t time)
{
	unsigned i = 0;

	while (i < times->count && strcmp(times->all[i].text, text) != 0)
		i++;
	if (i == MAX_STATES)
		return;
	if (i == times->count) {
		times->all[times->count++].text = g_strdup(text);
		times->all[i].time = 0;
	}
	times->all[i].time += time;
}

static void add_call(struct state_times *times, const struct call *call, enum field_kind kind,
		     nanos_t time)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (template_expand_kind(call, kind, text))
		add_text(times, text->str, time);
}

static bool has_state(const struct call *call)
{
	return call->probe && call->lines & call->probe->state_lines;
}

/* A thread is in the state of its innermost call that has one, or else of its stack. */
static void add_thread(struct state_times *times, const struct context *context,
		       const struct blocker *blocker, const struct known_stack *stack, nanos_t time)
{
	const struct call *call = context->call;

	while (call && !has_state(call))
		call = call->caller;
	if (blocker && blocker->state)
		add_text(times, blocker->state, time);
	else if (call)
		add_call(times, call, FIELD_STATE, time);
	else if (stack && stack->state)
		add_text(times, stack->state, time);
}

/* The last mark with a state since the call that began the hand-off; or NULL. */
static const struct call *mark_before(const struct path *path, const struct hop *gap)
{
	const struct request *outermost = path->outermost;
	const struct call *from = gap->handoff.from, *found = NULL;
	uint32_t first = from->index == UNLISTED ? 0 : from->index;

	/* Its thread may pass other marks as it puts the request aside. */
	while (first && outermost->calls[first]->kind == CALL_MARK &&
	       outermost->calls[first - 1]->timeline == from->timeline &&
	       outermost->calls[first - 1]->start > from->start - LEAST_PIECE)
		first--;
	for (uint32_t i = first; i < MIN(outermost->n_calls, first + MAX_CALLS_SEARCHED) &&
				 outermost->calls[i]->start < gap->end;
	     i++) {
		const struct call *call = outermost->calls[i];

		if (call->kind == CALL_MARK && has_state(call) &&
		    (call->request == from->request || call->request->parent == from->request))
			found = call;
	}
	return found;
}

/* Whether the request's queue went unserved by choice: its trail ends at a timeout, or none is at
 * work. */
static bool consumers_idled(const struct path *path, const struct interval *lost)
{
	if (lost->end < path->cut_off) {
		const struct wait *wait = intervals_wait_at(lost->timeline, lost->end);

		return wait && wait->blocked == ACTIVITY_SLEEP && wait->woken == lost->end;
	}
	for (GList *link = lost->timeline->process->threads.head; link; link = link->next) {
		const struct timeline *thread = link->data;
		const struct wait *wait = timeline_blocking_wait(thread);

		if (thread->innermost || (wait && wait->marks & MARK_LOCK))
			return false;
	}
	return true;
}

/* The call with a state that a queue's only busy consumers were in when it was cut off; or NULL. */
static const struct call *consumers_state(const struct path *path, const struct interval *lost)
{
	const struct call *found = NULL;

	for (GList *link = lost->timeline->process->threads.head;
	     link && lost->end == path->cut_off; link = link->next) {
		const struct call *call = ((const struct timeline *)link->data)->innermost;

		while (call && call->caller)
			call = call->caller;
		if (!call || call->start > lost->start + (lost->end - lost->start) / 2)
			continue;
		if (!has_state(call) || (found && found->name != call->name))
			return NULL;
		found = call;
	}
	return found;
}

static void add_segment(struct state_times *times, const struct path *path,
			const struct interval *segment)
{
	const struct hop *hop = path_hop(path, segment->hop);
	const struct call *from = hop->kind == HOP_HANDOFF ? hop->handoff.from : NULL;
	nanos_t time = segment->end - segment->start;

	bool is_in_queue = from && from->probe && from->lines & from->probe->idle_lines &&
			   segment->state == INTERVAL_UNSEEN &&
			   segment->activity == ACTIVITY_UNKNOWN && !hop->handoff.message &&
			   !mark_before(path, hop);
	const struct call *ahead = is_in_queue ? consumers_state(path, segment) : NULL;

	if (ahead)
		add_call(times, ahead, FIELD_STATE, time);
	else if (is_in_queue && consumers_idled(path, segment))
		add_call(times, from, FIELD_IDLE, time);
	else if (!segment->run_length)
		add_thread(times, segment->context,
			   sessions_blocker(path->outermost, segment->timeline, segment->wait),
			   segment->stack, time);
}

static void add_hop(struct state_times *times, const struct path *path, const struct hop *hop)
{
	const struct call *mark = hop->kind == HOP_HANDOFF ? mark_before(path, hop) : NULL;

	if (mark)
		add_call(times, mark, FIELD_STATE, hop->end - MAX(hop->start, mark->start));
	if (hop->kind == HOP_WAKE && hop->wait)
		add_thread(times, hop->context,
			   sessions_blocker(path->outermost, path_hop(path, hop->parent)->timeline,
					    hop->wait),
			   timeline_wait_stack(path_hop(path, hop->parent)->timeline, hop->wait,
					       SAMPLE_WAIT),
			   hop->end - hop->start);
}

/* One place may have as much time as those around it, which then say more of the request. */
char *state_of_path(const struct path *path, nanos_t duration)
{
	struct state_times times;
	char *best = NULL;
	nanos_t most = duration * LEAST_SHARE;

	times.count = 0;
	array_each(const struct hop, hop, &path->hops)
		if (hop->end - hop->start >= LEAST_PIECE &&
		    hop->timeline->process->source->has_states)
			add_hop(&times, path, hop);
	array_each(const struct interval, segment, &path->segments)
		if (segment->end - segment->start >= LEAST_PIECE &&
		    segment->timeline->process->source->has_states)
			add_segment(&times, path, segment);
	for (unsigned i = 0; i < times.count; i++) {
		nanos_t time = MIN(times.all[i].time, duration);

		if (time <= most) {
			g_free(times.all[i].text);
			continue;
		}
		g_free(best);
		best = times.all[i].text;
		most = time + time / 8;
	}
	return best;
}

/* Whose call is it: the rules that give each hit to a request. docs/requests.md states them. */
#include "model/ids.h"
#include "model/internal.h"

/* When a carried root ends, the thread goes on with the one that it nested in. */
static struct request *carried_request(const struct timeline *timeline)
{
	struct request *request = timeline->carry->request;

	while (request->end != NEVER && request->parent &&
	       request_is_carried_by(request, timeline) &&
	       request_is_carried_by(request->parent, timeline))
		request = request->parent;
	return request->end == NEVER && !request->outermost->closed ? request : NULL;
}

struct request *owner_of_thread(const struct timeline *timeline)
{
	const struct call *call = timeline->innermost, *carry = timeline->carry;
	struct request *carried = carry ? carried_request(timeline) : NULL;

	if (carry && carried && (!call || call->start <= carry->start))
		return carried;
	return call && call->request && !call->request->outermost->closed ? call->request : NULL;
}

void owner_update_context(struct timeline *timeline, nanos_t now)
{
	struct request *owner = owner_of_thread(timeline);

	/* A trace closed as unfinished still has its calls on this thread. */
	if (!owner && timeline->innermost)
		owner = timeline->innermost->request;
	timeline_set_context(timeline, now, timeline->innermost, owner);
}

static void set_handoff(struct call *call, const struct handoff *handoff)
{
	if (!handoff || !handoff->from || call->index == UNLISTED ||
	    !call_is_of(handoff->from, call->request->outermost))
		return;
	call->handoff = *handoff;
	call_ref(handoff->from);
}

void owner_carry(struct model *model, struct timeline *timeline, struct request *request,
		 const struct handoff *handoff, nanos_t now)
{
	if (timeline->carry)
		timeline->carry->end = MAX(now, timeline->carry->start);
	call_unref(g_steal_pointer(&timeline->carry));
	timeline->reply_to = timeline->asked = 0;
	if (request && !request->outermost->closed) {
		timeline->carry = call_new(timeline, CALL_CARRY, now);
		lifecycle_adopt(model, request, timeline->carry);
		set_handoff(timeline->carry, handoff);
	}
	owner_update_context(timeline, now);
}

struct call *owner_origin(struct timeline *timeline, nanos_t now)
{
	struct request *request = owner_of_thread(timeline);

	if (!request || request->end != NEVER)
		return NULL;
	struct call *origin = call_new(timeline, CALL_ORIGIN, now);

	origin->request = request_ref(request);
	return origin;
}

static bool is_open_root_of(const struct request *request, const struct known_probe *probe,
			    int line)
{
	/* By name, since a function's clones and overloads are probes of their own. */
	return request->root.probe && request->root.probe->probe.name == probe->probe.name &&
	       request->line == line && request->end == NEVER;
}

/* Whether this hit of a root line is just another call of an open root, which becomes `owner`. */
static bool repeats_root(struct model *model, const struct timeline *timeline,
			 const struct known_probe *probe, const struct event *event,
			 struct key_match *owner)
{
	int line = __builtin_ctz(probe->root_lines & event->call.lines);

	for (const struct request *up = owner->request; up && !owner->handoff.from; up = up->parent)
		if (is_open_root_of(up, probe, line))
			return true;
	if (!(probe->to_lines & 1 << line))
		return false;
	/* Another line's value may be a reused address, which an open request has had before. */
	struct key_match same = keys_find(model, timeline, probe, event, FIELD_TO, 1 << line);

	if (!same.request || !is_open_root_of(same.request, probe, line))
		return false;
	*owner = same;
	return true;
}

/* By the lines and not the values, which may come only with the return, or not be readable. */
static bool leaves_thread(const struct timeline *timeline, const struct known_probe *probe,
			  uint16_t lines)
{
	return lines & probe->to_lines ||
	       (lines & probe->send_lines && !timeline->process->source->has_keyless_end);
}

static struct call *new_root(struct model *model, struct timeline *timeline,
			     struct known_probe *probe, const struct event *event,
			     struct request *parent)
{
	uint16_t lines = probe->root_lines & event->call.lines;
	struct request *request = lifecycle_open_root(
		model, timeline, probe->probe.timed ? CALL_TIMED : CALL_MARK, event->time, parent);

	request->line = __builtin_ctz(lines ?: event->call.lines);
	request->awaits_end = lines && probe->probe.lines[request->line].awaits_end;
	request->carried =
		request->awaits_end && !leaves_thread(timeline, probe, event->call.lines);
	ids_take(request, &probe->probe, &event->call);
	return &request->root;
}

static const char *hit_name(const struct known_probe *probe, uint16_t lines)
{
	const uint16_t ranks[] = { probe->root_lines, probe->span_lines, UINT16_MAX };

	for (size_t rank = 0; rank < G_N_ELEMENTS(ranks); rank++)
		for (int i = 0; i < probe->probe.n_lines; i++)
			if (lines & ranks[rank] & 1 << i && probe->probe.lines[i].name)
				return probe->probe.lines[i].name;
	return probe->probe.name;
}

/* A reply comes from the other process's root, but what it ends is the one that asked. */
static struct request *asker(struct request *replier, const struct process *process)
{
	for (struct request *up = replier; up; up = up->parent)
		if (up->root.timeline->process == process)
			return up;
	return replier;
}

/* The request that the hit's keys give, else its thread's. */
static struct key_match find_owner(struct model *model, const struct timeline *timeline,
				   const struct known_probe *probe, const struct event *event)
{
	struct key_match from = { 0 }, recv = { 0 };

	if (probe->from_lines)
		from = keys_find(model, timeline, probe, event, FIELD_FROM, UINT16_MAX);
	if (probe->recv_lines)
		recv = keys_find(model, timeline, probe, event, FIELD_RECV, UINT16_MAX);
	if (from.request && recv.request && recv.request->outermost == from.request->outermost)
		from.handoff = recv.handoff;
	if (from.request)
		return from;
	if (probe->end_lines & event->call.lines && !(probe->root_lines & event->call.lines))
		recv.request = asker(recv.request, timeline->process);
	if (recv.request || probe->from_lines & event->call.lines)
		return recv;
	return (struct key_match){ .request = owner_of_thread(timeline) };
}

static bool may_nest(const struct model *model, const struct request *parent)
{
	return !parent ||
	       (parent->nesting < MAX_NESTING && model->listed_calls < MAX_LISTED_CALLS &&
		parent->outermost->n_calls < MAX_REQUEST_CALLS);
}

static struct call *new_hit(struct model *model, struct timeline *timeline,
			    struct known_probe *probe, const struct event *event,
			    struct key_match *owner)
{
	uint16_t lines = event->call.lines;

	/* A completion that starts the next request would chain them all into one trace. */
	if (lines & probe->root_lines && owner->request && owner->request->end != NEVER &&
	    !owner->handoff.from)
		owner->request = NULL;

	bool timed = probe->probe.timed && lines & (probe->root_lines | probe->span_lines);
	bool root = lines & probe->root_lines &&
		    !repeats_root(model, timeline, probe, event, owner) &&
		    may_nest(model, owner->request);
	bool unowned = timed && !owner->request && !(lines & probe->from_lines);

	if (root || (unowned && timeline->process->source->mode == MODE_SPANS))
		return new_root(model, timeline, probe, event, owner->request);

	struct call *call = call_new(timeline, timed ? CALL_TIMED : CALL_MARK, event->time);

	if (owner->request)
		lifecycle_adopt(model, owner->request, call);
	return call;
}

struct call *owner_hit(struct model *model, struct timeline *timeline, struct known_probe *probe,
		       const struct event *event)
{
	struct key_match owner = find_owner(model, timeline, probe, event);
	struct call *call = new_hit(model, timeline, probe, event, &owner);

	call->probe = probe;
	call->frame = event->call.frame;
	call->name = hit_name(probe, event->call.lines);
	set_handoff(call, &owner.handoff);
	call_add_attributes(call, &event->call);
	keys_record(model, call, event);

	if (call->is_root && call->request->carried)
		owner_carry(model, timeline, call->request, NULL, event->time);
	if (call->is_root && !call->request->awaits_end && call->kind == CALL_MARK)
		lifecycle_end_root(model, call->request, timeline, NULL, event->time);
	if (call->request && call->request->awaits_end && event->call.lines & probe->end_lines)
		lifecycle_end_root(model, call->request, timeline, call, event->time);
	return call;
}

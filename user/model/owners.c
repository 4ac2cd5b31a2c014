#include "model/owners.h"

#include "model/carrying.h"
#include "model/endpoints.h"
#include "model/ids.h"
#include "model/keys.h"
#include "model/lifecycle.h"
#include "model/lost.h"
#include "model/replies.h"
#include "model/wait_reasons.h"
#include "model/waits.h"

static bool is_open_root_of(const struct request *request, const struct known_probe *probe,
			    int line)
{
	/* By name, since a function's clones and overloads are probes of their own. */
	return request->root.probe && request->root.probe->probe.name == probe->probe.name &&
	       request->line == line && request->end == NEVER;
}

static bool hands_value_on(const struct known_probe *probe, const struct event *event, int line)
{
	for (int i = 0; i < event->call.n_values; i++) {
		uint8_t field = event->call.values[i].field;

		if (field < probe->probe.n_fields && probe->probe.fields[field].kind == FIELD_TO &&
		    probe->probe.fields[field].line == line)
			return true;
	}
	return false;
}

/* Whether this hit of a root line is just another call of an open root, which becomes `owner`. */
static bool repeats_root(struct model *model, const struct timeline *timeline,
			 const struct known_probe *probe, const struct event *event,
			 struct key_match *owner)
{
	int line = __builtin_ctz(probe->root_lines & event->call.lines);
	/* An event loop that is entered again from a request serves others, with their own values.
	 */
	bool by_thread = !owner->handoff.from && !hands_value_on(probe, event, line);

	for (const struct request *up = owner->request; up && by_thread; up = up->parent)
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
			     const struct key_match *owner)
{
	uint16_t lines = probe->root_lines & event->call.lines;
	struct request *request =
		lifecycle_open_root(model, timeline, probe->probe.timed ? CALL_TIMED : CALL_MARK,
				    event->time, owner->request);

	request->line = __builtin_ctz(lines ?: event->call.lines);
	request->awaits_end = lines && probe->probe.lines[request->line].awaits_end;
	request->carried =
		request->awaits_end && !leaves_thread(timeline, probe, event->call.lines);
	call_set_handoff(&request->root, &owner->handoff);
	/* A wait in our breakpoint comes before the hit, but is part of the request. */
	if (!request->parent && timeline->waits.len &&
	    timeline_wait(timeline, timeline->waits.len - 1)->end > event->time - MILLISECOND)
		lifecycle_backdate(model, request,
				   wait_reasons_trapped_since(timeline, event->time));
	ids_take(request, &probe->probe, &event->call);
	replies_start_root(model, request, &probe->probe.lines[request->line]);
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
	return (struct key_match){ .request = carrying_request(timeline) };
}

static bool may_nest(const struct model *model, const struct request *parent)
{
	return !parent ||
	       (parent->nesting < MAX_NESTING && model->listed_calls < MAX_LISTED_CALLS &&
		parent->outermost->n_calls < MAX_REQUEST_CALLS);
}

static bool has_other_text(const struct call *root, const struct known_probe *probe,
			   const struct call_event *hit)
{
	for (const struct value *value = hit->values;
	     root->probe == probe && value < hit->values + hit->n_values; value++)
		for (const struct value *old = root->attributes;
		     old < root->attributes + root->n_attributes; old++)
			if (old->field == value->field && old->type == VALUE_TEXT &&
			    value->type == VALUE_TEXT && strcmp(old->text, value->text) != 0)
				return true;
	return false;
}

/* For a hit of a root line. A request whose end was missed must not swallow the next one. */
static bool starts_request(struct model *model, struct timeline *timeline,
			   const struct known_probe *probe, const struct event *event,
			   struct key_match *owner)
{
	bool asks_for_open_one = probe->from_lines & probe->root_lines & event->call.lines;
	const struct request *resumed = asks_for_open_one ? owner->request : NULL;

	if (!repeats_root(model, timeline, probe, event, owner))
		return may_nest(model, owner->request);
	if (owner->request == resumed)
		return false;

	struct request *open = owner->request->outermost;

	if (probe->probe.lines[__builtin_ctz(probe->root_lines & event->call.lines)]
		    .splits_on_change &&
	    has_other_text(&owner->request->root, probe, &event->call)) {
		struct request *parent = owner->request->parent;

		lifecycle_end_root(model, owner->request, timeline, NULL, event->time);
		*owner = (struct key_match){ .request = parent };
		return true;
	}
	/* It was dropped, and its client has sent it again. */
	if (owner->request->was_let_go) {
		owner->request->was_let_go = false;
		return false;
	}
	open->is_batch = true;
	if (request_seems_lost(open))
		lifecycle_close(model, open);
	else if (open->end == NEVER && request_may_miss_its_end(open))
		lifecycle_abandon(model, open);
	else
		return false;
	*owner = (struct key_match){ 0 };
	return true;
}

/* Whether a root stands apart from the request that its thread is in. */
static bool is_apart(const struct known_probe *probe, uint16_t lines, const struct request *around)
{
	const struct probe_line *line =
		&probe->probe.lines[__builtin_ctz(lines & probe->root_lines)];

	/* A completion that starts the next request would chain them all into one trace. */
	if (around->end != NEVER)
		return true;
	/* An event loop that is entered again from a request serves other clients. */
	return line->until_written && lines & probe->to_lines;
}

static struct call *new_hit(struct model *model, struct timeline *timeline,
			    struct known_probe *probe, const struct event *event,
			    struct key_match *owner)
{
	uint16_t lines = event->call.lines;

	if (lines & probe->root_lines && owner->request && !owner->handoff.from &&
	    is_apart(probe, lines, owner->request))
		owner->request = NULL;

	bool timed = probe->probe.timed && lines & (probe->root_lines | probe->span_lines);
	bool root =
		lines & probe->root_lines && starts_request(model, timeline, probe, event, owner);
	bool unowned = timed && !owner->request && !(lines & probe->from_lines);

	if (root || (unowned && timeline->process->source->mode == MODE_SPANS))
		return new_root(model, timeline, probe, event, owner);

	struct call *call = call_new(timeline, timed ? CALL_TIMED : CALL_MARK, event->time);

	if (owner->request)
		lifecycle_adopt(model, owner->request, call, &owner->handoff);
	return call;
}

/* In a batch, the hit speaks for only one of the requests, and the others are a client's. */
static void take_kind(struct request *request, const struct known_probe *probe, uint16_t lines)
{
	for (uint16_t rest = lines & probe->kind_lines & ~probe->let_go_lines; rest;
	     rest &= rest - 1)
		if (request == request->outermost && !request->is_batch)
			request->kind = probe->probe.lines[__builtin_ctz(rest)].kind;
}

static void end_at_hit(struct model *model, struct call *call, nanos_t now)
{
	struct request *request = call->request;

	if (request->end != NEVER || request->outermost->closed)
		return;
	if (request->until_written)
		replies_expect(model, call->timeline, request);
	lost_note_end(call);
	lifecycle_end_root(model, request, call->timeline, call, now);
}

struct call *owners_add_hit(struct model *model, struct timeline *timeline,
			    struct known_probe *probe, const struct event *event)
{
	struct key_match owner = find_owner(model, timeline, probe, event);

	/* Such a hit is no step of the request's way. */
	if (event->call.lines & probe->let_go_lines &&
	    !(event->call.lines & ~probe->let_go_lines)) {
		if (owner.request)
			lost_note_let_go(owner.request);
		/* The next request may get its address before this one's reply is written. */
		keys_release(model, timeline, probe, event);
		return call_new(timeline, CALL_MARK, event->time);
	}

	struct call *call = new_hit(model, timeline, probe, event, &owner);
	struct request *request = call->request;

	call->probe = probe;
	call->frame = event->call.frame;
	call->lines = event->call.lines;
	call->name = hit_name(probe, call->lines);
	call_add_attributes(call, &event->call);
	keys_record(model, call, event);
	if (!request)
		return call;
	endpoints_add_hit(call, event);
	if (call->handoff.message)
		wait_note_message(call);
	lost_note_hit(call);
	take_kind(request, probe, call->lines);
	if (call->is_root && request->carried)
		lifecycle_carry(model, timeline, request, NULL, event->time);
	if (call->is_root && !request->awaits_end && call->kind == CALL_MARK)
		lifecycle_end_root(model, request, timeline, NULL, event->time);
	if (request->awaits_end && call->lines & probe->end_lines)
		end_at_hit(model, call, event->time);
	return call;
}

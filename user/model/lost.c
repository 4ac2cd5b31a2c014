#include "model/lost.h"

/* The request's latest hit that is not inside another of its calls. */
static const struct call *last_stage(const struct request *outermost)
{
	return outermost->last_stage && !outermost->closed ? outermost->last_stage
							   : &outermost->root;
}

static bool thread_idled_after(const struct call *call)
{
	return call->timeline->worker.idling.since >= call->end;
}

void lost_note_hit(struct call *call)
{
	struct request *outermost = call->request->outermost;
	const struct call *before = last_stage(outermost);

	if (call->kind == CALL_TIMED)
		outermost->is_put_off = false;
	else if (call->lines & call->probe->state_lines)
		outermost->is_put_off = true;
	if (call->index == UNLISTED || !before->probe ||
	    (call->caller && call_is_of(call->caller, outermost)))
		return;
	if (before->timeline != call->timeline || thread_idled_after(before))
		before->probe->requests_go_on_later = true;
	outermost->stage_before = before->probe;
	outermost->last_stage = call;
}

void lost_note_end(const struct call *call)
{
	const struct request *outermost = call->request->outermost;
	const struct call *stage = last_stage(outermost);
	struct known_probe *probe = stage == call ? outermost->stage_before : stage->probe;

	if (probe && call->request == outermost)
		probe->requests_end_next = true;
}

/* Whether it sent a message, or was put in a queue from inside its last stage. */
static bool was_passed_on(const struct request *outermost)
{
	const struct call *stage = last_stage(outermost);

	if (stage->handed_on && stage->handed_on->kind == FIELD_SEND)
		return true;
	for (uint32_t i = outermost->n_calls; i-- && outermost->calls[i] != stage;)
		if (outermost->calls[i]->handed_on)
			return true;
	return false;
}

void lost_note_let_go(struct request *request)
{
	const struct request *outermost = request->outermost;
	const struct call *last =
		outermost->n_calls ? outermost->calls[outermost->n_calls - 1] : NULL;

	/* A request that was put off with a word is waiting, wherever that may be. */
	request->was_let_go = !last || !last->probe || !(last->lines & last->probe->state_lines);
}

static bool only_its_end_is_pending(const struct request *outermost)
{
	return outermost->end == NEVER && outermost->awaits_end && outermost->pending == 1;
}

bool request_seems_lost(const struct request *outermost)
{
	const struct call *stage = last_stage(outermost);

	if (outermost->was_let_go)
		return only_its_end_is_pending(outermost);
	return only_its_end_is_pending(outermost) && stage->probe && thread_idled_after(stage) &&
	       !stage->probe->requests_go_on_later &&
	       (stage->probe->requests_end_next || (outermost->carried && !stage->handed_on)) &&
	       !outermost->is_put_off && !was_passed_on(outermost);
}

bool request_is_stuck(const struct request *outermost)
{
	if (outermost->reply_is_blocked)
		return !outermost->closed && outermost->kind == REQUEST_CLIENT;
	return outermost->end == NEVER && !outermost->closed && outermost->kind == REQUEST_CLIENT &&
	       !outermost->is_superseded && !request_seems_lost(outermost) &&
	       !(only_its_end_is_pending(outermost) && request_may_miss_its_end(outermost));
}

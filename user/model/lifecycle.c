#include "model/lifecycle.h"

#include "base/pool.h"
#include "model/carrying.h"
#include "model/keys.h"
#include "model/lost.h"

/* With no room, the list goes back to `few_calls`. */
static void move_calls(struct request *outermost, uint32_t room)
{
	struct call **calls = room ? pool_take(room * sizeof(struct call *)) : outermost->few_calls;

	for (uint32_t i = 0; i < outermost->n_calls; i++)
		calls[i] = outermost->calls[i];
	if (outermost->room_for_calls)
		pool_give(outermost->calls, outermost->room_for_calls * sizeof(struct call *));
	outermost->calls = calls;
	outermost->room_for_calls = room;
}

static void list_call(struct model *model, struct request *outermost, struct call *call)
{
	/* Roots are always listed, since the tree hangs on them; their callers limit them. */
	if (!call->is_root &&
	    (outermost->n_calls >= MAX_REQUEST_CALLS || model->listed_calls >= MAX_LISTED_CALLS)) {
		outermost->calls_dropped++;
		return;
	}
	if (outermost->n_calls >=
	    MAX(outermost->room_for_calls, G_N_ELEMENTS(outermost->few_calls)))
		move_calls(outermost, 4 * outermost->n_calls);
	call->index = outermost->n_calls;
	outermost->calls[outermost->n_calls++] = call_ref(call);
	model->listed_calls++;
}

void lifecycle_adopt(struct model *model, struct request *request, struct call *call,
		     const struct handoff *handoff)
{
	if (!call->is_root)
		call->request = request_ref(request);
	if (call != &request->outermost->root)
		list_call(model, request->outermost, call);
	call_set_handoff(call, handoff);
	call->keeps_open = call->kind == CALL_TIMED;
	request->outermost->pending += call->keeps_open;
}

void lifecycle_carry(struct model *model, struct timeline *timeline, struct request *request,
		     const struct handoff *handoff, nanos_t now)
{
	if (timeline->carry)
		timeline->carry->end = MAX(now, timeline->carry->start);
	call_unref(g_steal_pointer(&timeline->carry));
	timeline->reply_to = timeline->asked = 0;
	if (request && !request->outermost->closed) {
		timeline->carry = call_new(timeline, CALL_CARRY, now);
		lifecycle_adopt(model, request, timeline->carry, handoff);
	}
	carrying_record(timeline, now);
}

/* A carrier may make no event for long, and its time from now on is not the request's. */
static void relieve_carriers(const struct request *outermost, nanos_t now)
{
	for (uint32_t i = 0; i < outermost->n_calls; i++) {
		const struct call *call = outermost->calls[i];

		if (call->kind == CALL_CARRY && call->timeline->carry == call)
			carrying_record(call->timeline, now);
	}
}

static void shut(struct model *model, struct request *outermost)
{
	g_assert(outermost == outermost->outermost && !outermost->closed && model->open_requests);
	outermost->closed = true;
	model->open_requests--;
	keys_forget(model, outermost);
}

void lifecycle_abandon(struct model *model, struct request *outermost)
{
	if (outermost->closed)
		return;
	shut(model, outermost);
	relieve_carriers(outermost, model->now);
	lifecycle_release(model, outermost);
}

/* Counts a request that is not to be delivered. False if it is to be. */
static bool leave_out(struct left_out *left_out, const struct request *outermost)
{
	if (outermost->kind == REQUEST_LONG_POLL) {
		left_out->long_polls++;
	} else if (outermost->kind == REQUEST_BACKGROUND) {
		left_out->background++;
	} else if (request_seems_lost(outermost)) {
		left_out->lost++;
		left_out->first_lost = left_out->first_lost ?: name_ref(outermost->root.name);
	} else {
		return false;
	}
	return true;
}

static void note_duration(struct model *model, nanos_t duration)
{
	bool is_stale = model->now - model->recent_at > MAX(2 * model->recent_longest, SECOND);

	model->longest = MAX(model->longest, duration);
	if (duration >= model->recent_longest || is_stale) {
		model->recent_longest = duration;
		model->recent_at = model->now;
	}
}

void lifecycle_close(struct model *model, struct request *outermost)
{
	if (outermost->closed)
		return;
	if (leave_out(&model->left_out, outermost) ||
	    (outermost->end == NEVER && !request_is_stuck(outermost))) {
		lifecycle_abandon(model, outermost);
		return;
	}
	shut(model, outermost);
	outermost->incomplete |= request_source(outermost)->partial_until > outermost->root.start;
	if (outermost->end == NEVER) {
		outermost->end = MAX(model->now, outermost->root.start);
		outermost->unfinished = true;
	}
	if (!outermost->unfinished)
		note_duration(model, request_duration(outermost));
	model->requests_closed++;
	g_ptr_array_add(model->closed, outermost);
}

/* Many at once, so that the closed ones ahead of them are passed over once. */
static void close_oldest(struct model *model)
{
	for (GList *link = model->requests.head, *next;
	     link && model->open_requests >= MAX_OPEN_REQUESTS - MAX_OPEN_REQUESTS / 16;
	     link = next) {
		next = link->next;
		lifecycle_close(model, link->data);
	}
}

/* In the order of their starts. Nearly every one is the latest. */
static void enlist(struct model *model, struct request *outermost)
{
	GList *before = model->requests.tail;

	while (before && ((struct request *)before->data)->root.start > outermost->root.start)
		before = before->prev;
	g_queue_insert_after_link(&model->requests, before, &outermost->link);
}

void lifecycle_backdate(struct model *model, struct request *outermost, nanos_t start)
{
	g_queue_unlink(&model->requests, &outermost->link);
	outermost->root.start = MIN(start, outermost->root.start);
	enlist(model, outermost);
}

struct request *lifecycle_open_root(struct model *model, struct timeline *timeline,
				    enum call_kind kind, nanos_t now, struct request *parent)
{
	struct request *request = request_new(timeline, kind, now, parent);

	if (!parent) {
		const struct source *source = timeline->process->source;

		if (model->open_requests >= MAX_OPEN_REQUESTS)
			close_oldest(model);
		request->wall_offset = source->wall_offset;
		request->serial = hash_mix(hash_mix(timeline->id_seed, now + source->wall_offset),
					   ++model->serials);
		request->trace_id[0] = hash_mix(request->serial, 1);
		request->trace_id[1] = hash_mix(request->serial, 2);
		request->holds = 1;
		model->open_requests++;
		enlist(model, request_ref(request));
	}
	request->outermost->pending++;
	lifecycle_adopt(model, request, &request->root, NULL);
	return request;
}

void lifecycle_keep_open(struct request *outermost)
{
	outermost->pending++;
}

void lifecycle_let_close(struct model *model, struct request *outermost)
{
	if (outermost->closed)
		return;
	g_assert(outermost->pending);
	if (!--outermost->pending)
		lifecycle_close(model, outermost);
}

/* A root that its daemon has let go of would keep the whole trace open, for nothing. */
static void end_abandoned_roots(struct request *outermost, nanos_t now)
{
	for (uint32_t i = 0; outermost->pending > 1 && i < outermost->n_calls; i++) {
		struct request *inner = outermost->calls[i]->request;

		if (outermost->calls[i]->is_root && inner->was_let_go && inner->end == NEVER) {
			inner->end = MAX(now, inner->root.start);
			inner->unfinished = true;
			outermost->pending--;
		}
	}
}

void lifecycle_end_root(struct model *model, struct request *request, struct timeline *timeline,
			struct call *last, nanos_t now)
{
	if (request->end != NEVER || request->outermost->closed)
		return;
	request->end = MAX(now, request->root.start);
	request->last = last == &request->root ? NULL : call_ref(last);
	request->ended_on = timeline;
	if (timeline)
		timeline->references++;
	else
		request->unfinished = true;
	if (request == request->outermost) {
		relieve_carriers(request, now);
		end_abandoned_roots(request, now);
	}
	lifecycle_let_close(model, request->outermost);
}

void lifecycle_call_over(struct model *model, struct call *call, struct timeline *timeline)
{
	struct request *request = call->request;

	if (!request || request->outermost->closed)
		return;
	/* After a tail call that we don't follow, keys are set with no request, and are lost. */
	request->outermost->incomplete |=
		call->ending == ENDING_UNSEEN ||
		(call->ending == ENDING_TAIL_CALL && request_source(request)->keyed);
	if (call->is_root && !request->awaits_end && request->end == NEVER) {
		request->unfinished = call->ending == ENDING_THREAD_EXIT;
		lifecycle_end_root(model, request, timeline, NULL, call->end);
	}
	if (call->keeps_open) {
		call->keeps_open = false;
		lifecycle_let_close(model, request->outermost);
	}
}

void lifecycle_process_exited(struct model *model, const struct process *process)
{
	for (GList *link = model->requests.head, *next; link; link = next) {
		struct request *outermost = request_ref(link->data);

		next = link->next;
		if (outermost->root.timeline->process == process && request_seems_lost(outermost))
			lifecycle_close(model, outermost);
		for (uint32_t i = 0; !outermost->closed && i <= outermost->n_calls; i++) {
			struct call *call = i ? outermost->calls[i - 1] : &outermost->root;

			if (call->is_root && call->timeline->process == process &&
			    call->request->awaits_end)
				lifecycle_end_root(model, call->request, NULL, NULL, model->now);
		}
		request_unref(outermost);
	}
}

bool lifecycle_is_overdue(const struct model *model, const struct request *outermost)
{
	return outermost->is_stall ||
	       model->now - outermost->root.start > MIN(model->longest, SECOND);
}

void lifecycle_finish(struct model *model)
{
	for (GList *link = model->requests.head, *next; link; link = next) {
		struct request *outermost = link->data;

		next = link->next;
		if (outermost->end != NEVER || lifecycle_is_overdue(model, outermost))
			lifecycle_close(model, outermost);
		else
			lifecycle_abandon(model, outermost);
	}
}

void lifecycle_expire(struct model *model)
{
	for (GList *link = model->requests.head, *next; link; link = next) {
		struct request *outermost = link->data;

		next = link->next;
		if (model->now - outermost->root.start < model->options.unfinished_after)
			break;
		lifecycle_close(model, outermost);
	}
}

/* A thread reports its own loss only with its next event, which may be yet to come. */
static bool may_have_lost_events(const struct model *model, const struct request *outermost)
{
	bool lossy = request_source(outermost)->lossy_until > outermost->root.start;

	for (uint32_t i = 0; model->sources->len > 1 && i < outermost->n_calls; i++)
		lossy |= outermost->calls[i]->timeline->process->source->lossy_until >
			 outermost->root.start;
	return lossy;
}

/* A tick's requests have left the cache by its end. */
static void prefetch_ahead(const GPtrArray *closed, uint32_t i)
{
	if (i + 8 >= closed->len)
		return;

	const struct request *near = closed->pdata[i + 4];

	prefetch(closed->pdata[i + 8], sizeof(struct request));
	prefetch(near->last, sizeof(struct call));
}

void lifecycle_deliver(struct model *model, nanos_t until)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < model->closed->len; i++) {
		struct request *outermost = model->closed->pdata[i];

		prefetch_ahead(model->closed, i);
		outermost->incomplete |= may_have_lost_events(model, outermost);
		if (outermost->end > until && !outermost->unfinished) {
			model->closed->pdata[kept++] = outermost;
			continue;
		}
		if (model->options.on_request)
			model->options.on_request(outermost, model->options.context);
		lifecycle_release(model, outermost);
	}
	g_ptr_array_set_size(model->closed, kept);
}

/* History may keep the call, but must not keep its whole trace through it. */
static void cut_ties(struct call *call)
{
	call_unref(g_steal_pointer(&call->handoff.from));
	call->index = UNLISTED;
	if (call->is_root)
		call_unref(g_steal_pointer(&call->request->last));
}

void lifecycle_release(struct model *model, struct request *outermost)
{
	g_assert(outermost->closed && outermost->holds);
	if (--outermost->holds)
		return;
	for (uint32_t i = 0; i < outermost->n_calls; i++) {
		cut_ties(outermost->calls[i]);
		call_unref(outermost->calls[i]);
	}
	model->listed_calls -= outermost->n_calls;
	outermost->n_calls = 0;
	move_calls(outermost, 0);
	cut_ties(&outermost->root);
	g_queue_unlink(&model->requests, &outermost->link);
	request_unref(outermost);
}

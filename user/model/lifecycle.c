/* A trace's life: opened by a root, closed when nothing of it is pending, delivered, released. */
#include "base/pool.h"
#include "model/internal.h"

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

void lifecycle_adopt(struct model *model, struct request *request, struct call *call)
{
	if (!call->is_root)
		call->request = request_ref(request);
	if (call != &request->outermost->root)
		list_call(model, request->outermost, call);
	call->keeps_open = call->kind == CALL_TIMED;
	request->outermost->pending += call->keeps_open;
}

static void shut(struct model *model, struct request *outermost)
{
	outermost->closed = true;
	model->open_requests--;
	keys_forget(model, outermost);
}

static void close_request(struct model *model, struct request *outermost)
{
	shut(model, outermost);
	if (outermost->end == NEVER) {
		outermost->end = MAX(model->now, outermost->root.start);
		outermost->unfinished = true;
	}
	if (!outermost->unfinished)
		model->longest = MAX(model->longest, request_duration(outermost));
	model->requests_closed++;
	g_ptr_array_add(model->closed, outermost);
}

void lifecycle_abandon(struct model *model, struct request *outermost)
{
	if (outermost->closed)
		return;
	shut(model, outermost);
	model_release(model, outermost);
}

static void close_oldest(struct model *model)
{
	for (GList *link = model->requests.head; link; link = link->next) {
		struct request *outermost = link->data;

		if (outermost->closed)
			continue;
		close_request(model, outermost);
		/* Many at once, so that the closed ones ahead of them are passed over once. */
		if (model->open_requests < MAX_OPEN_REQUESTS - MAX_OPEN_REQUESTS / 16)
			return;
	}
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
		g_queue_push_tail_link(&model->requests, &request_ref(request)->link);
	}
	request->outermost->pending++;
	lifecycle_adopt(model, request, &request->root);
	return request;
}

static void settle(struct model *model, struct request *outermost)
{
	if (!outermost->closed && !--outermost->pending)
		close_request(model, outermost);
}

/* A carrier may make no event for long, and its time from now on is not the request's. */
static void relieve_carriers(const struct request *outermost, nanos_t now)
{
	for (uint32_t i = 0; i < outermost->n_calls; i++) {
		const struct call *call = outermost->calls[i];

		if (call->kind == CALL_CARRY && call->timeline->carry == call)
			owner_update_context(call->timeline, now);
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
	if (request == request->outermost)
		relieve_carriers(request, now);
	settle(model, request->outermost);
}

void lifecycle_call_over(struct model *model, struct call *call, struct timeline *timeline)
{
	struct request *request = call->request;

	if (!request || request->outermost->closed)
		return;
	if (call->ending == ENDING_UNSEEN && call == &request->outermost->root &&
	    !request->awaits_end) {
		model->requests_dropped++;
		lifecycle_abandon(model, request);
		return;
	}
	request->outermost->incomplete |= call->ending == ENDING_UNSEEN;
	if (call->is_root && !request->awaits_end && request->end == NEVER) {
		request->unfinished = call->ending == ENDING_THREAD_EXIT;
		lifecycle_end_root(model, request, timeline, NULL, call->end);
	}
	if (call->keeps_open) {
		call->keeps_open = false;
		settle(model, request->outermost);
	}
}

void lifecycle_process_exited(struct model *model, const struct process *process)
{
	for (GList *link = model->requests.head; link; link = link->next) {
		struct request *outermost = link->data;

		for (uint32_t i = 0; !outermost->closed && i <= outermost->n_calls; i++) {
			struct call *call = i ? outermost->calls[i - 1] : &outermost->root;

			if (call->is_root && call->timeline->process == process &&
			    call->request->awaits_end)
				lifecycle_end_root(model, call->request, NULL, NULL, model->now);
		}
	}
}

void lifecycle_cut_off(struct model *model, const struct source *source)
{
	/* A request that was merely in flight has not hung, and its duration isn't known. */
	nanos_t unusual = MIN(model->longest, SECOND);

	for (GList *link = model->requests.head, *next; link; link = next) {
		struct request *outermost = link->data;

		next = link->next;
		if (outermost->closed ||
		    (source && outermost->root.timeline->process->source != source))
			continue;
		if (outermost->end != NEVER || model->now - outermost->root.start > unusual)
			close_request(model, outermost);
		else
			lifecycle_abandon(model, outermost);
	}
}

void lifecycle_expire(struct model *model)
{
	for (GList *link = model->requests.head; link; link = link->next) {
		struct request *outermost = link->data;

		if (model->now - outermost->root.start < model->options.unfinished_after)
			break;
		if (!outermost->closed)
			close_request(model, outermost);
	}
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
		/* A thread reports its loss with its next event, which may be yet to come. */
		outermost->incomplete |= model->lossy_until > outermost->root.start;
		if (outermost->end > until && !outermost->unfinished) {
			model->closed->pdata[kept++] = outermost;
			continue;
		}
		if (model->options.on_request)
			model->options.on_request(outermost, model->options.context);
		model_release(model, outermost);
	}
	g_ptr_array_set_size(model->closed, kept);
}

void model_hold(struct request *outermost)
{
	outermost->holds++;
}

/* History may keep the call, but must not keep its whole trace through it. */
static void cut_ties(struct call *call)
{
	call_unref(g_steal_pointer(&call->handoff.from));
	call->index = UNLISTED;
	if (call->is_root)
		call_unref(g_steal_pointer(&call->request->last));
}

void model_release(struct model *model, struct request *outermost)
{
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

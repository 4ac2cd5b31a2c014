/* A trace's life: opened by a root, closed when nothing of it is pending, delivered, released. */
#include "base/pool.h"
#include "model/internal.h"

/* With no room, the list goes back to `few_calls`. */
static void move_calls(struct request *top, uint32_t room)
{
	struct call **calls = room ? pool_take(room * sizeof(struct call *)) : top->few_calls;

	for (uint32_t i = 0; i < top->n_calls; i++)
		calls[i] = top->calls[i];
	if (top->room_for_calls)
		pool_give(top->calls, top->room_for_calls * sizeof(struct call *));
	top->calls = calls;
	top->room_for_calls = room;
}

static void list_call(struct model *model, struct request *top, struct call *call)
{
	/* Roots are always listed, since the tree hangs on them; their callers limit them. */
	if (!call->is_root &&
	    (top->n_calls >= MAX_TRACE_CALLS || model->listed_calls >= MAX_LISTED_CALLS)) {
		top->calls_dropped++;
		return;
	}
	if (top->n_calls >= MAX(top->room_for_calls, G_N_ELEMENTS(top->few_calls)))
		move_calls(top, 4 * top->n_calls);
	call->index = top->n_calls;
	top->calls[top->n_calls++] = call_ref(call);
	model->listed_calls++;
}

void trace_adopt(struct model *model, struct request *request, struct call *call)
{
	if (!call->is_root)
		call->request = request_ref(request);
	if (call != &request->top->root)
		list_call(model, request->top, call);
	call->holds_trace = call->kind == CALL_TIMED;
	request->top->pending += call->holds_trace;
}

static void shut(struct model *model, struct request *top)
{
	top->closed = true;
	model->open_traces--;
	keys_forget(model, top);
}

static void trace_close(struct model *model, struct request *top)
{
	shut(model, top);
	if (top->end == NEVER) {
		top->end = MAX(model->now, top->root.start);
		top->unfinished = true;
	}
	if (!top->unfinished)
		model->longest = MAX(model->longest, request_duration(top));
	model->requests_closed++;
	g_ptr_array_add(model->closed, top);
}

void trace_abandon(struct model *model, struct request *top)
{
	if (top->closed)
		return;
	shut(model, top);
	model_release(model, top);
}

static void close_oldest(struct model *model)
{
	for (GList *link = model->traces.head; link; link = link->next) {
		struct request *top = link->data;

		if (top->closed)
			continue;
		trace_close(model, top);
		/* Many at once, so that the closed ones ahead of them are passed over once. */
		if (model->open_traces < MAX_OPEN_TRACES - MAX_OPEN_TRACES / 16)
			return;
	}
}

struct request *trace_open_root(struct model *model, struct timeline *timeline, enum call_kind kind,
				nanos_t now, struct request *parent)
{
	struct request *request = request_new(timeline, kind, now, parent);

	if (!parent) {
		const struct source *source = timeline->process->source;

		if (model->open_traces >= MAX_OPEN_TRACES)
			close_oldest(model);
		request->wall_offset = source->wall_offset;
		request->serial = hash_mix(hash_mix(timeline->id_seed, now + source->wall_offset),
					   ++model->serials);
		request->trace_id[0] = hash_mix(request->serial, 1);
		request->trace_id[1] = hash_mix(request->serial, 2);
		request->holds = 1;
		model->open_traces++;
		g_queue_push_tail_link(&model->traces, &request_ref(request)->link);
	}
	request->top->pending++;
	trace_adopt(model, request, &request->root);
	return request;
}

static void settle(struct model *model, struct request *top)
{
	if (!top->closed && !--top->pending)
		trace_close(model, top);
}

/* A carrier may make no event for long, and its time from now on is not the request's. */
static void relieve_carriers(const struct request *top, nanos_t now)
{
	for (uint32_t i = 0; i < top->n_calls; i++) {
		const struct call *call = top->calls[i];

		if (call->kind == CALL_CARRY && call->timeline->carry == call)
			owner_update_context(call->timeline, now);
	}
}

void trace_end_root(struct model *model, struct request *request, struct timeline *timeline,
		    struct call *last, nanos_t now)
{
	if (request->end != NEVER || request->top->closed)
		return;
	request->end = MAX(now, request->root.start);
	request->last = last == &request->root ? NULL : call_ref(last);
	request->ended_on = timeline;
	if (timeline)
		timeline->references++;
	else
		request->unfinished = true;
	if (request == request->top)
		relieve_carriers(request, now);
	settle(model, request->top);
}

void trace_call_over(struct model *model, struct call *call, struct timeline *timeline)
{
	struct request *request = call->request;

	if (!request || request->top->closed)
		return;
	if (call->ending == ENDING_UNSEEN && call == &request->top->root && !request->awaits_end) {
		model->requests_dropped++;
		trace_abandon(model, request);
		return;
	}
	request->top->incomplete |= call->ending == ENDING_UNSEEN;
	if (call->is_root && !request->awaits_end && request->end == NEVER) {
		request->unfinished = call->ending == ENDING_THREAD_EXIT;
		trace_end_root(model, request, timeline, NULL, call->end);
	}
	if (call->holds_trace) {
		call->holds_trace = false;
		settle(model, request->top);
	}
}

void traces_process_exited(struct model *model, const struct process *process)
{
	for (GList *link = model->traces.head; link; link = link->next) {
		struct request *top = link->data;

		for (uint32_t i = 0; !top->closed && i <= top->n_calls; i++) {
			struct call *call = i ? top->calls[i - 1] : &top->root;

			if (call->is_root && call->timeline->process == process &&
			    call->request->awaits_end)
				trace_end_root(model, call->request, NULL, NULL, model->now);
		}
	}
}

void traces_cut_off(struct model *model, const struct source *source)
{
	/* A request that was merely in flight has not hung, and its duration isn't known. */
	nanos_t unusual = MIN(model->longest, SECOND);

	for (GList *link = model->traces.head, *next; link; link = next) {
		struct request *top = link->data;

		next = link->next;
		if (top->closed || (source && top->root.timeline->process->source != source))
			continue;
		if (top->end != NEVER || model->now - top->root.start > unusual)
			trace_close(model, top);
		else
			trace_abandon(model, top);
	}
}

void traces_expire(struct model *model)
{
	for (GList *link = model->traces.head; link; link = link->next) {
		struct request *top = link->data;

		if (model->now - top->root.start < model->options.unfinished_after)
			break;
		if (!top->closed)
			trace_close(model, top);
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

void traces_deliver(struct model *model, nanos_t until)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < model->closed->len; i++) {
		struct request *top = model->closed->pdata[i];

		prefetch_ahead(model->closed, i);
		/* A thread reports its loss with its next event, which may be yet to come. */
		top->incomplete |= model->lossy_until > top->root.start;
		if (top->end > until && !top->unfinished) {
			model->closed->pdata[kept++] = top;
			continue;
		}
		if (model->options.on_request)
			model->options.on_request(top, model->options.context);
		model_release(model, top);
	}
	g_ptr_array_set_size(model->closed, kept);
}

void model_hold(struct request *top)
{
	top->holds++;
}

/* History may keep the call, but must not keep its whole trace through it. */
static void cut_ties(struct call *call)
{
	call_unref(g_steal_pointer(&call->handoff.from));
	call->index = UNLISTED;
	if (call->is_root)
		call_unref(g_steal_pointer(&call->request->last));
}

void model_release(struct model *model, struct request *top)
{
	if (--top->holds)
		return;
	for (uint32_t i = 0; i < top->n_calls; i++) {
		cut_ties(top->calls[i]);
		call_unref(top->calls[i]);
	}
	model->listed_calls -= top->n_calls;
	top->n_calls = 0;
	move_calls(top, 0);
	cut_ties(&top->root);
	g_queue_unlink(&model->traces, &top->link);
	request_unref(top);
}

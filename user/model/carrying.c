#include "model/carrying.h"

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

struct request *carrying_request(const struct timeline *timeline)
{
	const struct call *call = timeline->innermost, *carry = timeline->carry;
	struct request *carried = carry ? carried_request(timeline) : NULL;

	if (carry && carried && (!call || call->start <= carry->start))
		return carried;
	return call && call->request && !call->request->outermost->closed ? call->request : NULL;
}

void carrying_record(struct timeline *timeline, nanos_t now)
{
	struct call *call = timeline->innermost;
	/* A request that was closed as unfinished still has its calls on this thread. */
	struct request *request = carrying_request(timeline) ?: call ? call->request : NULL;
	struct context context = { now, call, request, request != NULL };

	if (timeline->contexts.len) {
		const struct context *last = timeline_context(timeline, timeline->contexts.len - 1);

		context.since = MAX(now, last->since);
		context.request = request ?: last->request;
		if (last->call == call && last->request == context.request &&
		    last->carrying == context.carrying)
			return;
	}
	context_ref(&context);
	*vector_push(&timeline->contexts) = context;
}

struct call *carrying_origin(struct timeline *timeline, nanos_t now)
{
	struct request *request = carrying_request(timeline);

	if (!request || request->end != NEVER)
		return NULL;
	struct call *origin = call_new(timeline, CALL_ORIGIN, now);

	origin->request = request_ref(request);
	return origin;
}

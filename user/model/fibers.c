#include "model/fibers.h"

#include "model/lifecycle.h"

/* A switch saves fewer bytes than this below its frame, and no two stacks are so close. */
#define SAVED_BYTES 256
#define MAX_CALLS_SEARCHED 64

static void *key_of(const struct timeline *timeline, uint64_t frame)
{
	return GSIZE_TO_POINTER(hash_mix(timeline->process->serial, frame / SAVED_BYTES));
}

void fibers_suspend(struct model *model, struct timeline *timeline, uint64_t frame, nanos_t now)
{
	if (!timeline->innermost)
		return;

	struct call *origin = call_new(timeline, CALL_ORIGIN, now);

	origin->request = request_ref(timeline->innermost->request);
	g_hash_table_insert(model->fibers, key_of(timeline, frame), origin);
}

/* The fiber waited for the last of its nested requests that ended meanwhile, if any did. */
static struct handoff handoff_of(struct call *origin)
{
	const struct request *outermost = origin->request->outermost;
	struct handoff handoff = { origin, origin->start, "fiber", false };

	for (uint32_t i = outermost->n_calls;
	     i-- && outermost->n_calls - i <= MAX_CALLS_SEARCHED;) {
		struct call *call = outermost->calls[i];

		if (call->request->last == call && call->request->parent == origin->request &&
		    call->start > handoff.time)
			handoff = (struct handoff){ call, call->start, handoff.key, false };
	}
	return handoff;
}

/* A carry of no length tells the path when the request came to this thread, and from where. */
static void hand_over(struct model *model, struct timeline *timeline, struct call *origin,
		      nanos_t now)
{
	struct handoff handoff = handoff_of(origin);
	struct call *arrival = call_new(timeline, CALL_CARRY, now);

	arrival->end = now;
	lifecycle_adopt(model, origin->request, arrival, &handoff);
	call_unref(arrival);
}

struct call *fibers_resume(struct model *model, struct timeline *timeline, uint64_t pointer,
			   nanos_t now)
{
	void *found = NULL;

	if (!g_hash_table_steal_extended(model->fibers, key_of(timeline, pointer), NULL, &found) &&
	    !g_hash_table_steal_extended(model->fibers, key_of(timeline, pointer + SAVED_BYTES),
					 NULL, &found))
		return NULL;

	struct call *origin = found;
	struct call *call =
		origin->caller->ending == ENDING_PARKED ? call_ref(origin->caller) : NULL;

	if (call && origin->request && !origin->request->outermost->closed)
		hand_over(model, timeline, origin, now);
	call_unref(origin);
	return call;
}

static gboolean is_over(void *key G_GNUC_UNUSED, void *origin, void *context G_GNUC_UNUSED)
{
	return ((struct call *)origin)->caller->ending != ENDING_PARKED;
}

void fibers_sweep(struct model *model)
{
	g_hash_table_foreach_remove(model->fibers, is_over, NULL);
}

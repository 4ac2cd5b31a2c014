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

static struct call *origin_at(const struct model *model, const struct timeline *timeline,
			      uint64_t pointer)
{
	return g_hash_table_lookup(model->fibers, key_of(timeline, pointer));
}

/* The innermost call of the fiber that left about there, which is then forgotten. `now` is NEVER if
 * the moment of the switch is not known. */
static struct call *take(struct model *model, struct timeline *timeline, uint64_t pointer,
			 nanos_t now)
{
	struct call *origin = origin_at(model, timeline, pointer);
	struct call *call =
		origin->caller->ending == ENDING_PARKED ? call_ref(origin->caller) : NULL;

	if (call && now != NEVER && origin->request && !origin->request->outermost->closed)
		hand_over(model, timeline, origin, now);
	g_hash_table_remove(model->fibers, key_of(timeline, pointer));
	return call;
}

struct call *fibers_resume(struct model *model, struct timeline *timeline, uint64_t pointer,
			   nanos_t now)
{
	if (!origin_at(model, timeline, pointer))
		pointer += SAVED_BYTES;
	return origin_at(model, timeline, pointer) ? take(model, timeline, pointer, now) : NULL;
}

struct call *fibers_jump_to(struct model *model, struct timeline *timeline, uint64_t pointer,
			    nanos_t now)
{
	for (uint64_t below = 0; below <= FIBER_REACH && g_hash_table_size(model->fibers);
	     below += SAVED_BYTES) {
		uint64_t left_at = pointer + SAVED_BYTES - below;

		if (origin_at(model, timeline, left_at))
			return take(model, timeline, left_at, now);
	}
	return NULL;
}

struct call *fibers_find(struct model *model, struct timeline *timeline, uint64_t pointer)
{
	for (uint64_t above = 0; above <= FIBER_REACH && g_hash_table_size(model->fibers);
	     above += SAVED_BYTES) {
		const struct call *origin = origin_at(model, timeline, pointer + above);

		if (origin && pointer < origin->caller->frame)
			return take(model, timeline, pointer + above, NEVER);
	}
	return NULL;
}

static gboolean is_over(void *key G_GNUC_UNUSED, void *origin, void *context G_GNUC_UNUSED)
{
	return ((struct call *)origin)->caller->ending != ENDING_PARKED;
}

void fibers_sweep(struct model *model)
{
	g_hash_table_foreach_remove(model->fibers, is_over, NULL);
}

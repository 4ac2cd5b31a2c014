#include "model/timeline.h"

#include "model/request.h"

struct timeline *timeline_new(struct process *process, uint32_t tid, nanos_t now)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	process->references++;
	timeline->references = 1;
	timeline->tid = tid;
	timeline->process = process;
	timeline->last_event = timeline->judged = now;
	timeline->known_since = timeline->exited = NEVER;
	timeline->waits = g_array_new(FALSE, FALSE, sizeof(struct wait));
	timeline->contexts = g_array_new(FALSE, FALSE, sizeof(struct context));
	timeline->samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
	timeline->link.data = timeline;
	return timeline;
}

void timeline_unref(struct timeline *timeline)
{
	if (--timeline->references)
		return;
	timeline_prune(timeline, NEVER);
	timeline_set_open_wait(timeline, NULL);
	g_array_unref(timeline->waits);
	g_array_unref(timeline->contexts);
	g_array_unref(timeline->samples);
	name_unref(timeline->name);
	process_unref(timeline->process);
	g_free(timeline);
}

void timeline_add_wait(struct timeline *timeline, struct wait wait)
{
	if (timeline->waits->len) {
		struct wait *last = timeline_wait(timeline, timeline->waits->len - 1);

		/* A loss is reported with the next event, which may explain the end of the gap. */
		if (last->marks & MARK_LOST && wait.start < last->end)
			last->woken = last->end = MAX(wait.start, last->start + 1);
		wait.start = MAX(wait.start, last->end);
	}
	if (wait.start >= wait.end)
		return;
	wait.woken = CLAMP(wait.woken, wait.start, wait.end);
	if (wait.object)
		wait.object->references++;
	g_array_append_val(timeline->waits, wait);
}

void timeline_set_open_wait(struct timeline *timeline, const struct wait *wait)
{
	if (wait && wait->object)
		wait->object->references++;
	object_unref(timeline->open_wait.object);
	timeline->open_wait = wait ? *wait : (struct wait){ 0 };
}

void context_ref(const struct context *context)
{
	call_ref(context->call);
	request_ref(context->request);
}

void context_unref(const struct context *context)
{
	call_unref(context->call);
	request_unref(context->request);
}

void timeline_set_context(struct timeline *timeline, nanos_t now, struct call *call,
			  struct request *carried)
{
	struct context context = { now, call, carried, carried != NULL };

	if (timeline->contexts->len) {
		const struct context *last =
			timeline_context(timeline, timeline->contexts->len - 1);

		context.since = MAX(now, last->since);
		context.request = carried ?: last->request;
		if (last->call == call && last->request == context.request &&
		    last->carrying == context.carrying)
			return;
	}
	context_ref(&context);
	g_array_append_val(timeline->contexts, context);
}

void timeline_add_sample(struct timeline *timeline, struct sample sample)
{
	sample.stack->references++;
	g_array_insert_val(timeline->samples, history_before(timeline->samples, sample.at + 1),
			   sample);
}

uint32_t history_before(const GArray *entries, nanos_t when)
{
	size_t size = g_array_get_element_size((GArray *)entries);
	uint32_t low = 0, high = entries->len;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		/* Every kind of entry begins with its time. */
		if (*(const nanos_t *)(entries->data + middle * size) < when)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct context *timeline_context_at(const struct timeline *timeline, nanos_t when)
{
	static const struct context nothing = { .since = INT64_MIN };
	uint32_t count = history_before(timeline->contexts, when + 1);

	return count ? timeline_context(timeline, count - 1) : &nothing;
}

const struct known_stack *timeline_wait_stack(const struct timeline *timeline,
					      const struct wait *wait, enum sample_kind kind)
{
	if (!timeline->samples->len || wait->marks & MARK_COARSE)
		return NULL;
	for (uint32_t i = history_before(timeline->samples, wait->start);
	     i < timeline->samples->len && timeline_sample(timeline, i)->at < wait->end; i++)
		if (timeline_sample(timeline, i)->kind == kind)
			return timeline_sample(timeline, i)->stack;
	return NULL;
}

struct timeline *timeline_other(const struct timeline *timeline, uint32_t tid, nanos_t when)
{
	struct timeline *other =
		g_hash_table_lookup(timeline->process->source->threads, GUINT_TO_POINTER(tid));

	while (other && other->earlier && when <= other->earlier->exited)
		other = other->earlier;
	return other && other->creator && when < other->known_since ? NULL : other;
}

size_t timeline_bytes(const struct timeline *timeline)
{
	/* Entry and exit make two contexts, which keep one call alive. */
	return timeline->waits->len * sizeof(struct wait) +
	       timeline->contexts->len * (sizeof(struct context) + sizeof(struct call) / 2) +
	       timeline->samples->len * sizeof(struct sample);
}

/* How many entries to drop. Moving the rest must cost no more than what goes. */
static uint32_t expired(const GArray *entries, nanos_t horizon)
{
	if (horizon == NEVER)
		return entries->len;
	uint32_t count = history_before(entries, horizon);

	/* The last one that began before the horizon may reach past it. */
	return count && count - 1 >= entries->len / 4 ? count - 1 : 0;
}

static void shrink(GArray **array)
{
	GArray *smaller = g_array_new(FALSE, FALSE, g_array_get_element_size(*array));

	g_array_append_vals(smaller, (*array)->data, (*array)->len);
	g_array_unref(*array);
	*array = smaller;
}

void timeline_prune(struct timeline *timeline, nanos_t horizon)
{
	uint32_t waits = expired(timeline->waits, horizon);
	uint32_t contexts = expired(timeline->contexts, horizon);
	/* A wait's stack is dated at its start, and stays for as long as the wait does. */
	nanos_t oldest =
		waits < timeline->waits->len ? timeline_wait(timeline, waits)->start : horizon;
	uint32_t samples = expired(timeline->samples, MIN(oldest, horizon));
	size_t bytes = timeline_bytes(timeline);

	for (uint32_t i = 0; i < waits; i++)
		object_unref(timeline_wait(timeline, i)->object);
	for (uint32_t i = 0; i < contexts; i++)
		context_unref(timeline_context(timeline, i));
	for (uint32_t i = 0; i < samples; i++)
		stack_unref(timeline_sample(timeline, i)->stack);
	if (waits)
		g_array_remove_range(timeline->waits, 0, waits);
	if (contexts)
		g_array_remove_range(timeline->contexts, 0, contexts);
	if (samples)
		g_array_remove_range(timeline->samples, 0, samples);

	/* Arrays never give memory back by themselves. */
	if (timeline->peak_bytes > 16384 && bytes < timeline->peak_bytes / 4) {
		shrink(&timeline->waits);
		shrink(&timeline->contexts);
		shrink(&timeline->samples);
		timeline->peak_bytes = 0;
	}
	timeline->peak_bytes = MAX(timeline->peak_bytes, bytes);
}

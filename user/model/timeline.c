#include "model/timeline.h"

#include "model/request.h"

const struct context timeline_no_context = { .since = INT64_MIN };

struct timeline *timeline_new(struct process *process, uint32_t tid, nanos_t now)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	process->references++;
	timeline->references = 1;
	timeline->tid = tid;
	timeline->process = process;
	timeline->last_event = timeline->judged = now;
	timeline->known_since = timeline->exited = NEVER;
	timeline->id_seed = hash_text(tid, process->source->host_name);
	timeline->link.data = timeline;
	return timeline;
}

void timeline_unref(struct timeline *timeline)
{
	if (--timeline->references)
		return;
	timeline_prune(timeline, NEVER);
	timeline_set_open_wait(timeline, NULL);
	g_free(timeline->waits.data);
	g_free(timeline->contexts.data);
	g_free(timeline->samples.data);
	name_unref(timeline->name);
	process_unref(timeline->process);
	g_free(timeline);
}

void timeline_add_wait(struct timeline *timeline, struct wait wait)
{
	if (timeline->waits.len) {
		struct wait *last = timeline_wait(timeline, timeline->waits.len - 1);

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
	*vector_push(&timeline->waits) = wait;
}

void timeline_set_open_wait(struct timeline *timeline, const struct wait *wait)
{
	if (wait && wait->object)
		wait->object->references++;
	object_unref(timeline->open_wait.object);
	timeline->open_wait = wait ? *wait : (struct wait){ 0 };
}

void timeline_set_context(struct timeline *timeline, nanos_t now, struct call *call,
			  struct request *carried)
{
	struct context context = { now, call, carried, carried != NULL };

	if (timeline->contexts.len) {
		const struct context *last = timeline_context(timeline, timeline->contexts.len - 1);

		context.since = MAX(now, last->since);
		context.request = carried ?: last->request;
		if (last->call == call && last->request == context.request &&
		    last->carrying == context.carrying)
			return;
	}
	context_ref(&context);
	*vector_push(&timeline->contexts) = context;
}

void timeline_add_sample(struct timeline *timeline, struct sample sample)
{
	sample.stack->references++;
	uint32_t place = history_before(&timeline->samples, sample.at + 1);
	struct sample *slot = vector_push(&timeline->samples);

	for (; slot > timeline_sample(timeline, place); slot--)
		*slot = slot[-1];
	*slot = sample;
}

const struct context *timeline_context_at(const struct timeline *timeline, nanos_t when)
{
	uint32_t count = history_before(&timeline->contexts, when + 1);

	return count ? timeline_context(timeline, count - 1) : &timeline_no_context;
}

const struct known_stack *timeline_wait_stack(const struct timeline *timeline,
					      const struct wait *wait, enum sample_kind kind)
{
	const struct known_stack *deepest = NULL;

	if (!timeline->samples.len || wait->marks & MARK_COARSE)
		return NULL;
	for (uint32_t i = history_before(&timeline->samples, wait->start);
	     i < timeline->samples.len && timeline_sample(timeline, i)->at < wait->end; i++) {
		const struct sample *sample = timeline_sample(timeline, i);

		/* A census's stack lacks its user frames if the wait ended before the copy. */
		if (sample->kind == kind &&
		    (!deepest || sample->stack->n_frames > deepest->n_frames))
			deepest = sample->stack;
	}
	return deepest;
}

struct timeline *timeline_other(const struct timeline *timeline, uint32_t tid, nanos_t when)
{
	struct timeline *other = table_get(&timeline->process->source->threads, tid);

	while (other && other->earlier && when <= other->earlier->exited)
		other = other->earlier;
	return other && other->creator && when < other->known_since ? NULL : other;
}

size_t timeline_bytes(const struct timeline *timeline)
{
	/* Entry and exit make two contexts, which keep one call alive. */
	return timeline->waits.len * sizeof(struct wait) +
	       timeline->contexts.len * (sizeof(struct context) + sizeof(struct call) / 2) +
	       timeline->samples.len * sizeof(struct sample);
}

/* How many entries to drop, of `length`. Moving the rest must cost no more than what goes. */
static uint32_t expired(uint32_t before_horizon, uint32_t length, nanos_t horizon)
{
	if (horizon == NEVER)
		return length;
	/* The last one that began before the horizon may reach past it. */
	return before_horizon && before_horizon - 1 >= length / 4 ? before_horizon - 1 : 0;
}

#define EXPIRED(history, horizon) expired(history_before(history, horizon), (history)->len, horizon)

/* Gives memory back once a burst is over. */
#define DROP_FIRST(history, count)                                                 \
	do {                                                                       \
		if ((history)->room > 256 && (history)->len < (history)->room / 4) \
			vector_reserve(history, (history)->room / 2);              \
		vector_drop_first(history, count);                                 \
		(history)->hint = 0;                                               \
	} while (0)

/* Their calls have long left the cache. */
static void release_contexts(const struct context *contexts, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (i + 16 < count && contexts[i + 16].call) {
			prefetch(contexts[i + 16].call, sizeof(struct call));
			prefetch(contexts[i + 16].request, sizeof(struct request));
		}
		context_unref(&contexts[i]);
	}
}

void timeline_prune(struct timeline *timeline, nanos_t horizon)
{
	uint32_t waits = EXPIRED(&timeline->waits, horizon);
	uint32_t contexts = EXPIRED(&timeline->contexts, horizon);
	/* A wait's stack is dated at its start, and stays for as long as the wait does. */
	nanos_t oldest = waits < timeline->waits.len
				 ? MIN(horizon, timeline_wait(timeline, waits)->start)
				 : horizon;
	uint32_t samples = EXPIRED(&timeline->samples, oldest);

	for (uint32_t i = 0; i < waits; i++)
		object_unref(timeline_wait(timeline, i)->object);
	release_contexts(timeline->contexts.data, contexts);
	for (uint32_t i = 0; i < samples; i++)
		stack_unref(timeline_sample(timeline, i)->stack);
	DROP_FIRST(&timeline->waits, waits);
	DROP_FIRST(&timeline->contexts, contexts);
	DROP_FIRST(&timeline->samples, samples);
}

#include "model/timeline.h"

#define MAX_FORMER_NAMES 4096
/* A new thread has its creator's name until it is given its own. */
#define NAMED_WITHIN (100 * MILLISECOND)

const struct context timeline_no_context = { .since = INT64_MIN };

struct timeline *timeline_new(struct process *process, uint32_t tid, nanos_t now)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	process->references++;
	timeline->references = 1;
	timeline->tid = tid;
	timeline->process = process;
	timeline->last_event = timeline->worker.judged = timeline->worker.watched_since = now;
	timeline->worker.progress =
		(struct progress){ .at = now, .in_step = now, .run_start = now };
	timeline->known_since = timeline->exited = NEVER;
	timeline->id_seed = hash_text(tid, process->source->host_name);
	timeline->link.data = timeline;
	return timeline;
}

void timeline_unref(struct timeline *timeline)
{
	if (--timeline->references)
		return;
	/* The list of threads holds a reference until it has pruned all history. */
	g_assert(!timeline->waits.len && !timeline->contexts.len && !timeline->samples.len);
	timeline_set_open_wait(timeline, NULL);
	g_free(timeline->waits.data);
	g_free(timeline->contexts.data);
	g_free(timeline->samples.data);
	timeline_forget_names(timeline, timeline->former_names.len);
	g_free(timeline->former_names.data);
	name_unref(timeline->name);
	name_unref(timeline->worker.session.statement);
	for (int i = 0; i < N_CONTROLLERS; i++)
		name_unref(timeline->cgroups[i]);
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

void timeline_add_sample(struct timeline *timeline, struct sample sample)
{
	sample.stack->references++;
	uint32_t place = history_before(&timeline->samples, sample.at + 1);
	struct sample *slot = vector_push(&timeline->samples);

	for (; slot > timeline_sample(timeline, place); slot--)
		*slot = slot[-1];
	*slot = sample;
}

void timeline_forget_names(struct timeline *timeline, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		name_unref(timeline->former_names.data[i].name);
	vector_drop_first(&timeline->former_names, count);
	timeline->former_names.hint = 0;
}

void timeline_rename(struct timeline *timeline, const char *name, nanos_t now)
{
	uint32_t count = timeline->former_names.len;

	if (!g_strcmp0(timeline->name, name))
		return;

	bool is_first = !timeline->name || (timeline->creator && !timeline->was_renamed &&
					    now - timeline->known_since < NAMED_WITHIN);

	timeline->was_renamed = timeline->name != NULL;
	if (is_first) {
		name_replace(&timeline->name, name);
		return;
	}
	if (count)
		now = MAX(now, timeline->former_names.data[count - 1].until);
	if (count == MAX_FORMER_NAMES) {
		timeline_forget_names(timeline, count / 2);
		name_replace(&timeline->former_names.data[0].name, "(renamed)");
	}
	*vector_push(&timeline->former_names) = (struct former_name){ now, timeline->name };
	timeline->name = name_intern(name);
}

const char *timeline_name_at(const struct timeline *timeline, nanos_t when)
{
	if (!timeline->former_names.len)
		return timeline->name;

	uint32_t over = history_before(&timeline->former_names, MIN(when, NEVER - 1) + 1);

	return over < timeline->former_names.len ? timeline->former_names.data[over].name
						 : timeline->name;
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

		/* A listed wait's stack lacks user frames if the wait ended before the copy. */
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

#include "model/outages.h"

/* A debugger that steps, or strace, stops a process for moments all the time. */
#define SHORTEST_STOP (20 * MILLISECOND)
#define SHORTEST_LOSS (100 * MILLISECOND)
#define MAX_SEARCHED 64

static nanos_t weight(const struct outage *outage)
{
	return outage->lasts || outage->kind == OUTAGE_EXITED ? NEVER : outage->end - outage->start;
}

static void end_stop(struct model *model, struct outage *outage)
{
	model->lasting_stops -= outage->lasts;
	outage->lasts = false;
}

static void outage_clear(const struct outage *outage)
{
	process_unref(outage->process);
	name_unref(outage->thread);
	name_unref(outage->peer);
}

static void make_room(struct model *model)
{
	struct outage *all = model->outages.data, *least = all;

	array_each(struct outage, outage, &model->outages)
		if (weight(outage) < weight(least))
			least = outage;
	end_stop(model, least);
	outage_clear(least);
	memmove(least, least + 1, (all + --model->outages.len - least) * sizeof(*least));
	model->outages_dropped++;
}

static struct outage *add(struct model *model, struct outage outage)
{
	if (model->outages.len == MAX_OUTAGES)
		make_room(model);
	outage.process->references++;
	*vector_push(&model->outages) = outage;
	return &model->outages.data[model->outages.len - 1];
}

static struct outage *last_stop(struct model *model, const struct process *process)
{
	for (uint32_t i = model->outages.len; i--;) {
		struct outage *outage = &model->outages.data[i];

		if (outage->process == process && outage->kind == OUTAGE_STOPPED)
			return outage;
		if (!model->lasting_stops && model->outages.len - i >= MAX_SEARCHED)
			break;
	}
	return NULL;
}

static bool others_ran(const struct timeline *stopped, nanos_t from, nanos_t to)
{
	for (GList *link = stopped->process->threads.head; link; link = link->next) {
		const struct timeline *other = link->data;

		if (other->ran_at > from + 5 * SHORTEST_STOP && other->ran_at < to - SHORTEST_STOP)
			return true;
	}
	return false;
}

/* A thread is frozen where it sleeps, so its wait may be much older than the stop. */
static void add_stop(struct model *model, const struct timeline *timeline, const struct wait *wait,
		     const struct event *event)
{
	const struct wait *listed = &timeline->open_wait;
	bool is_open = wait->marks & MARK_OPEN;
	bool was_asleep = listed->marks && listed->start == wait->start &&
			  listed->blocked != ACTIVITY_STOPPED;
	nanos_t end = is_open ? event->time : wait->woken;
	nanos_t start = was_asleep ? end : wait->start;
	struct outage *outage = last_stop(model, timeline->process);

	if (!outage || (!outage->lasts && outage->end <= wait->start)) {
		if (!is_open && end - start < SHORTEST_STOP)
			return;
		outage = add(model, (struct outage){ OUTAGE_STOPPED, timeline->process, start, end,
						     .began_earlier = was_asleep ||
								      event->wait.flags &
									      WAIT_START_UNSEEN });
	} else if (!was_asleep && start > outage->start && start < outage->end) {
		outage->start = start;
		outage->began_earlier = event->wait.flags & WAIT_START_UNSEEN;
	}
	if (!outage->thread && event->wait.reason == REASON_FROZEN_CGROUP &&
	    (!outage->witness || outage->witness == timeline->tid) &&
	    others_ran(timeline, outage->start, end))
		outage->thread = name_ref(timeline->name);
	outage->end = MAX(outage->end, end);
	end_stop(model, outage);
	outage->lasts = is_open;
	outage->witness = timeline->tid;
	model->lasting_stops += is_open;
}

void outages_add_wait(struct model *model, const struct timeline *timeline, const struct wait *wait,
		      const struct event *event)
{
	if (timeline->tracking != THREAD_TRACED)
		return;
	if (wait->blocked == ACTIVITY_STOPPED) {
		add_stop(model, timeline, wait, event);
		return;
	}

	struct outage *outage = model->lasting_stops ? last_stop(model, timeline->process) : NULL;

	if (outage && outage->witness == timeline->tid)
		end_stop(model, outage);
}

void outages_add_hold_up(struct model *model, const struct source *source,
			 const struct event *event)
{
	const struct connection_event *connection = &event->connection;
	const struct known_object *socket = source_lookup(source->objects, connection->object);
	const struct timeline *timeline = table_get(&source->threads, event->tid);
	nanos_t end = event->time - connection->age, start = end - connection->length;

	if (connection->reason != REASON_RETRANSMIT || connection->length < SHORTEST_LOSS ||
	    !socket || !timeline || timeline->tracking != THREAD_TRACED)
		return;
	for (uint32_t i = model->outages.len; i-- && model->outages.len - i <= MAX_SEARCHED;) {
		struct outage *outage = &model->outages.data[i];

		if (outage->kind != OUTAGE_LOSSY || outage->process != timeline->process ||
		    outage->end + SECOND < start)
			continue;
		outage->end = MAX(outage->end, end);
		outage->has_other_peers |= strcmp(outage->peer, socket->text) != 0;
		return;
	}
	add(model, (struct outage){ OUTAGE_LOSSY, timeline->process, start, end,
				    .peer = name_intern(socket->text) });
}

void outages_add_exit(struct model *model, struct process *process, nanos_t now)
{
	struct outage *stop = model->lasting_stops ? last_stop(model, process) : NULL;

	if (stop)
		end_stop(model, stop);
	if (process->is_target)
		add(model, (struct outage){ OUTAGE_EXITED, process, now, .end = now });
}

void outages_clear(struct model *model)
{
	array_each(struct outage, outage, &model->outages)
		outage_clear(outage);
	g_free(model->outages.data);
}

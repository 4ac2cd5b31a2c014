#include "model/backlogs.h"

#include "event/syscalls.h"
#include "model/carrying.h"
#include "model/endpoints.h"
#include "model/idle.h"
#include "model/lifecycle.h"
#include "model/stalls.h"
#include "model/waits.h"

#define MAX_THREADS_SEARCHED 4096

/* Whether the thread would be woken by bytes that it wanted, and is free to take them. */
static bool is_listening(const struct timeline *timeline)
{
	const struct wait *wait = timeline_blocking_wait(timeline);

	return wait && idle_is_possible(wait) && !carrying_request(timeline) &&
	       (wait_is_for_message(wait) || syscall_class(wait->syscall) == CLASS_RING);
}

static bool seems_idle(const struct timeline *timeline)
{
	const struct wait *wait = timeline_blocking_wait(timeline);

	return wait && idle_is_possible(wait) && !carrying_request(timeline) &&
	       syscall_class(wait->syscall) != CLASS_SLEEP;
}

/* What a process's threads are doing. */
struct census {
	const struct process *process;
	struct timeline *stopped, *busy; /* the first of each */
	unsigned n_busy;
	bool any_listens;
	bool any_waits_in_call; /* and not for work */
};

static void take_census(struct census *census, const struct process *process)
{
	unsigned n_seen = 0;

	if (census->process == process)
		return;
	*census = (struct census){ .process = process };
	for (GList *link = process->threads.head; link && n_seen++ < MAX_THREADS_SEARCHED;
	     link = link->next) {
		struct timeline *timeline = link->data;
		const struct wait *wait = timeline_blocking_wait(timeline);

		if (wait && wait->blocked == ACTIVITY_STOPPED)
			census->stopped = census->stopped ?: timeline;
		census->any_listens |= is_listening(timeline);
		census->any_waits_in_call |= wait && timeline->innermost && !idle_is_possible(wait);
		if (!seems_idle(timeline) && !census->n_busy++)
			census->busy = timeline;
	}
}

/* The thread whose being held up keeps the bytes unread; or NULL. A server may also choose not to
 * read. */
static struct timeline *held_reader(const struct endpoint *endpoint, struct census *census,
				    bool *is_guess)
{
	const struct process *process = endpoint->process;
	struct timeline *reader = table_get(&process->source->threads, endpoint->reader);

	take_census(census, process);
	if (census->stopped)
		return census->stopped;
	/* A reader that runs outside any request may be spinning, until a blocked call ends. */
	if (reader && census->any_waits_in_call && !timeline_blocking_wait(reader) &&
	    !reader->innermost && !carrying_request(reader))
		return NULL;
	if (reader && reader->process == process && reader->exited == NEVER)
		return is_listening(reader) || (seems_idle(reader) && census->any_listens) ? NULL
											   : reader;
	*is_guess = process->threads.length > 1;
	if (census->any_listens)
		return NULL;
	return !*is_guess ? process->threads.head->data : census->n_busy == 1 ? census->busy : NULL;
}

/* Whether a request that is at least as old already shows what holds the thread up. */
static bool is_shown_already(const struct timeline *reader, nanos_t since)
{
	const struct request *request = carrying_request(reader) ?: reader->worker.stall;

	return request && request->outermost->kind == REQUEST_CLIENT &&
	       request->outermost->root.start <= since;
}

static void drop(struct model *model, struct backlog *backlog)
{
	backlog->request->root.timeline->worker.backlog = NULL;
	lifecycle_abandon(model, backlog->request);
	request_unref(backlog->request);
}

static void judge(struct model *model, const struct endpoint *endpoint, struct census *census)
{
	static char *name;
	bool is_guess = false;
	struct timeline *reader = held_reader(endpoint, census, &is_guess);

	if (!reader)
		return;

	struct worker_state *worker = &reader->worker;
	nanos_t looked_at = MAX(worker->sockets.at, worker->polled_at);
	nanos_t since = MAX(endpoint->unread_since, looked_at);
	nanos_t start = MAX(since, worker->watched_since);

	/* A poll that doesn't block makes no event, so only a listing shows a hold-up. */
	if (endpoint->listed_at - start < stalls_least(reader, start) ||
	    is_shown_already(reader, start))
		return;
	if (worker->backlog && !worker->backlog->closed && start < worker->backlog->root.start)
		lifecycle_backdate(model, worker->backlog, start);
	if (!worker->backlog && model->backlogs.len < MAX_BACKLOGS) {
		worker->backlog = lifecycle_open_root(model, reader, CALL_MARK, start, NULL);
		worker->backlog->root.name = name = name ?: name_intern("unread");
		worker->backlog->carried = worker->backlog->is_stall = true;
		worker->backlog->thread_is_guess = is_guess;
		*vector_push(&model->backlogs) =
			(struct backlog){ worker->backlog, endpoint->key, false };
	}
	if (!worker->backlog || worker->backlog->closed)
		return;
	worker->backlog->predates_attach |= start > since;
	worker->backlog->unread =
		MAX(worker->backlog->unread, endpoint->listed_at - endpoint->unread_since);
}

/* One that is over stays for a tick, to keep the history that the real requests will need. */
static void review(struct model *model)
{
	uint32_t kept = 0;

	array_each(struct backlog, backlog, &model->backlogs) {
		const struct timeline *reader = backlog->request->root.timeline;

		if (reader->exited != NEVER)
			lifecycle_close(model, backlog->request);
		if (backlog->is_over) {
			drop(model, backlog);
			continue;
		}
		backlog->is_over = !endpoint_has_unread(endpoints_find(model, backlog->endpoint)) ||
				   reader->worker.sockets.at > backlog->request->root.start;
		/* Should the stream end now, it is not to be delivered. */
		if (backlog->is_over && !backlog->request->closed)
			backlog->request->is_superseded = true;
		model->backlogs.data[kept++] = *backlog;
	}
	model->backlogs.len = kept;
}

void backlogs_tick(struct model *model, nanos_t settled)
{
	const struct table *endpoints = &model->endpoints;
	struct census census = { 0 };

	review(model);
	if (!model->unread_listed_at || model->unread_listed_at > settled)
		return;
	model->unread_listed_at = 0;
	for (uint32_t i = 0; endpoints->size && i <= endpoints->mask; i++) {
		const struct endpoint *endpoint = endpoints->slots[i].value;

		if (endpoint_has_unread(endpoint) && endpoint->is_server &&
		    !process_shows_only_stalls(endpoint->process))
			judge(model, endpoint, &census);
	}
}

void backlogs_clear(struct model *model)
{
	array_each(struct backlog, backlog, &model->backlogs)
		drop(model, backlog);
	g_free(model->backlogs.data);
}

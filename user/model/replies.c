#include "model/replies.h"

#include "event/syscalls.h"
#include "model/carrying.h"
#include "model/idle.h"
#include "model/lifecycle.h"
#include "model/multiplexing.h"
#include "model/waits.h"

/* How long a reply may pause: if it seems to be over, and if more of it is likely. */
#define SHORT_PAUSE SECOND
#define LONG_PAUSE (10 * SECOND)
#define STRAIGHT_AFTER MILLISECOND
#define LEAST_OVERLAP (20 * MILLISECOND)
/* Sockets are listed as tracing begins, and again a tick later. */
#define FIRST_LISTINGS (500 * MILLISECOND)
/* A write of this much may be all that the socket, or the server's buffer, would take. */
#define BULK_BYTES (16 << 10)

struct connection {
	struct request *request; /* the one that is being read, served or answered; or NULL */
	nanos_t used_at;
	bool wrote_bulk;
	struct multiplexing multiplexing;
	struct client_read read; /* by an I/O thread, until the reply shows whose it was */
};

static struct connection *connection_for(struct model *model, uint64_t key)
{
	struct connection *connection = table_get(&model->connections, key);

	if (!connection && model->connections.size < MAX_CONNECTIONS) {
		connection = g_new0(struct connection, 1);
		table_set(&model->connections, key, connection);
	}
	return connection;
}

struct request *replies_request_on(const struct model *model, uint64_t outgoing)
{
	const struct connection *connection = table_get(&model->connections, outgoing);

	return connection ? connection->request : NULL;
}

/* An answered request is delivered, and one with no answer is forgotten. */
static void end_exchange(struct model *model, struct connection *connection)
{
	struct request *request = g_steal_pointer(&connection->request);

	if (!request)
		return;
	if (request->end == NEVER)
		lifecycle_abandon(model, request);
	else
		lifecycle_let_close(model, request);
	request_unref(request);
}

static void tie_to_read(struct model *model, struct request *request, struct client_read *read,
			bool starts_at_arrival)
{
	if (!read->at)
		return;
	request->connection = read->connection;
	if (!request->parent)
		request->peer = source_lookup(request_source(request)->objects, read->object);
	if (request->peer)
		request->peer->references++;
	model->backdates |= starts_at_arrival;
	if (read->arrived && read->arrived < read->at) {
		request->unread = read->is_deduced ? 0 : read->at - read->arrived;
		if (starts_at_arrival && !request->parent)
			lifecycle_backdate(model, request, read->arrived);
	}
	read->at = 0;
}

void replies_start_root(struct model *model, struct request *request, const struct probe_line *line)
{
	struct worker_state *worker = &request->root.timeline->worker;

	/* It came by a connection that the daemon made itself, as a replica's commands do. */
	if (line->until_written && !request->parent && worker->heard_from_server &&
	    request->opened - worker->heard_from_server < STRAIGHT_AFTER)
		request->kind = REQUEST_BACKGROUND;
	worker->heard_from_server = 0;
	worker->takes_own_reads |= worker->read.at != 0;
	tie_to_read(model, request, &worker->read, line->since_arrival);
	request->until_written = line->until_written && !request->parent;
}

static struct request *begin_exchange(struct model *model, struct timeline *timeline,
				      const struct event *event)
{
	static char *name;
	struct request *request =
		lifecycle_open_root(model, timeline, CALL_MARK, event->time, NULL);

	request->root.name = name = name ?: name_intern("request");
	request->awaits_end = true;
	tie_to_read(model, request, &timeline->worker.read, true);
	return request;
}

static void note_client(const struct timeline *server)
{
	const struct wait *wait =
		server->waits.len ? timeline_wait(server, server->waits.len - 1) : NULL;
	const struct timeline *waker =
		wait && wait->marks & MARK_BY_TASK && wait_is_for_message(wait)
			? timeline_other(server, wait->waker, wait->woken)
			: NULL;

	if (waker && waker->tracking != THREAD_TRACED && !server->asked)
		waker->process->is_client = true;
}

/* Any thread may run any goroutine, so once requests overlap, none of them has a path. */
static bool goroutines_overlap(struct model *model, const struct process *process,
			       const struct connection *connection)
{
	const struct request *oldest = NULL;

	for (GList *link = model->requests.head, *next; link && process->runs_goroutines;
	     link = next) {
		struct request *other = link->data;

		next = link->next;
		if (other->root.timeline->process != process || other->end != NEVER ||
		    other->closed || other->is_stall)
			continue;
		if (!oldest && (other == connection->request ||
				model->now - other->root.start < LEAST_OVERLAP))
			return false;
		oldest = other;
		lifecycle_abandon(model, other);
	}
	return oldest;
}

/* Without probes, a request is what a client sends between two replies. */
static void guess_request(struct model *model, struct timeline *timeline,
			  struct connection *connection, const struct event *event)
{
	const struct process *process = timeline->process;

	note_client(timeline);
	if (process->runs_goroutines && process->multiplexed_since) {
		connection->multiplexing.is_found = true;
	} else if (multiplexing_add_read(&connection->multiplexing, &event->message) ||
		   goroutines_overlap(model, process, connection)) {
		connection->multiplexing.is_found = true;
		model->multiplexed++;
		timeline->process->multiplexed_since =
			timeline->process->multiplexed_since ?: event->time;
	}
	if (connection->multiplexing.is_found) {
		if (connection->request)
			lifecycle_abandon(model, connection->request);
		end_exchange(model, connection);
		lifecycle_carry(model, timeline, NULL, NULL, event->time);
		return;
	}
	if (connection->request &&
	    (connection->request->end != NEVER || connection->request->closed))
		end_exchange(model, connection);
	if (!connection->request)
		connection->request = begin_exchange(model, timeline, event);
	if (carrying_request(timeline) != connection->request)
		lifecycle_carry(model, timeline, connection->request, NULL, event->time);
}

void replies_add_receive(struct model *model, struct timeline *timeline, const struct event *event,
			 bool may_guess)
{
	const struct message_event *message = &event->message;
	bool guesses = may_guess && message->length;

	replies_give_up(model, timeline);
	timeline->worker.acted_at = timeline->worker.read_at = event->time;
	timeline->worker.read.at = 0;
	timeline->worker.heard_from_server = message->flags & MESSAGE_SERVER ? 0 : event->time;
	if (!(message->flags & MESSAGE_SERVER))
		return;
	if (message->length)
		timeline->worker.read =
			(struct client_read){ message->arrived, event->time, message->outgoing,
					      message->object, message->flags & MESSAGE_DEDUCED };

	struct connection *connection =
		guesses ? connection_for(model, message->outgoing)
			: table_remove(&model->connections, message->outgoing);

	if (connection && guesses) {
		connection->used_at = event->time;
		guess_request(model, timeline, connection, event);
	} else if (connection) {
		end_exchange(model, connection);
		g_free(connection);
	}
	if (timeline->process->source->has_written_roots && !timeline->worker.takes_own_reads &&
	    message->length && !guesses &&
	    (connection = connection_for(model, message->outgoing))) {
		connection->read = timeline->worker.read;
		connection->used_at = event->time;
	}
}

/* From its end until `now`, the request was with no thread, but set aside as in a queue. */
static void set_aside(struct model *model, struct request *request, struct timeline *timeline,
		      nanos_t now, const char *key)
{
	struct call *write = call_new(timeline, CALL_CARRY, now);

	write->end = now;
	lifecycle_adopt(
		model, request, write,
		&(struct handoff){ request->last ?: &request->root, request->end, key, false });
	call_unref(request->last);
	request->last = write;
}

static void move_end(struct request *request, struct timeline *timeline, nanos_t now)
{
	timeline->references++;
	timeline_unref(request->ended_on);
	request->ended_on = timeline;
	request->end = now;
	request->reply_is_blocked = request->unfinished = false;
}

/* Moves an ended request's end to this write. A writer that has polled since did not keep it. */
static void extend(struct model *model, struct request *request, struct timeline *timeline,
		   nanos_t now, bool was_full)
{
	if (request->closed || now <= request->end)
		return;
	if (timeline != request->ended_on || timeline->worker.polled_at >= request->end ||
	    request->predates_attach ||
	    (request->reply_is_blocked && request->last && request->last->kind == CALL_CARRY))
		set_aside(model, request, timeline, now,
			  request->until_written || was_full || request->reply_is_blocked
				  ? handoff_socket_full
				  : "reply");
	move_end(request, timeline, now);
}

/* For a reply that was already held up when tracing began. NULL if there is no room. */
static struct connection *adopt_reply(struct model *model, struct timeline *timeline,
				      const struct event *event)
{
	static char *name;
	struct connection *connection = connection_for(model, event->message.outgoing);

	if (!connection)
		return NULL;

	struct request *request =
		lifecycle_open_root(model, timeline, CALL_MARK, event->time, NULL);

	request->root.name = name = name ?: name_intern("reply");
	request->predates_attach = request->until_written = true;
	request->peer = source_lookup(timeline->process->source->objects, event->message.object);
	if (request->peer)
		request->peer->references++;
	lifecycle_keep_open(request);
	lifecycle_end_root(model, request, timeline, NULL, event->time);
	*connection = (struct connection){ request, event->time, .wrote_bulk = true };
	return connection;
}

void replies_add_full_socket(struct model *model, struct timeline *timeline,
			     const struct event *event)
{
	struct connection *connection = table_get(&model->connections, event->message.outgoing);

	if (!connection && event->message.flags & MESSAGE_SERVER && !timeline->creator &&
	    event->time - timeline->worker.watched_since < FIRST_LISTINGS &&
	    !process_shows_only_stalls(timeline->process))
		connection = adopt_reply(model, timeline, event);

	struct request *request = connection ? connection->request : NULL;

	if (!request || !request->ended_on || request->closed ||
	    request->ended_on->exited != NEVER || event->time <= request->end)
		return;
	extend(model, request, request->ended_on, event->time, true);
	request->reply_is_blocked = request->unfinished = true;
}

void replies_add_hold_up(struct model *model, const struct event *event)
{
	const struct connection_event *held = &event->connection;
	struct request *request = replies_request_on(model, held->outgoing);
	nanos_t sent = event->time - held->age;

	if (held->reason != REASON_NAGLE || !request || !request->ended_on || request->closed ||
	    request->ended_on->exited != NEVER || sent <= request->end)
		return;
	set_aside(model, request, request->ended_on, sent, handoff_nagle);
	move_end(request, request->ended_on, sent);
}

void replies_expect(struct model *model, struct timeline *timeline, struct request *request)
{
	replies_give_up(model, timeline);
	lifecycle_keep_open(request);
	timeline->worker.replying = request_ref(request);
}

void replies_give_up(struct model *model, struct timeline *timeline)
{
	struct request *request = g_steal_pointer(&timeline->worker.replying);

	if (request)
		lifecycle_let_close(model, request);
	request_unref(request);
}

/* Where another thread read the request, only its reply shows by which connection it came. */
static void tie_by_reply(struct model *model, struct request *request, uint64_t outgoing)
{
	struct connection *connection = table_get(&model->connections, outgoing);

	if (connection && connection->read.at <= request->opened && !request->closed)
		tie_to_read(model, request, &connection->read,
			    request->root.probe->probe.lines[request->line].since_arrival);
}

/* A probed server may also push to its clients, so only a bulk write is taken to have a sequel. */
static void write_expected(struct model *model, struct timeline *timeline,
			   const struct event *event, bool moves_end)
{
	struct request *request = timeline->worker.replying;
	struct connection *connection;

	if (!request->connection)
		tie_by_reply(model, request, event->message.outgoing);
	if (request->connection == event->message.outgoing) {
		if (moves_end)
			extend(model, request, timeline, event->time, false);
		if (event->message.flags & MESSAGE_EARLY)
			return;
		if (event->message.length >= BULK_BYTES &&
		    (connection = connection_for(model, request->connection))) {
			end_exchange(model, connection);
			connection->request = g_steal_pointer(&timeline->worker.replying);
		}
	}
	replies_give_up(model, timeline);
}

void replies_add_send(struct model *model, struct timeline *timeline, const struct event *event)
{
	const struct message_event *message = &event->message;
	bool is_early = message->flags & MESSAGE_EARLY;
	/* A client that has its whole reply may keep the writer from returning. */
	bool moves_end = !timeline->worker.sent_early || message->length >= BULK_BYTES;

	timeline->worker.sent_early = is_early;
	if (timeline->worker.replying)
		write_expected(model, timeline, event, moves_end);

	struct connection *connection = table_get(&model->connections, message->outgoing);
	struct request *request = connection && moves_end ? connection->request : NULL;

	if (request && request->end == NEVER && !request->closed) {
		lifecycle_keep_open(request);
		lifecycle_end_root(model, request, timeline, NULL, event->time);
		carrying_record(timeline, event->time);
	} else if (request && request->ended_on) {
		extend(model, request, timeline, event->time, false);
	}
	if (is_early)
		return;
	if (connection) {
		multiplexing_add_write(&connection->multiplexing, message,
				       timeline->worker.acted_at);
		connection->wrote_bulk = message->length >= BULK_BYTES;
		connection->read.at = 0;
		connection->used_at = event->time;
	}
	timeline->worker.acted_at = event->time;
}

void replies_add_wait(struct model *model, struct timeline *timeline, const struct wait *wait)
{
	if (syscall_class(wait->syscall) == CLASS_POLL)
		timeline->worker.polled_at = wait->start;
	if (wait->woken != NEVER)
		timeline->worker.acted_at = wait->woken;
	if (!idle_is_possible(wait))
		return;
	timeline->worker.read.at = 0;
	replies_give_up(model, timeline);
}

/* Whether the thread that wrote last has since turned to something else. */
static bool writer_moved_on(const struct request *request)
{
	const struct timeline *writer = request->ended_on;
	const struct wait *wait = &writer->open_wait;
	bool awaits_bytes = wait->marks && wait->object && wait->object == request->peer;

	return writer->exited != NEVER || writer->worker.polled_at >= request->end ||
	       writer->worker.read_at > request->end || awaits_bytes;
}

static bool reply_is_over(const struct model *model, const struct connection *connection)
{
	const struct request *request = connection->request;
	nanos_t pause = model->now - request->end;

	return request->end != NEVER && pause >= SHORT_PAUSE && !request->reply_is_blocked &&
	       (pause >= LONG_PAUSE || (!connection->wrote_bulk && writer_moved_on(request)));
}

static bool sweep_connection(void *value, void *context)
{
	struct connection *connection = value;
	struct model *model = context;

	struct request *request = connection->request;

	/* A later listing has found room there, or no socket. */
	if (request && request->reply_is_blocked && !request->closed &&
	    request_source(request)->scanned > request->end + SHORT_PAUSE / 2 &&
	    model->now > request_source(request)->scanned + TICK_PERIOD)
		request->reply_is_blocked = request->unfinished = false;
	if (connection->request &&
	    (connection->request->closed || reply_is_over(model, connection)))
		end_exchange(model, connection);
	if (connection->request || model->now - connection->used_at < QUIET_CONNECTION)
		return false;
	g_free(connection);
	return true;
}

void replies_sweep(struct model *model)
{
	table_sweep(&model->connections, sweep_connection, model);
}

static void connection_free(void *connection)
{
	request_unref(((struct connection *)connection)->request);
	g_free(connection);
}

void replies_clear(struct model *model)
{
	table_clear(&model->connections, connection_free);
}

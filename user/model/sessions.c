#include "model/sessions.h"

#include "model/carrying.h"
#include "model/stalls.h"

static const struct value *root_value(const struct context *context, const char *name)
{
	const struct call *root = context->request ? &context->request->root : NULL;

	for (int i = 0; root && i < root->n_attributes; i++)
		if (!strcmp(root->probe->probe.fields[root->attributes[i].field].name, name))
			return &root->attributes[i];
	return NULL;
}

uint64_t sessions_id(const struct timeline *timeline, const struct context *context)
{
	const struct value *value = root_value(context, SESSION_ATTRIBUTE);

	return value && value->type == VALUE_NUMBER ? value->number : timeline->worker.session.id;
}

const char *sessions_statement(const struct timeline *timeline, const struct context *context)
{
	const struct value *value = root_value(context, STATEMENT_ATTRIBUTE);

	if (!context->request)
		return timeline->worker.session.statement;
	return context->request->statement
		       ?: value && value->type == VALUE_TEXT ? value->text
							     : NULL;
}

const struct blocker *sessions_blocker(const struct request *outermost,
				       const struct timeline *timeline, const struct wait *wait)
{
	const struct blocker *blocker = outermost->blocker;

	if (!blocker || !wait || timeline != outermost->root.timeline)
		return NULL;
	return (blocker->session && wait->lock == LOCK_SESSION) ||
			       (wait->start <= blocker->at && blocker->at <= wait->woken)
		       ? blocker
		       : NULL;
}

/* A request's later hits are gone when it is delivered, and its session may yet block another. */
static void keep_statement(struct request *request, const struct known_probe *probe,
			   const struct call_event *hit)
{
	for (const struct value *value = hit->values;
	     request && value < hit->values + hit->n_values; value++)
		if (value->type == VALUE_TEXT && value->field < probe->probe.n_fields &&
		    probe->probe.fields[value->field].kind == FIELD_ROOT_ATTR &&
		    !strcmp(probe->probe.fields[value->field].name, STATEMENT_ATTRIBUTE))
			name_replace(&request->statement, value->text);
}

static void join_sessions(const struct model *model, struct timeline *timeline);

void sessions_add_hit(const struct model *model, struct timeline *timeline,
		      const struct event *event)
{
	struct session *session = &timeline->worker.session;
	const struct known_probe *probe =
		event->type == EVENT_ENTER
			? source_lookup(timeline->process->source->probes, event->call.probe)
			: NULL;

	session->awaits_lock = probe && event->call.lines & probe->session_lock_lines;
	if (probe && event->call.lines & probe->root_lines) {
		session->holder = session->holder_tid = 0;
		/* It may have had a lock since before the attach, and be about to let go. */
		if (!session->id && !timeline->creator &&
		    (session->id = sessions_id(timeline, timeline_context_at(timeline, NEVER - 1))))
			join_sessions(model, timeline);
	}
	if (probe && event->call.lines & probe->root_attr_lines)
		keep_statement(carrying_request(timeline), probe, &event->call);
}

void sessions_mark_wait(struct timeline *timeline, struct wait *wait)
{
	struct session *session = &timeline->worker.session;
	const struct call *call = timeline->innermost;

	if (wait->woken == wait->start || wait->reason ||
	    (wait->blocked != ACTIVITY_PEER && wait->blocked != ACTIVITY_UNKNOWN &&
	     wait->blocked != ACTIVITY_SLEEP))
		return;
	wait->marks = (wait->marks | MARK_LOCK) & ~MARK_IDLE;
	wait->lock = LOCK_SESSION;
	wait->lock_holder = session->holder_tid;
	/* After a mark, nothing else tells that the lock has been granted. */
	if (wait->marks & MARK_BY_TASK && wait->woken - wait->start >= MILLISECOND &&
	    !(call && call->lines & call->probe->session_lock_lines))
		session->awaits_lock = false;
}

bool sessions_share_server(const struct process *a, const struct process *b)
{
	return a == b || (a->source == b->source && !a->is_target && !b->is_target &&
			  a->parent_pid == b->parent_pid);
}

static void set_holder(struct timeline *waiter, struct timeline *holder)
{
	waiter->worker.session.holder_tid = holder->tid;
	holder->worker.session.holds_in_transaction = waiter->worker.session.holder_in_transaction;
	if (waiter->open_wait.marks && waiter->worker.session.awaits_lock)
		sessions_mark_wait(waiter, &waiter->open_wait);
}

/* At the attach, a waiter may be inspected before its holder. */
static void join_sessions(const struct model *model, struct timeline *timeline)
{
	const struct session *own = &timeline->worker.session;

	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *other = model->timelines->pdata[i];

		if (other == timeline || other->exited != NEVER ||
		    !sessions_share_server(other->process, timeline->process))
			continue;
		if (own->holder &&
		    own->holder == sessions_id(other, timeline_context_at(other, NEVER - 1)))
			set_holder(timeline, other);
		if (own->id && own->id == other->worker.session.holder)
			set_holder(other, timeline);
	}
}

static void note_blocker(struct request *outermost, const struct event *event)
{
	const struct inspection_event *found = &event->inspection;
	struct blocker *blocker = outermost->blocker =
		outermost->blocker ?: g_new0(struct blocker, 1);
	g_autofree char *session = g_strdup_printf("session %" G_GUINT64_FORMAT, found->holder);

	if (found->state || found->holder != blocker->session)
		name_replace(&blocker->state, found->state);
	blocker->at = event->time;
	blocker->session = found->holder;
	blocker->in_transaction = found->holder_in_transaction;
	name_replace(&blocker->awaited, found->holder ? session : found->awaited);
	request_source(outermost)->has_states |= found->state != NULL;
}

static void forget_holder(struct timeline *waiter, const struct request *request)
{
	struct blocker *blocker = request ? request->outermost->blocker : NULL;

	waiter->worker.session.holder = waiter->worker.session.holder_tid = 0;
	waiter->open_wait.lock_holder = 0;
	if (blocker) {
		blocker->session = 0;
		name_replace(&blocker->awaited, NULL);
	}
}

/* No probe saw it begin, but it is in a statement. */
static struct request *open_earlier(struct model *model, struct timeline *timeline,
				    const char *statement)
{
	const struct wait *wait = timeline_blocking_wait(timeline);

	if (!wait)
		return NULL;
	stalls_open(model, timeline, wait->start);
	name_replace(&timeline->worker.stall->statement, statement);
	timeline->worker.progress.at = wait->start;
	timeline->worker.progress.waits_in_work = true;
	return timeline->worker.stall;
}

void sessions_add_inspection(struct model *model, struct timeline *timeline,
			     const struct event *event)
{
	const struct inspection_event *found = &event->inspection;
	struct session *session = &timeline->worker.session;
	struct request *request = carrying_request(timeline) ?: timeline->worker.stall;

	/* It comes a little after its trigger, by when the lock may have been granted. */
	if (found->holder && timeline->ran_at && !session->awaits_lock)
		return;
	if (found->holder == HOLDER_GONE) {
		forget_holder(timeline, request);
		return;
	}
	if (found->holder &&
	    found->holder == sessions_id(timeline, timeline_context_at(timeline, event->time)))
		return;
	if (found->session) {
		session->id = found->session;
		name_replace(&session->statement, found->statement);
	}
	if (!carrying_request(timeline) && !timeline->ran_at &&
	    (found->holder || found->awaited || found->state)) {
		request = open_earlier(model, timeline, found->statement);
		session->awaits_lock = request && found->holder;
	}
	if (request &&
	    (found->holder || found->awaited || (found->state && !request->outermost->blocker)))
		note_blocker(request->outermost, event);
	if (request && found->holder) {
		session->holder = found->holder;
		session->holder_tid = 0;
		session->holder_in_transaction = found->holder_in_transaction;
		if (timeline->open_wait.marks && session->awaits_lock)
			sessions_mark_wait(timeline, &timeline->open_wait);
	}
	join_sessions(model, timeline);
}

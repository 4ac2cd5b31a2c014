#include "model/questions.h"

#include "model/carrying.h"
#include "model/replies.h"

/* The last exchange on a connection to a server. */
struct exchange {
	struct question question; /* not `asked` if several were open at once */
	struct request *asker;    /* or NULL, while that is not known */
	nanos_t used_at;
};

static bool is_guess(const struct request *request)
{
	return request && !request->root.probe && !request->is_stall && !request->closed;
}

static void set_peer(struct question *question, struct known_object *peer)
{
	if (peer)
		peer->references++;
	object_unref(question->peer);
	question->peer = peer;
}

/* Gives the asker the exchange as it now stands. */
static void tell_asker(const struct exchange *exchange, bool is_new)
{
	struct request *asker = exchange->asker;
	struct question *all = asker->questions = asker->questions ?: g_new0(struct question, 2);

	if (is_new && all[0].answered != NEVER &&
	    all[0].answered - all[0].asked > all[1].answered - all[1].asked) {
		struct question longest = all[0];

		all[0] = all[1];
		all[1] = longest;
	}
	set_peer(all, exchange->question.peer);
	*all = exchange->question;
}

static void set_asker(struct exchange *exchange, struct request *asker)
{
	struct request *before = exchange->asker;

	exchange->asker = is_guess(asker) ? request_ref(asker) : NULL;
	request_unref(before);
	if (exchange->asker)
		tell_asker(exchange, true);
}

static void add_read(struct model *model, struct timeline *timeline, const struct event *event)
{
	struct turn *turn = &timeline->worker.turn;
	bool is_from_server = !(event->message.flags & MESSAGE_SERVER);
	struct exchange *exchange =
		is_from_server ? table_get(&model->exchanges, event->message.outgoing) : NULL;

	if (exchange && exchange->question.answered == NEVER) {
		exchange->question.answered = exchange->used_at = event->time;
		exchange->question.woke_asker = !turn->n_reads;
		if (exchange->asker)
			tell_asker(exchange, false);
	}
	turn->n_reads++;
	turn->n_prompts++;
	turn->prompted_by = is_from_server ? event->message.outgoing : 0;
}

static void add_question(struct model *model, struct timeline *timeline, const struct event *event,
			 struct request *asker)
{
	struct exchange *exchange = table_get(&model->exchanges, event->message.outgoing);

	if (!exchange && model->exchanges.size == MAX_EXCHANGES)
		return;
	if (!exchange)
		table_set(&model->exchanges, event->message.outgoing,
			  exchange = g_new0(struct exchange, 1));
	exchange->used_at = event->time;
	/* More of the same question; or another's, and then no answer can be told from the rest. */
	if (exchange->question.answered == NEVER) {
		if (asker && asker != exchange->asker)
			exchange->question.asked = 0;
		if (exchange->asker)
			tell_asker(exchange, false);
		return;
	}
	exchange->question.asked = event->time;
	exchange->question.answered = NEVER;
	set_peer(&exchange->question,
		 source_lookup(timeline->process->source->objects, event->message.object));
	set_asker(exchange, asker);
}

/* A reply that one answer has prompted shows whose question that was. */
static void add_reply(struct model *model, const struct event *event, struct exchange *prompt)
{
	struct request *request = replies_request_on(model, event->message.outgoing);

	if (request && !prompt->asker && prompt->question.asked >= request->opened)
		set_asker(prompt, request);
}

void questions_add_message(struct model *model, struct timeline *timeline,
			   const struct event *event)
{
	struct turn *turn = &timeline->worker.turn;

	if (event->type == EVENT_RECEIVE && event->message.length)
		add_read(model, timeline, event);
	if (event->type == EVENT_RECEIVE || event->message.flags & MESSAGE_EARLY)
		return;

	/* With several things read and not yet acted on, this could be for any of them. */
	bool is_prompted = turn->n_prompts == 1;
	struct exchange *prompt = is_prompted && turn->prompted_by
					  ? table_get(&model->exchanges, turn->prompted_by)
					  : NULL;

	turn->n_prompts -= is_prompted;
	if (!(event->message.flags & MESSAGE_SERVER))
		add_question(model, timeline, event,
			     prompt                              ? prompt->asker
			     : is_prompted && !turn->prompted_by ? carrying_request(timeline)
								 : NULL);
	else if (prompt)
		add_reply(model, event, prompt);
}

static void exchange_free(void *data)
{
	struct exchange *exchange = data;

	request_unref(exchange->asker);
	object_unref(exchange->question.peer);
	g_free(exchange);
}

static bool free_if_quiet(void *data, void *model)
{
	struct exchange *exchange = data;

	if (exchange->asker && exchange->asker->closed)
		set_asker(exchange, NULL);
	if (exchange->asker || ((struct model *)model)->now - exchange->used_at < QUIET_CONNECTION)
		return false;
	exchange_free(exchange);
	return true;
}

void questions_sweep(struct model *model)
{
	table_sweep(&model->exchanges, free_if_quiet, model);
}

void questions_clear(struct model *model)
{
	table_clear(&model->exchanges, exchange_free);
}

const struct question *questions_open_during(const struct request *outermost, nanos_t from,
					     nanos_t to)
{
	for (int i = 0; outermost->questions && i < 2; i++) {
		const struct question *question = &outermost->questions[i];

		/* One that was still unanswered when the reply went out was not waited for. */
		if (question->asked && question->peer && question->asked <= from &&
		    to <= question->answered &&
		    (!outermost->ended_on || question->answered <= outermost->end))
			return question;
	}
	return NULL;
}

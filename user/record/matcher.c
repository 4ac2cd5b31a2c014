#include "record/matcher.h"

#define GENERATIONS 3
#define MAX_SENDING_THREADS 131072
/* A send is reported on its return. If it was preempted this shortly before, it had left by then.
 */
#define SEND_TAIL MILLISECOND

/* One end of a message. */
struct end {
	uint64_t message;
	nanos_t time;
	uint32_t clock;
	uint32_t count;
};

struct generation {
	GHashTable *sends;    /* by message */
	GHashTable *receives; /* by message and source, since several hosts may hear one send */
};

struct key_field {
	enum field_kind kind;
	uint64_t name_hash;
};

/* When a thread last lost the CPU against its will, or woke a reader from within a send. */
struct pause {
	nanos_t start, end;
};

struct matcher {
	struct clocks *clocks;
	GHashTable *fields, *pauses;
	struct generation generations[GENERATIONS]; /* the newest first */
	nanos_t newest_since;
};

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

struct matcher *matcher_new(struct clocks *clocks)
{
	struct matcher *matcher = g_new0(struct matcher, 1);

	matcher->clocks = clocks;
	matcher->fields = table_new();
	matcher->pauses = table_new();
	for (int i = 0; i < GENERATIONS; i++)
		matcher->generations[i] = (struct generation){ table_new(), table_new() };
	return matcher;
}

/* The end under a key, or NULL unless there is exactly one in all the generations. */
static const struct end *only_end(const struct matcher *matcher, bool send, void *key)
{
	const struct end *found = NULL;
	uint32_t count = 0;

	for (int i = 0; i < GENERATIONS; i++) {
		const struct generation *generation = &matcher->generations[i];
		const struct end *end =
			g_hash_table_lookup(send ? generation->sends : generation->receives, key);

		count += end ? end->count : 0;
		found = end ?: found;
	}
	return count == 1 ? found : NULL;
}

static void pair_receive(void *key, G_GNUC_UNUSED void *value, void *context)
{
	const struct matcher *matcher = context;
	const struct end *receive = only_end(matcher, false, key);
	const struct end *send =
		receive ? only_end(matcher, true, GSIZE_TO_POINTER(receive->message)) : NULL;

	if (send)
		clocks_add_message(matcher->clocks, send->clock, send->time, receive->clock,
				   receive->time);
}

/* The middle generation's receives now have a whole generation on either side. */
static void rotate(struct matcher *matcher)
{
	struct generation *generations = matcher->generations, oldest = generations[2];

	g_hash_table_foreach(generations[1].receives, pair_receive, matcher);
	g_hash_table_remove_all(oldest.sends);
	g_hash_table_remove_all(oldest.receives);
	generations[2] = generations[1];
	generations[1] = generations[0];
	generations[0] = oldest;
}

static void add_end(struct matcher *matcher, const struct event *event, bool send, struct end end)
{
	struct generation *newest = &matcher->generations[0];

	if (event->time - matcher->newest_since > MATCH_HORIZON ||
	    g_hash_table_size(newest->sends) + g_hash_table_size(newest->receives) >=
		    MATCH_HORIZON_ENDS) {
		rotate(matcher);
		matcher->newest_since = event->time;
	}
	GHashTable *table = send ? newest->sends : newest->receives;
	void *key = GSIZE_TO_POINTER(send ? end.message : hash_mix(end.message, event->source));
	struct end *known = g_hash_table_lookup(table, key);

	if (!known) {
		known = g_memdup2(&end, sizeof(end));
		g_hash_table_insert(table, key, known);
	}
	known->count++;
}

static void *field_key(const struct event *event, uint32_t probe, uint8_t field)
{
	return GSIZE_TO_POINTER((uint64_t)probe << 16 | event->source << 8 | field);
}

static void define_probe(struct matcher *matcher, const struct event *event)
{
	for (uint8_t i = 0; i < event->probe.n_fields; i++) {
		const struct probe_field *field = &event->probe.fields[i];
		struct key_field key = { field->kind, hash_text(0, field->name) };

		if (field->kind == FIELD_SEND || field->kind == FIELD_RECV)
			g_hash_table_insert(matcher->fields, field_key(event, event->probe.id, i),
					    g_memdup2(&key, sizeof(key)));
	}
}

static void add_keys(struct matcher *matcher, const struct event *event, uint32_t clock)
{
	for (uint8_t i = 0; i < event->call.n_values; i++) {
		const struct value *value = &event->call.values[i];
		const struct key_field *field = g_hash_table_lookup(
			matcher->fields, field_key(event, event->call.probe, value->field));

		if (!field)
			continue;
		uint64_t message = value->type == VALUE_TEXT
					   ? hash_text(field->name_hash, value->text)
					   : hash_mix(field->name_hash, value->number);

		add_end(matcher, event, field->kind == FIELD_SEND,
			(struct end){ message, event->time, clock, 0 });
	}
}

static void *thread_key(const struct event *event)
{
	return GSIZE_TO_POINTER((uint64_t)event->tid << 8 | event->source);
}

static void note_pause(struct matcher *matcher, const struct event *event, nanos_t start)
{
	struct pause *pause = g_hash_table_lookup(matcher->pauses, thread_key(event));

	if (!pause) {
		if (g_hash_table_size(matcher->pauses) >= MAX_SENDING_THREADS)
			g_hash_table_remove_all(matcher->pauses);
		pause = g_new0(struct pause, 1);
		g_hash_table_insert(matcher->pauses, thread_key(event), pause);
	}
	if (start - pause->end > SEND_TAIL)
		pause->start = start;
	pause->end = event->time;
}

static void add_bytes(struct matcher *matcher, const struct event *event, uint32_t clock)
{
	const struct message_event *message = &event->message;
	bool send = event->type == EVENT_SEND;
	struct end end = { hash_mix(send ? message->outgoing : message->incoming,
				    message->position),
			   event->time, clock, 0 };

	if (message->flags & MESSAGE_EARLY) {
		note_pause(matcher, event, event->time);
		return;
	}
	const struct pause *pause = g_hash_table_lookup(matcher->pauses, thread_key(event));

	if (send && pause && event->time - pause->end < SEND_TAIL)
		end.time = pause->start;
	g_hash_table_remove(matcher->pauses, thread_key(event));
	if (message->flags & MESSAGE_POSITIONED && message->length)
		add_end(matcher, event, send, end);
}

void matcher_add(struct matcher *matcher, const struct event *event, uint32_t clock)
{
	if (event->type == EVENT_PROBE)
		define_probe(matcher, event);
	else if (event->type == EVENT_ENTER)
		add_keys(matcher, event, clock);
	else if (event->type == EVENT_SEND || event->type == EVENT_RECEIVE)
		add_bytes(matcher, event, clock);
	else if (event->type == EVENT_WAIT && event->wait.state == WAIT_RUNNABLE)
		note_pause(matcher, event, event->wait.start);
}

void matcher_finish(struct matcher *matcher)
{
	rotate(matcher);
	rotate(matcher);
	for (int i = 0; i < GENERATIONS; i++) {
		g_hash_table_unref(matcher->generations[i].sends);
		g_hash_table_unref(matcher->generations[i].receives);
	}
	g_hash_table_unref(matcher->fields);
	g_hash_table_unref(matcher->pauses);
	g_free(matcher);
}

#include "model/keys.h"

#include "base/pool.h"

#define MAX_COPIES 64 /* of one message; past it, a receiver takes the latest */

/* A call that had a value. Whoever takes the value up next, takes it from the latest of them. */
struct key_holder {
	struct call *call;
	nanos_t time; /* when it handed the value on; NEVER if it holds it until it returns */
	const struct probe_field *field; /* by which it did; NULL if it only took the value up */
};

/* One value of one key, while a request owns it. */
struct key_entry {
	uint64_t key;
	struct request *owner;
	struct key_entry *next;     /* of the same outermost request */
	struct key_holder *holders; /* those that can still be the latest */
	uint32_t n_holders, room;
	struct key_holder few[4]; /* where they are until there are more */
};

static bool is_message(enum field_kind kind)
{
	return kind == FIELD_SEND || kind == FIELD_RECV;
}

static uint64_t key_of(const struct timeline *timeline, const struct known_probe *probe,
		       const struct value *value)
{
	bool anywhere = is_message(probe->probe.fields[value->field].kind);
	uint64_t key = probe->key_hashes[value->field] +
		       (anywhere ? 0 : timeline->process->serial * 0xa0761d6478bd642fULL);

	return value->type == VALUE_TEXT ? hash_text(key, value->text)
					 : hash_mix(key, value->number);
}

static struct key_entry *lookup(struct model *model, uint64_t key, enum field_kind kind)
{
	struct key_entry *entry = table_get(&model->keys, key);

	/* A `to` value dies with its root, but a message may be read after its sender has ended. */
	return entry && (is_message(kind) || entry->owner->end == NEVER) ? entry : NULL;
}

static nanos_t holder_time(const struct key_holder *holder, nanos_t now)
{
	return MIN(now, holder->time != NEVER ? holder->time : holder->call->end);
}

/* Also forgets the holders that this one has overtaken for good. */
static struct key_holder latest_holder(struct key_entry *entry, nanos_t now)
{
	struct key_holder *all = entry->holders, best = all[0];
	uint32_t kept = 0;

	for (uint32_t i = 1; i < entry->n_holders; i++)
		if (holder_time(&all[i], now) >= holder_time(&best, now))
			best = all[i];
	for (uint32_t i = 0; i < entry->n_holders; i++)
		if (all[i].call == best.call || (all[i].time == NEVER && all[i].call->end == NEVER))
			all[kept++] = all[i];
	entry->n_holders = kept;
	return (struct key_holder){ best.call, holder_time(&best, now), best.field };
}

/* One value may go to several peers. Each takes the copy that names it, or came by its connection.
 */
static const struct key_holder *copy_for(const struct key_entry *entry,
					 const struct timeline *receiver)
{
	const struct key_holder *best = NULL;
	int best_rank = -1;

	for (const struct key_holder *holder = entry->holders;
	     holder < entry->holders + entry->n_holders; holder++) {
		const struct message *message = holder->call->message;
		bool are_named = message && message->peer && receiver->process->instance;
		bool is_by_socket = message && message->outgoing &&
				    message->outgoing == receiver->worker.sockets.incoming;
		int rank = are_named ? 2 * (message->peer == receiver->process->instance) : 1;

		rank += 2 * is_by_socket;
		if (rank >= best_rank) {
			best = holder;
			best_rank = rank;
		}
	}
	return best;
}

struct key_match keys_find(struct model *model, const struct timeline *timeline,
			   const struct known_probe *probe, const struct event *event,
			   enum field_kind kind, uint16_t lines)
{
	struct key_match match = { 0 };

	for (int i = 0; i < event->call.n_values; i++) {
		const struct value *value = &event->call.values[i];

		if (value->field >= probe->probe.n_fields ||
		    probe->probe.fields[value->field].kind != kind ||
		    !(lines & 1 << probe->probe.fields[value->field].line))
			continue;
		struct key_entry *entry = lookup(model, key_of(timeline, probe, value), kind);

		if (!entry)
			continue;
		struct key_holder holder = kind == FIELD_RECV && entry->n_holders <= MAX_COPIES
						   ? *copy_for(entry, timeline)
						   : latest_holder(entry, event->time);

		holder.time = holder_time(&holder, event->time);

		const struct call *best = match.handoff.from;
		const char *name = probe->probe.fields[value->field].name;

		/* A call that put its request aside under another key left it waiting for that. */
		if (best && best->caller == holder.call)
			name = match.handoff.key;
		if (!match.request || holder.time >= match.handoff.time)
			match = (struct key_match){
				entry->owner, { holder.call, holder.time, name, is_message(kind) }
			};
		else if (holder.call->caller == best)
			match.handoff.key = name;
	}
	return match;
}

static void add_holder(struct key_entry *entry, struct key_holder holder)
{
	if (entry->n_holders == entry->room) {
		struct key_holder *more = g_new(struct key_holder, entry->room *= 2);

		memcpy(more, entry->holders, entry->n_holders * sizeof(holder));
		if (entry->holders != entry->few)
			g_free(entry->holders);
		entry->holders = more;
	}
	entry->holders[entry->n_holders++] = holder;
}

static void hand_on(struct model *model, struct call *call, uint64_t key, nanos_t now)
{
	struct key_entry *entry = table_get(&model->keys, key);
	struct request *request = call->request;
	struct key_holder holder = { call, now, call->handed_on };

	for (uint32_t i = 0; entry && entry->owner != request && i < entry->n_holders; i++)
		if (!entry->holders[i].field ||
		    entry->holders[i].field == entry->holders[i].call->handed_on)
			entry->holders[i].call->value_taken = true;
	/* Entries borrow their calls from the trace's list. */
	if (!request || request->outermost->closed ||
	    (call->index == UNLISTED && call != &request->outermost->root)) {
		table_remove(&model->keys, key);
		return;
	}
	if (!entry || entry->owner != request) {
		entry = pool_take(sizeof(*entry));
		entry->key = key;
		entry->owner = request;
		entry->next = request->outermost->keys;
		entry->holders = entry->few;
		entry->n_holders = 0;
		entry->room = G_N_ELEMENTS(entry->few);
		request->outermost->keys = entry;
		table_set(&model->keys, key, entry);
	}
	add_holder(entry, holder);
}

#define SEVERAL_TIDS UINT32_MAX

/* A queue is known by its key's name, and one stage of it also by the probe that comes before. */
static uint64_t stage_hash(const struct call *giver)
{
	return hash_mix(1, (uintptr_t)giver->probe->probe.name + giver->lines);
}

static void note_consumer(const struct timeline *timeline, uint64_t key_hash)
{
	struct table *consumers = &timeline->process->consumers;
	uint32_t known = GPOINTER_TO_UINT(table_get(consumers, key_hash));
	uint32_t tid = known || !timeline->tid ? SEVERAL_TIDS : timeline->tid;

	if (known != timeline->tid && known != SEVERAL_TIDS)
		table_set(consumers, key_hash, GUINT_TO_POINTER(tid));
}

static void join(struct model *model, struct call *call, uint64_t key)
{
	struct key_entry *entry = lookup(model, key, FIELD_FROM);
	struct key_holder holder = { call, NEVER, NULL };

	if (entry && call->index != UNLISTED && call_is_of(call, entry->owner->outermost))
		add_holder(entry, holder);
}

void keys_record(struct model *model, struct call *call, const struct event *event)
{
	const struct known_probe *probe = call->probe;
	const struct call *giver = event->type == EVENT_ENTER ? call->handoff.from : NULL;

	if (giver && giver->probe && !call->handoff.message && giver->timeline != call->timeline)
		note_consumer(call->timeline, stage_hash(giver));
	for (int i = 0; i < event->call.n_values; i++) {
		const struct value *value = &event->call.values[i];
		const struct probe_field *field = call_field(call, value);

		if (!field)
			continue;
		if (field->kind == FIELD_TO || field->kind == FIELD_SEND) {
			call->handed_on = field;
			hand_on(model, call, key_of(call->timeline, probe, value), event->time);
		} else if (field->kind == FIELD_FROM) {
			join(model, call, key_of(call->timeline, probe, value));
			note_consumer(call->timeline, probe->key_hashes[value->field]);
		}
	}
}

void keys_release(struct model *model, const struct timeline *timeline,
		  const struct known_probe *probe, const struct event *event)
{
	for (int i = 0; i < event->call.n_values; i++) {
		const struct value *value = &event->call.values[i];

		if (value->field < probe->probe.n_fields &&
		    probe->probe.fields[value->field].kind == FIELD_FROM)
			table_remove(&model->keys, key_of(timeline, probe, value));
	}
}

uint32_t keys_sole_consumer(const struct call *call)
{
	const struct table *consumers = &call->timeline->process->consumers;
	bool is_queued = call->handed_on && call->handed_on->kind == FIELD_TO;

	if (!call->probe || call->value_taken || (call->handed_on && !is_queued))
		return 0;

	uint32_t tid = GPOINTER_TO_UINT(table_get(consumers, stage_hash(call)));

	/* An event loop that takes its own request up keeps it under the same key. */
	bool stays = call->handoff.from && call->handoff.from->timeline == call->timeline;
	const char *key = is_queued ? call->handed_on->name : stays ? call->handoff.key : NULL;

	if (!tid && key)
		tid = GPOINTER_TO_UINT(table_get(consumers, hash_text(0, key)));
	return tid == SEVERAL_TIDS ? 0 : tid;
}

void keys_forget(struct model *model, struct request *outermost)
{
	while (outermost->keys) {
		struct key_entry *entry = outermost->keys;

		outermost->keys = entry->next;
		if (table_get(&model->keys, entry->key) == entry)
			table_remove(&model->keys, entry->key);
		if (entry->holders != entry->few)
			g_free(entry->holders);
		pool_give(entry, sizeof(*entry));
	}
}

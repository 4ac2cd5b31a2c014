/* Which request was handed on under which value, and by which calls. */
#include "base/pool.h"
#include "model/internal.h"

struct runner {
	struct call *call;
	nanos_t time; /* when it handed the value on; NEVER if it joined, and holds it to its return
		       */
};

/* One value of one key, while a request owns it. */
struct baton {
	uint64_t key;
	struct request *owner;
	struct baton *next; /* of the same trace */
	struct runner
		*runners; /* those that can still be the latest; `few` until they outgrow it */
	uint32_t n_runners, room;
	struct runner few[4];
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

static struct baton *lookup(struct model *model, uint64_t key, enum field_kind kind)
{
	struct baton *baton = table_get(&model->batons, key);

	/* A `to` value dies with its root, but a message may be read after its sender has ended. */
	return baton && (is_message(kind) || baton->owner->end == NEVER) ? baton : NULL;
}

static nanos_t runner_time(const struct runner *runner, nanos_t now)
{
	return MIN(now, runner->time != NEVER ? runner->time : runner->call->end);
}

/* Also forgets the runners that this one has overtaken for good. */
static struct runner latest_runner(struct baton *baton, nanos_t now)
{
	struct runner *all = baton->runners, best = all[0];
	uint32_t kept = 0;

	for (uint32_t i = 1; i < baton->n_runners; i++)
		if (runner_time(&all[i], now) >= runner_time(&best, now))
			best = all[i];
	for (uint32_t i = 0; i < baton->n_runners; i++)
		if (all[i].call == best.call || (all[i].time == NEVER && all[i].call->end == NEVER))
			all[kept++] = all[i];
	baton->n_runners = kept;
	return (struct runner){ best.call, runner_time(&best, now) };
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
		struct baton *baton = lookup(model, key_of(timeline, probe, value), kind);

		if (!baton)
			continue;
		struct runner runner = latest_runner(baton, event->time);
		const struct call *best = match.handoff.from;
		const char *name = probe->probe.fields[value->field].name;

		/* A call that put its request aside under another key left it waiting for that. */
		if (best && best->caller == runner.call)
			name = match.handoff.key;
		if (!match.request || runner.time >= match.handoff.time)
			match = (struct key_match){
				baton->owner, { runner.call, runner.time, name, is_message(kind) }
			};
		else if (runner.call->caller == best)
			match.handoff.key = name;
	}
	return match;
}

static void add_runner(struct baton *baton, struct runner runner)
{
	if (baton->n_runners == baton->room) {
		struct runner *more = g_new(struct runner, baton->room *= 2);

		memcpy(more, baton->runners, baton->n_runners * sizeof(runner));
		if (baton->runners != baton->few)
			g_free(baton->runners);
		baton->runners = more;
	}
	baton->runners[baton->n_runners++] = runner;
}

static void hand_on(struct model *model, struct call *call, uint64_t key, nanos_t now)
{
	struct baton *baton = table_get(&model->batons, key);
	struct request *request = call->request;
	struct runner runner = { call, now };

	for (uint32_t i = 0; baton && baton->owner != request && i < baton->n_runners; i++)
		baton->runners[i].call->value_taken = true;
	/* Batons borrow their calls from the trace's list. */
	if (!request || request->top->closed ||
	    (call->index == UNLISTED && call != &request->top->root)) {
		table_remove(&model->batons, key);
		return;
	}
	if (!baton || baton->owner != request) {
		baton = pool_take(sizeof(*baton));
		baton->key = key;
		baton->owner = request;
		baton->next = request->top->batons;
		baton->runners = baton->few;
		baton->n_runners = 0;
		baton->room = G_N_ELEMENTS(baton->few);
		request->top->batons = baton;
		table_set(&model->batons, key, baton);
	}
	add_runner(baton, runner);
}

/* If only one thread ever takes up a key, a request that hangs in its queue is waiting for it. */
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
	struct baton *baton = lookup(model, key, FIELD_FROM);
	struct runner runner = { call, NEVER };

	if (baton && call->index != UNLISTED && call_is_of(call, baton->owner->top))
		add_runner(baton, runner);
}

void keys_record(struct model *model, struct call *call, const struct event *event)
{
	const struct known_probe *probe = call->probe;

	for (int i = 0; i < event->call.n_values; i++) {
		const struct value *value = &event->call.values[i];

		if (value->field >= probe->probe.n_fields)
			continue;
		const struct probe_field *field = &probe->probe.fields[value->field];

		if (field->kind == FIELD_TO || field->kind == FIELD_SEND) {
			hand_on(model, call, key_of(call->timeline, probe, value), event->time);
			call->handed_on = field;
		} else if (field->kind == FIELD_FROM) {
			join(model, call, key_of(call->timeline, probe, value));
			note_consumer(call->timeline, probe->key_hashes[value->field]);
		}
	}
}

void keys_forget(struct model *model, struct request *top)
{
	while (top->batons) {
		struct baton *baton = top->batons;

		top->batons = baton->next;
		if (table_get(&model->batons, baton->key) == baton)
			table_remove(&model->batons, baton->key);
		if (baton->runners != baton->few)
			g_free(baton->runners);
		pool_give(baton, sizeof(*baton));
	}
}

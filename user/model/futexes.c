#include "model/futexes.h"

/* Waiters are woken in turn, so a shorter wait can only tell of the first moments of a long one. */
#define SHORTEST_WAIT MILLISECOND
#define LEAST_HABIT 2
#define FORGET_AFTER (120 * SECOND)

struct futex_history {
	HISTORY(struct futex_wake_up) wake_ups;
	nanos_t used_at;
	uint32_t wakers[MAX_USUAL_WAKERS];
	uint8_t n_wakers;   /* one more than the most, if there were too many */
	uint8_t n_wake_ups; /* up to LEAST_HABIT */
};

/* A condition variable and a rwlock each have two futexes in one word of eight bytes. */
static uint64_t key_of(const struct timeline *timeline, const struct wait *wait)
{
	return hash_mix(timeline->process->serial, wait->futex >> 3);
}

static void add_waker(struct futex_history *history, uint32_t waker)
{
	history->n_wake_ups = MIN(history->n_wake_ups + 1, LEAST_HABIT);
	if (history->n_wakers > MAX_USUAL_WAKERS)
		return;
	for (unsigned i = 0; i < history->n_wakers; i++)
		if (history->wakers[i] == waker)
			return;
	if (history->n_wakers++ < MAX_USUAL_WAKERS)
		history->wakers[history->n_wakers - 1] = waker;
}

/* A wait is reported when its thread runs again, so wake-ups come nearly in order. */
static void add_wake_up(struct futex_history *history, struct futex_wake_up wake_up)
{
	if (history->wake_ups.len >= MAX_FUTEX_WAKE_UPS)
		vector_drop_first(&history->wake_ups, MAX_FUTEX_WAKE_UPS / 2);

	struct futex_wake_up *slot = vector_push(&history->wake_ups);

	for (; slot > history->wake_ups.data && slot[-1].time > wake_up.time; slot--)
		*slot = slot[-1];
	*slot = wake_up;
}

void futexes_add_wait(struct model *model, const struct timeline *timeline, const struct wait *wait)
{
	if (!wait->futex || (wait->marks & (MARK_BY_TASK | MARK_SIGNALLED)) != MARK_BY_TASK ||
	    wait->woken - wait->start < SHORTEST_WAIT)
		return;

	uint64_t key = key_of(timeline, wait);
	struct futex_history *history = table_get(&model->futexes, key);

	if (!history && model->futexes.size >= MAX_FUTEXES)
		return;
	if (!history)
		table_set(&model->futexes, key, history = g_new0(struct futex_history, 1));
	history->used_at = model->now;
	add_waker(history, wait->waker);
	add_wake_up(history, (struct futex_wake_up){ wait->woken, wait->futex, wait->waker });
}

const struct futex_wake_up *futexes_unlock_before(const struct model *model,
						  const struct timeline *timeline,
						  const struct wait *wait, nanos_t when)
{
	const struct futex_history *history = table_get(&model->futexes, key_of(timeline, wait));

	for (uint32_t i = history ? history_before(&history->wake_ups, when) : 0; i--;) {
		const struct futex_wake_up *wake_up = &history->wake_ups.data[i];

		if (wake_up->time <= wait->start)
			break;
		if (wake_up->futex == wait->futex || wait->lock != LOCK_MUTEX)
			return wake_up;
	}
	return NULL;
}

unsigned futexes_usual_wakers(const struct model *model, const struct timeline *timeline,
			      const struct wait *wait, uint32_t wakers[MAX_USUAL_WAKERS])
{
	const struct futex_history *history =
		wait->futex ? table_get(&model->futexes, key_of(timeline, wait)) : NULL;

	if (!history || history->n_wake_ups < LEAST_HABIT || history->n_wakers > MAX_USUAL_WAKERS)
		return 0;
	memcpy(wakers, history->wakers, sizeof(history->wakers));
	return history->n_wakers;
}

static void history_free(void *history)
{
	g_free(((struct futex_history *)history)->wake_ups.data);
	g_free(history);
}

struct futex_sweep {
	nanos_t horizon, unused_since;
};

static bool prune(void *value, void *context)
{
	struct futex_history *history = value;
	const struct futex_sweep *sweep = context;
	uint32_t n_old = history_before(&history->wake_ups, sweep->horizon);

	vector_drop_first(&history->wake_ups, n_old);
	if (history->wake_ups.len || history->used_at >= sweep->unused_since)
		return false;
	history_free(history);
	return true;
}

void futexes_sweep(struct model *model, nanos_t horizon)
{
	bool is_crowded = model->futexes.size > MAX_FUTEXES / 2;
	struct futex_sweep sweep = { horizon, model->now - (is_crowded ? SECOND : FORGET_AFTER) };

	table_sweep(&model->futexes, prune, &sweep);
}

void futexes_clear(struct model *model)
{
	table_clear(&model->futexes, history_free);
}

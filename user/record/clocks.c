/*
 * One shift a clock does, unless clocks drift. Then each gets a shift at every knot, PERIOD apart,
 * and a straight line between. A message bounds all the knots around it, and so the lines too.
 */
#include "record/clocks.h"

#include "base/compare.h"
#include "base/each.h"
#include "record/skew.h"

#define PERIOD (250 * MILLISECOND)
#define LEAST_DELAY MICROSECOND          /* so that a send also sorts before its receive */
#define MAX_DELAY (3600 * SECOND)        /* keeps sums along any route far from overflow */
#define MAX_KNOT_SLACK (5 * MILLISECOND) /* more is a false match, not drift */

/* The quickest message from one clock to another within one period of the sender's. */
struct quickest {
	nanos_t time; /* the period's start; later, a knot */
	uint32_t sender, receiver;
	nanos_t delay;
};

struct clocks {
	uint32_t count;
	GHashTable *quickest; /* a set */
	bool *tied;
	nanos_t *overall; /* the best single shift of each clock */
	GArray *knots;    /* their corrected times; empty without drift */
	nanos_t *shifts;  /* of each knot, of each clock */
};

static guint quickest_hash(const void *data)
{
	const struct quickest *key = data;

	return hash_mix(key->time, (uint64_t)key->sender << 32 | key->receiver);
}

static gboolean quickest_equal(const void *a, const void *b)
{
	const struct quickest *left = a, *right = b;

	return left->time == right->time && left->sender == right->sender &&
	       left->receiver == right->receiver;
}

struct clocks *clocks_new(uint32_t count)
{
	struct clocks *clocks = g_new0(struct clocks, 1);

	clocks->count = count;
	clocks->quickest = g_hash_table_new_full(quickest_hash, quickest_equal, g_free, NULL);
	clocks->tied = g_new0(bool, count);
	clocks->overall = g_new0(nanos_t, count);
	clocks->knots = g_array_new(FALSE, FALSE, sizeof(nanos_t));
	return clocks;
}

void clocks_free(struct clocks *clocks)
{
	g_hash_table_unref(clocks->quickest);
	g_array_unref(clocks->knots);
	g_free(clocks->tied);
	g_free(clocks->overall);
	g_free(clocks->shifts);
	g_free(clocks);
}

void clocks_add_message(struct clocks *clocks, uint32_t sender, nanos_t sent, uint32_t receiver,
			nanos_t received)
{
	struct quickest message = { sent - sent % PERIOD, sender, receiver,
				    received - sent - LEAST_DELAY };

	if (sender == receiver || ABS(message.delay) > MAX_DELAY)
		return;
	struct quickest *known = g_hash_table_lookup(clocks->quickest, &message);

	if (known)
		known->delay = MIN(known->delay, message.delay);
	else
		g_hash_table_add(clocks->quickest, g_memdup2(&message, sizeof(message)));
	clocks->tied[sender] = clocks->tied[receiver] = true;
}

static nanos_t solve(const struct clocks *clocks, const struct quickest *messages, size_t count,
		     nanos_t *shifts)
{
	g_autofree nanos_t *delays = g_new(nanos_t, clocks->count * clocks->count);

	for (uint32_t i = 0; i < clocks->count * clocks->count; i++)
		delays[i] = NEVER;
	for (size_t i = 0; i < count; i++) {
		nanos_t *least = &delays[messages[i].sender * clocks->count + messages[i].receiver];

		*least = MIN(*least, messages[i].delay);
	}
	return skew_solve(clocks->count, delays, shifts);
}

static int compare_times(const void *a, const void *b)
{
	const struct quickest *left = a, *right = b;

	return ORDER(left->time, right->time);
}

/* Each message once for every knot that it bounds, in knot order. */
static GArray *spread_over_knots(const struct clocks *clocks, const GArray *messages)
{
	GArray *spread = g_array_new(FALSE, FALSE, sizeof(struct quickest));

	array_each(const struct quickest, message, messages) {
		struct quickest copy = *message;
		nanos_t start = message->time + clocks->overall[message->sender];

		copy.time = start - start % PERIOD;
		for (int knot = 0; knot < 3; knot++, copy.time += PERIOD)
			g_array_append_val(spread, copy);
	}
	g_array_sort(spread, compare_times);
	return spread;
}

/* Moves `shifts` only as far as one knot's messages demand. Returns the slack that they needed. */
static nanos_t follow(const struct clocks *clocks, const struct quickest *messages, size_t count,
		      nanos_t *shifts)
{
	g_autofree nanos_t *moved = g_memdup2(shifts, clocks->count * sizeof(*shifts));
	nanos_t slack = solve(clocks, messages, count, moved);

	if (slack <= MAX_KNOT_SLACK)
		memcpy(shifts, moved, clocks->count * sizeof(*shifts));
	return slack;
}

/* Records a knot's shifts, no further from the last knot's than keeps time going forwards. */
static void set_knot(struct clocks *clocks, uint32_t knot, const nanos_t *shifts)
{
	nanos_t *row = clocks->shifts + (size_t)knot * clocks->count;

	for (uint32_t i = 0; i < clocks->count; i++) {
		nanos_t before = knot ? (row - clocks->count)[i] : shifts[i];

		row[i] = CLAMP(shifts[i], before - PERIOD / 2, before + PERIOD / 2);
	}
}

static nanos_t solve_with_drift(struct clocks *clocks, const GArray *messages)
{
	g_autoptr(GArray) spread = spread_over_knots(clocks, messages);
	const struct quickest *all = (const void *)spread->data;
	g_autofree uint32_t *starts = g_new(uint32_t, spread->len + 1);
	g_autofree nanos_t *shifts = g_new0(nanos_t, clocks->count);
	nanos_t worst = 0;

	for (uint32_t i = 0; i < spread->len; i++) {
		if (i && all[i].time == all[i - 1].time)
			continue;
		starts[clocks->knots->len] = i;
		g_array_append_val(clocks->knots, all[i].time);
	}
	uint32_t n_knots = clocks->knots->len;

	starts[n_knots] = spread->len;
	clocks->shifts = g_new(nanos_t, (size_t)n_knots * clocks->count);
	/* Backwards first, so that a clock is about right even before its first message. */
	for (uint32_t knot = n_knots; knot--;)
		follow(clocks, all + starts[knot], starts[knot + 1] - starts[knot], shifts);
	for (uint32_t knot = 0; knot < n_knots; knot++) {
		nanos_t slack =
			follow(clocks, all + starts[knot], starts[knot + 1] - starts[knot], shifts);

		worst = MAX(worst, slack);
		set_knot(clocks, knot, shifts);
	}
	return worst;
}

nanos_t clocks_solve(struct clocks *clocks)
{
	g_autoptr(GArray) messages = g_array_new(FALSE, FALSE, sizeof(struct quickest));

	hash_each(struct quickest, message, clocks->quickest)
		g_array_append_vals(messages, message, 1);
	if (!solve(clocks, (const void *)messages->data, messages->len, clocks->overall))
		return 0;
	return solve_with_drift(clocks, messages);
}

nanos_t clocks_shift(const struct clocks *clocks, uint32_t clock, nanos_t time)
{
	const nanos_t *knots = (const void *)clocks->knots->data;
	uint32_t low = 0, high = clocks->knots->len;

	if (!high)
		return clocks->overall[clock];
	time += clocks->overall[clock];
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (knots[middle] <= time)
			low = middle;
		else
			high = middle;
	}
	const nanos_t *shift = clocks->shifts + (size_t)low * clocks->count + clock;

	if (time <= knots[low] || high == clocks->knots->len)
		return *shift;
	double part = (double)(time - knots[low]) / (double)(knots[high] - knots[low]);

	return *shift + (nanos_t)(part * (double)(shift[clocks->count] - *shift));
}

bool clocks_is_tied(const struct clocks *clocks, uint32_t clock)
{
	return clocks->tied[clock];
}

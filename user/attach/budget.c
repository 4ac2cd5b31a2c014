#include "attach/budget.h"

#include "base/compare.h"
#include "base/each.h"

/* The limit holds over this long, so a shorter burst may cost more. */
#define WINDOW (400 * MILLISECOND)
#define DUTY_WINDOW SECOND
/* Aim below the limit, or noise would bring a further cut at every review. */
#define HEADROOM 0.8
/* When all must pause anyway, a probe with less of the cost than this may stay. */
#define MINOR_SHARE 0.1
/* A thread's CPU time is up to a tick old, so less cost than this says nothing of its turns. */
#define MIN_EVIDENCE (10 * MILLISECOND)

/* What one thread, or all together, were charged in this window. */
struct account {
	GHashTable *costs; /* by hook */
	nanos_t cost, cpu_time, preempted;
	nanos_t first, last;
	bool is_total;
};

#define TOTAL_ID 0

struct budget {
	double limit, duty;
	nanos_t window, since;
	GHashTable *accounts; /* by tid */
};

struct charge {
	struct hook *hook;
	nanos_t cost;
};

static void free_account(void *account)
{
	g_hash_table_unref(((struct account *)account)->costs);
	g_free(account);
}

struct budget *budget_new(double limit, double duty, nanos_t now)
{
	struct budget budget = { limit, duty, duty < 1 ? DUTY_WINDOW : WINDOW, now,
				 g_hash_table_new_full(NULL, NULL, NULL, free_account) };

	return g_memdup2(&budget, sizeof(budget));
}

void budget_set_window(struct budget *budget, nanos_t window)
{
	budget->window = window;
}

void budget_free(struct budget *budget)
{
	g_hash_table_unref(budget->accounts);
	g_free(budget);
}

void budget_restart(struct budget *budget, nanos_t now)
{
	g_hash_table_remove_all(budget->accounts);
	budget->since = now;
}

void budget_skip(struct budget *budget, nanos_t length)
{
	budget->since += length;
}

static void charge_account(struct budget *budget, uint32_t id, const struct cost_sample *sample)
{
	struct account *account = g_hash_table_lookup(budget->accounts, GUINT_TO_POINTER(id));
	/* A sample may reach back to long before this window. */
	double part = CLAMP((double)(sample->time - budget->since) / MAX(sample->elapsed, 1), 0, 1);

	if (!account) {
		account = g_new(struct account, 1);
		*account = (struct account){ g_hash_table_new(NULL, NULL), .first = sample->time,
					     .is_total = id == TOTAL_ID };
		g_hash_table_insert(budget->accounts, GUINT_TO_POINTER(id), account);
	}

	nanos_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(account->costs, sample->hook));

	g_hash_table_insert(account->costs, sample->hook,
			    GSIZE_TO_POINTER(before + K_COST_PER_SAMPLE));
	account->cost += K_COST_PER_SAMPLE;
	account->cpu_time += part * sample->cpu_time;
	account->preempted += part * sample->preempted;
	account->last = MAX(account->last, sample->time);
}

void budget_charge(struct budget *budget, const struct cost_sample *sample)
{
	charge_account(budget, sample->tid, sample);
	charge_account(budget, TOTAL_ID, sample);
}

static nanos_t time_charged(const struct account *account)
{
	return account->last - account->first + K_COST_PER_SAMPLE;
}

/* By the clock, for each nanosecond of cost. Costs are estimates, and may exceed all of the time.
 */
static double loss_per_cost(const struct account *account)
{
	double cpu_time = MAX(account->cpu_time, account->cost), span = time_charged(account);
	double ratio = 1;

	if (account->is_total)
		ratio = MIN(1, span / cpu_time);
	else if (account->cost >= MIN_EVIDENCE)
		ratio = 1 + account->preempted / cpu_time;
	return MIN(ratio, span / account->cost);
}

static int costliest_first(const void *left, const void *right)
{
	const struct charge *a = left, *b = right;

	return ORDER(b->cost, a->cost);
}

static GArray *sorted_charges(const struct account *account)
{
	GArray *charges = g_array_new(false, false, sizeof(struct charge));
	GHashTableIter each = hash_begin(account->costs);
	void *hook, *cost;

	while (g_hash_table_iter_next(&each, &hook, &cost))
		g_array_append_vals(charges, &(struct charge){ hook, GPOINTER_TO_SIZE(cost) }, 1);
	g_array_sort(charges, costliest_first);
	return charges;
}

static nanos_t remaining_cost(const struct account *account)
{
	nanos_t cost = 0;

	hash_each(void, charged, account->costs)
		cost += GPOINTER_TO_SIZE(charged);
	return cost;
}

/* One that is out already, and is still being charged, is evidently slow to go. */
static bool can_be_removed(const struct hook *hook)
{
	return !hook->is_essential && !hook->out;
}

static void relieve(struct budget *budget, const struct account *account, nanos_t allowance,
		    struct budget_verdict *verdict)
{
	g_autoptr(GArray) charges = sorted_charges(account);
	double ratio = loss_per_cost(account);
	/* The cost that would have been at the limit. */
	double affordable = budget->limit / budget->duty * time_charged(account) / ratio;
	nanos_t cost = remaining_cost(account), fixed = 0;

	verdict->worst_share = MAX(verdict->worst_share, cost * ratio / time_charged(account));
	array_each(struct charge, charge, charges)
		fixed += can_be_removed(charge->hook) ? 0 : charge->cost;

	double smallest = fixed > affordable ? cost * MINOR_SHARE : 0;

	array_each(struct charge, charge, charges) {
		if (cost <= affordable || charge->cost < smallest)
			break;
		if (!can_be_removed(charge->hook))
			continue;
		g_ptr_array_add(verdict->removals, charge->hook);
		cost -= charge->cost;
		hash_each(struct account, any, budget->accounts)
			g_hash_table_remove(any->costs, charge->hook);
	}
	verdict->must_pause |= cost * ratio > allowance;
}

static double loss_of(const struct account *account)
{
	return remaining_cost(account) * loss_per_cost(account);
}

struct budget_verdict budget_review(struct budget *budget, nanos_t now)
{
	struct budget_verdict verdict = { .removals = g_ptr_array_new() };
	nanos_t allowance = budget->limit * MAX(budget->window, now - budget->since);

	hash_each(struct account, account, budget->accounts)
		if (budget->limit < 1 && loss_of(account) > allowance)
			relieve(budget, account, allowance, &verdict);
	if (!verdict.must_pause && now - budget->since >= budget->window)
		budget_restart(budget, now);
	return verdict;
}

bool budget_is_repaid(const struct budget *budget, nanos_t now)
{
	hash_each(struct account, account, budget->accounts)
		if (loss_of(account) > HEADROOM * budget->limit * (now - budget->since))
			return false;
	return true;
}

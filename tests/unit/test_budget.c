#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "attach/budget.h"

#define LIMIT 0.1
#define WINDOW (400 * MILLISECOND)

static struct hook root = { .is_essential = true }, hot, warm;

/* A thread that is on a CPU for `on_cpu` of the time and preempted for `preempted`, from time 0. */
struct load {
	uint32_t tid;
	struct hook *hook;
	double cost, on_cpu, preempted;
};

static void charge(struct budget *budget, nanos_t length, struct load load)
{
	nanos_t interval = K_COST_PER_SAMPLE / load.cost;

	for (nanos_t time = interval; time <= length; time += interval)
		budget_charge(budget, &(struct cost_sample){ time, interval, interval * load.on_cpu,
							     interval * load.preempted, load.tid,
							     load.hook });
}

static void expect(struct budget *budget, nanos_t now, bool must_pause,
		   struct hook *const *removals)
{
	struct budget_verdict verdict = budget_review(budget, now);

	for (unsigned i = 0; i < verdict.removals->len && i < 3; i++)
		assert_ptr_equal(verdict.removals->pdata[i], removals[i]);
	assert_null(removals[MIN(verdict.removals->len, 3)]);
	assert_int_equal(verdict.must_pause, must_pause);
	g_ptr_array_unref(verdict.removals);
	budget_free(budget);
}

#define HOOKS(...) ((struct hook *[4]){ __VA_ARGS__ })

/* Shares of the time of one thread that never waits. */
static struct budget *one_thread(double duty, nanos_t length, double root_share, double hot_share,
				 double warm_share)
{
	struct budget *budget = budget_new(LIMIT, duty, 0);

	charge(budget, length, (struct load){ 1, &hot, hot_share, 1, 0 });
	charge(budget, length, (struct load){ 1, &root, root_share, 0, 0 });
	charge(budget, length, (struct load){ 1, &warm, warm_share, 0, 0 });
	return budget;
}

static void test_the_costliest_go_and_no_more_than_need_to(void **state G_GNUC_UNUSED)
{
	expect(one_thread(1, WINDOW, 0.02, 0.04, 0.03), WINDOW, false, HOOKS(NULL));
	expect(one_thread(1, WINDOW, 0.02, 0.5, 0.03), WINDOW, false, HOOKS(&hot));
	expect(one_thread(1, WINDOW, 0.02, 0.5, 0.2), WINDOW, false, HOOKS(&hot, &warm));
}

static void test_a_root_stays_though_it_is_the_costliest(void **state G_GNUC_UNUSED)
{
	expect(one_thread(1, WINDOW, 0.07, 0.05, 0.01), WINDOW, false, HOOKS(&hot));
}

static void test_a_root_over_the_limit_pauses_all_and_spares_cheap_spans(void **state G_GNUC_UNUSED)
{
	expect(one_thread(1, WINDOW, 0.39, 0.3, 0.009), WINDOW, true, HOOKS(&hot));
}

static void test_a_short_burst_is_allowed_and_a_longer_one_is_cut_early(void **state G_GNUC_UNUSED)
{
	expect(one_thread(1, WINDOW / 20, 0.01, 0.9, 0.01), WINDOW / 20, false, HOOKS(NULL));
	expect(one_thread(1, WINDOW / 8, 0.01, 0.9, 0.01), WINDOW / 8, false, HOOKS(&hot));
}

static void test_a_duty_cycle_counts_towards_the_limit(void **state G_GNUC_UNUSED)
{
	expect(one_thread(0.1, SECOND / 10, 0.4, 0.3, 0.1), SECOND / 10, false, HOOKS(NULL));
}

static struct budget *pool(unsigned n_threads, double cost, double on_cpu, double preempted)
{
	struct budget *budget = budget_new(LIMIT, 1, 0);

	for (uint32_t tid = 1; tid <= n_threads; tid++)
		charge(budget, WINDOW, (struct load){ tid, &hot, cost, on_cpu, preempted });
	return budget;
}

static void test_threads_on_cpus_of_their_own_may_each_lose_the_limit(void **state G_GNUC_UNUSED)
{
	expect(pool(64, 0.08, 1, 0), WINDOW, false, HOOKS(NULL));
}

static void
test_threads_that_take_turns_lose_all_of_their_costs_together(void **state G_GNUC_UNUSED)
{
	expect(pool(32, 0.025, 0.03, 0), WINDOW, false, HOOKS(&hot));
}

static void test_a_thread_on_a_crowded_cpu_loses_its_turns_too(void **state G_GNUC_UNUSED)
{
	expect(pool(1, 0.04, 0.05, 0.95), WINDOW, false, HOOKS(&hot));
	expect(pool(1, 0.04, 0.05, 0), WINDOW, false, HOOKS(NULL));
}

static void test_a_pause_lasts_until_the_average_is_under_the_limit(void **state G_GNUC_UNUSED)
{
	struct budget *budget = budget_new(LIMIT, 1, 0);

	charge(budget, 100 * MILLISECOND, (struct load){ 1, &root, 0.8, 1, 0 });
	assert_false(budget_is_repaid(budget, 800 * MILLISECOND));
	assert_true(budget_is_repaid(budget, 1100 * MILLISECOND));
	budget_free(budget);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_costliest_go_and_no_more_than_need_to),
		cmocka_unit_test(test_a_root_stays_though_it_is_the_costliest),
		cmocka_unit_test(test_a_root_over_the_limit_pauses_all_and_spares_cheap_spans),
		cmocka_unit_test(test_a_short_burst_is_allowed_and_a_longer_one_is_cut_early),
		cmocka_unit_test(test_a_duty_cycle_counts_towards_the_limit),
		cmocka_unit_test(test_threads_on_cpus_of_their_own_may_each_lose_the_limit),
		cmocka_unit_test(test_threads_that_take_turns_lose_all_of_their_costs_together),
		cmocka_unit_test(test_a_thread_on_a_crowded_cpu_loses_its_turns_too),
		cmocka_unit_test(test_a_pause_lasts_until_the_average_is_under_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

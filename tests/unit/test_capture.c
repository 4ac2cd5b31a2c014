#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "attach/guard.h"
#include "drain/reorder.h"

static void test_events_come_out_in_time_order_and_ties_as_they_went_in(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct order order = { 0 };
	struct event last = { .time = -1 };
	unsigned n_out = 0;

	for (uint32_t i = 0; i < 20000; i++) {
		struct event event = { .time = i + g_rand_int_range(random, 0, 50), .tid = i };
		/* The backlog grows in steps, so that the queue grows while it has wrapped. */
		nanos_t horizon = (nanos_t)i - i / 5000 * 1500;

		order_push(&order, &event, g_malloc(1), g_free);
		for (struct held_event *held;
		     (held = order_first(&order)) && held->event.time < horizon;
		     order_pop(&order), n_out++) {
			assert_true(held->event.time > last.time ||
				    (held->event.time == last.time && held->event.tid > last.tid));
			last = held->event;
		}
	}
	assert_int_equal(n_out + order.length, 20000);
	assert_in_range(order.length, 4000, 5000);
	order_clear(&order);
}

#define MAX_REMOVALS 8

static struct hook root = { .is_essential = true }, hot, warm, cold;

/* Shares of one second on one thread, under a limit of 10%. */
static struct verdict judge(double root_share, double hot_share, double warm_share, double duty)
{
	struct guard *guard = guard_new(0.1);

	guard_charge(guard, 1, &root, root_share * SECOND);
	guard_charge(guard, 1, &warm, warm_share * SECOND);
	guard_charge(guard, 1, &hot, hot_share * SECOND);
	guard_charge(guard, 1, &cold, MILLISECOND);

	struct verdict verdict = guard_review(guard, SECOND, duty);

	guard_free(guard);
	return verdict;
}

static void expect(struct verdict verdict, double duty, const struct hook *const *removals)
{
	g_assert(verdict.removals->len < MAX_REMOVALS);
	for (unsigned i = 0; i < verdict.removals->len; i++)
		assert_ptr_equal(verdict.removals->pdata[i], removals[i]);
	assert_null(removals[verdict.removals->len]);
	assert_float_equal(verdict.duty, duty, 0.002);
	g_ptr_array_unref(verdict.removals);
}

#define HOOKS(...) ((const struct hook *[MAX_REMOVALS]){ __VA_ARGS__ })

static void test_the_hottest_go_and_no_more_than_need_to(void **state G_GNUC_UNUSED)
{
	expect(judge(0.02, 0.04, 0.03, 1), 1, HOOKS(NULL));
	expect(judge(0.02, 0.5, 0.03, 1), 1, HOOKS(&hot, NULL));
	expect(judge(0.02, 0.5, 0.2, 1), 1, HOOKS(&hot, &warm, NULL));
}

static void test_a_root_stays_though_it_is_the_hottest(void **state G_GNUC_UNUSED)
{
	expect(judge(0.08, 0.04, 0.01, 1), 1, HOOKS(&hot, NULL));
}

static void
test_a_root_over_the_limit_lowers_the_duty_and_spares_cheap_spans(void **state G_GNUC_UNUSED)
{
	expect(judge(0.39, 0.3, 0.009, 1), 0.2, HOOKS(&hot, NULL));
}

static void test_a_duty_cycle_counts_towards_the_limit(void **state G_GNUC_UNUSED)
{
	expect(judge(0.4, 0.3, 0.1, 0.1), 0.1, HOOKS(NULL));
}

static void test_the_limit_is_for_each_thread(void **state G_GNUC_UNUSED)
{
	struct guard *guard = guard_new(0.1);

	for (uint32_t tid = 1; tid <= 8; tid++)
		guard_charge(guard, tid, &hot, 90 * MILLISECOND);
	expect(guard_review(guard, SECOND, 1), 1, HOOKS(NULL));
	guard_free(guard);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_events_come_out_in_time_order_and_ties_as_they_went_in),
		cmocka_unit_test(test_the_hottest_go_and_no_more_than_need_to),
		cmocka_unit_test(test_a_root_stays_though_it_is_the_hottest),
		cmocka_unit_test(test_a_root_over_the_limit_lowers_the_duty_and_spares_cheap_spans),
		cmocka_unit_test(test_a_duty_cycle_counts_towards_the_limit),
		cmocka_unit_test(test_the_limit_is_for_each_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

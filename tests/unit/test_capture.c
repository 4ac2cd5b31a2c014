#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "drain/reorder.h"

static void test_events_come_out_in_time_order_and_ties_as_they_went_in(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct reorder_queue order = { 0 };
	struct event last = { .time = -1 };
	unsigned n_out = 0;

	for (uint32_t i = 0; i < 20000; i++) {
		struct event event = { .time = i + g_rand_int_range(random, 0, 50), .tid = i };
		/* The backlog grows in steps, so that the queue grows while it has wrapped. */
		nanos_t horizon = (nanos_t)i - i / 5000 * 1500;

		reorder_push(&order, &event, g_malloc(1), g_free);
		for (struct held_event *held;
		     (held = reorder_first(&order)) && held->event.time < horizon;
		     reorder_pop(&order), n_out++) {
			assert_true(held->event.time > last.time ||
				    (held->event.time == last.time && held->event.tid > last.tid));
			last = held->event;
		}
	}
	assert_int_equal(n_out + order.length, 20000);
	assert_in_range(order.length, 4000, 5000);
	reorder_clear(&order);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_events_come_out_in_time_order_and_ties_as_they_went_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

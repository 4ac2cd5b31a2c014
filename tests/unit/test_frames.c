/* Pairing entries with exits, whatever the program does with its stack. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

enum {
	MAIN = 101,
	OTHER
};
enum {
	REQUEST,
	STEP
};

/* Depths that lie on other stacks. */
#define FIBER_A 100000
#define FIBER_B 200000

static struct scene *two_probes(void)
{
	struct scene *scene = scene_new(MODE_ROOTS, false);

	scene_thread(scene, MAIN, "main");
	scene_thread(scene, OTHER, "other");
	scene_probe(scene, "root", "request", "");
	scene_probe(scene, "span", "step", "");
	return scene;
}

static void add_call_event(struct scene *scene, int64_t time, enum event_type type,
			   struct call_event call)
{
	scene_add(scene, time, (struct event){ .tid = MAIN, .type = type, .call = call });
}

static const char *ended_by(const struct scene *scene, uint32_t span)
{
	return attr_text(trace_span(scene_trace(scene, 0), span)->attrs, "waitspan.call.ended_by");
}

static void test_a_recursive_root_is_a_span_of_itself(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, 1, 0);
	scene_enter(scene, 20, MAIN, REQUEST, 2, 0);
	scene_exit(scene, 30, MAIN, REQUEST, 2);
	scene_exit(scene, 40, MAIN, REQUEST, 1);
	assert_int_equal(scene_finish(scene), 1);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "request[10,40]{request[20,30]}");
}

static void test_a_catch_ends_the_frames_below_it(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, 1, 0);
	scene_enter(scene, 20, MAIN, STEP, 2, 0);
	scene_enter(scene, 30, MAIN, STEP, 3, 0);
	add_call_event(scene, 40, EVENT_UNWIND,
		       (struct call_event){ scene_frame(2), .exit = EXIT_THROWN });
	scene_exit(scene, 90, MAIN, REQUEST, 1);
	scene_finish(scene);
	assert_string_equal(outline_of(scene_trace(scene, 0)),
			    "request[10,90]{step[20,40]{step[30,40]}}");
	assert_string_equal(ended_by(scene, 1), "unwound");
	assert_null(ended_by(scene, 0));
}

static void test_a_root_left_unseen_ends_when_its_thread_next_waits(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, 2, 0);
	scene_add(scene, 5000,
		  (struct event){ .tid = MAIN,
				  .type = EVENT_WAIT,
				  .wait = { at(50), at(5000), .stack_pointer = scene_frame(1),
					    .state = WAIT_BLOCKED, .wake = WAKE_TIMER } });
	scene_enter(scene, 6000, MAIN, REQUEST, 2, 0);
	scene_exit(scene, 6010, MAIN, REQUEST, 2);
	assert_int_equal(scene_finish(scene), 2);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "request[10,50]");
	assert_string_equal(outline_of(scene_trace(scene, 1)), "request[6000,6010]");
}

static void test_a_tail_call_lasts_until_its_callee_returns(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, 1, 0);
	add_call_event(scene, 20, EVENT_EXIT,
		       (struct call_event){ scene_frame(1), REQUEST, .exit = EXIT_TAIL_PENDING });
	scene_enter(scene, 30, MAIN, STEP, 1, 0);
	add_call_event(scene, 40, EVENT_EXIT,
		       (struct call_event){ scene_frame(1), STEP, .exit = EXIT_TAIL_PENDING });
	add_call_event(scene, 70, EVENT_UNWIND,
		       (struct call_event){ scene_frame(1), .exit = EXIT_RETURN });
	scene_finish(scene);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "request[10,70]{step[30,70]}");
	assert_null(ended_by(scene, 0));
}

static void test_fibers_end_out_of_order_and_on_other_threads(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, FIBER_A, 0);
	scene_enter(scene, 20, MAIN, REQUEST, FIBER_B, 0);
	scene_enter(scene, 30, MAIN, STEP, FIBER_B + 1, 0);
	scene_exit(scene, 40, MAIN, REQUEST, FIBER_A);
	scene_exit(scene, 50, OTHER, STEP, FIBER_B + 1);
	scene_exit(scene, 60, MAIN, REQUEST, FIBER_B);
	assert_int_equal(scene_finish(scene), 2);
	assert_int_equal(trace_duration(scene_trace(scene, 0)), 30 * MICROSECOND);
	assert_int_equal(attr_int(root_attrs(scene_trace(scene, 0)), "waitspan.behind.ns"),
			 20 * MICROSECOND);
	assert_string_equal(outline_of(scene_trace(scene, 1)), "request[20,60]{step[30,50]}");
}

static void test_a_thread_that_exits_mid_request_leaves_it_unfinished(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, 1, 0);
	scene_add(scene, 50, (struct event){ .tid = MAIN, .type = EVENT_THREAD_EXIT });
	scene_finish(scene);
	assert_string_equal(ended_by(scene, 0), "thread exit");
	assert_true(flag_of(root_attrs(scene_trace(scene, 0)), "waitspan.unfinished"));
}

static void test_a_request_merely_in_flight_at_the_stop_is_left_out(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, OTHER, REQUEST, 1, 0);
	scene_enter(scene, 100, MAIN, REQUEST, 1, 0);
	scene_exit(scene, 600, MAIN, REQUEST, 1);
	scene_enter(scene, 700, MAIN, REQUEST, 1, 0);
	scene_enter(scene, 800, MAIN, STEP, 2, 0);
	assert_int_equal(scene_finish(scene), 2);
	assert_false(flag_of(root_attrs(scene_trace(scene, 0)), "waitspan.unfinished"));
	assert_true(flag_of(root_attrs(scene_trace(scene, 1)), "waitspan.unfinished"));
	assert_int_equal(attr_int(root_attrs(scene_trace(scene, 1)), "thread.id"), OTHER);
}

static void add_longjmp(struct scene *scene, int64_t time, uint64_t from, uint64_t to)
{
	add_call_event(scene, time, EVENT_UNWIND,
		       (struct call_event){ from, .exit = EXIT_JUMPING });
	add_call_event(scene, time, EVENT_UNWIND, (struct call_event){ to, .exit = EXIT_THROWN });
}

static void test_a_longjmp_out_of_a_signals_own_stack_is_no_switch(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = two_probes();

	scene_enter(scene, 10, MAIN, REQUEST, FIBER_A, 0);
	scene_enter(scene, 20, MAIN, STEP, FIBER_A + 1, 0);
	add_longjmp(scene, 30, scene_frame(1), scene_frame(FIBER_A + 1));
	scene_exit(scene, 40, MAIN, REQUEST, FIBER_A);
	scene_enter(scene, 50, MAIN, REQUEST, FIBER_A, 0);
	add_longjmp(scene, 60, scene_frame(1), scene_frame(FIBER_A - 1));
	assert_int_equal(scene_finish(scene), 2);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "request[10,40]{step[20,30]}");
	assert_string_equal(outline_of(scene_trace(scene, 1)), "request[50,60]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_recursive_root_is_a_span_of_itself),
		cmocka_unit_test(test_a_catch_ends_the_frames_below_it),
		cmocka_unit_test(test_a_root_left_unseen_ends_when_its_thread_next_waits),
		cmocka_unit_test(test_a_tail_call_lasts_until_its_callee_returns),
		cmocka_unit_test(test_fibers_end_out_of_order_and_on_other_threads),
		cmocka_unit_test(test_a_thread_that_exits_mid_request_leaves_it_unfinished),
		cmocka_unit_test(test_a_request_merely_in_flight_at_the_stop_is_left_out),
		cmocka_unit_test(test_a_longjmp_out_of_a_signals_own_stack_is_no_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Who a wait is blamed on, and what is said when the events do not tell. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#define FUTEX 202
#define FLOCK 73
#define IO_URING_ENTER 426
#define FDATASYNC 75
#define EPOLL_WAIT 232
#define IO_GETEVENTS 208

enum {
	CLIENT = 101,
	HOLDER,
	BYSTANDER
};
enum {
	REQUEST,
	HOLD
};

static struct scene *three_threads(void)
{
	struct scene *scene = scene_new(MODE_ROOTS, false);

	scene_thread(scene, CLIENT, "client");
	scene_thread(scene, HOLDER, "holder");
	scene_thread(scene, BYSTANDER, "jbd2/vda-8");
	scene_probe(scene, "root", "request", "");
	scene_probe(scene, "span", "hold", "");
	return scene;
}

static void add_wait(struct scene *scene, int64_t end, uint32_t tid, struct wait_event wait)
{
	scene_add(scene, end, (struct event){ .tid = tid, .type = EVENT_WAIT, .wait = wait });
}

static void test_a_wait_holds_its_wakers_earlier_call(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();

	scene_enter(scene, 10, HOLDER, HOLD, 1, 0);
	scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
	scene_block(scene, 20, 8000, HOLDER, 0);
	add_wait(scene, 9500, CLIENT,
		 (struct wait_event){ at(2000), at(9000), .waker = HOLDER, .syscall = FUTEX,
				      .state = WAIT_BLOCKED, .wake = WAKE_TASK });
	scene_exit(scene, 10000, CLIENT, REQUEST, 1);
	assert_int_equal(scene_finish(scene), 1);

	const struct trace *trace = scene_trace(scene, 0);

	assert_string_equal(outline_of(trace),
			    "request[1000,10000]{wait sleep[2000,8999]{work holder[2000,8999]{"
			    "hold[2000,8999]{wait sleep[2000,8000]}}} wait runqueue[9000,9500]}");
	assert_int_equal(total_of(trace, ACTIVITY_SLEEP), 6000);
	assert_int_equal(total_of(trace, ACTIVITY_CPU), 2500);
	assert_string_equal(
		attr_text(root_attrs(trace), "waitspan.summary"),
		"6.00 ms of 9.00 ms was sleep: holder in hold, awaited by client in request.");
}

enum {
	DISK_FILE = 1,
	KERNEL_FILE,
	LOCAL_LISTENER
};

static void define_objects(struct scene *scene)
{
	static const struct object objects[] = {
		{ DISK_FILE, OBJECT_FILE, "/db/lock", .device = "vda" },
		{ KERNEL_FILE, OBJECT_FILE, .name = "/sys/fs/cgroup/db/cgroup.procs" },
		{ LOCAL_LISTENER, OBJECT_TCP, .name = "127.0.0.1" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(objects); i++)
		scene_add(scene, 0, (struct event){ .type = EVENT_OBJECT, .object = objects[i] });
}

static void test_a_hang_is_named_only_as_far_as_its_object_shows(void **state G_GNUC_UNUSED)
{
	const struct {
		enum activity expected;
		struct wait_event wait;
	} cases[] = {
		{ ACTIVITY_DISK, { .object = DISK_FILE } },
		{ ACTIVITY_PEER, { .object = DISK_FILE, .syscall = FLOCK } },
		{ ACTIVITY_UNKNOWN, { .object = KERNEL_FILE } },
		{ ACTIVITY_PEER, { .object = LOCAL_LISTENER } },
		{ ACTIVITY_UNKNOWN,
		  { .syscall = IO_URING_ENTER,
		    .flags = WAIT_IOWAIT,
		    .stack_pointer = scene_frame(2) } },
		{ ACTIVITY_DISK, { .syscall = IO_URING_ENTER, .flags = WAIT_IOWAIT } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Scene) scene = three_threads();
		struct event hang = { .tid = CLIENT,
				      .type = EVENT_OPEN_WAIT,
				      .wait = cases[i].wait };

		hang.wait.start = at(1000);
		hang.wait.state = WAIT_BLOCKED;
		define_objects(scene);
		scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
		scene_add(scene, 5000, hang);
		assert_int_equal(scene_finish(scene), 1);
		if (total_of(scene_trace(scene, 0), cases[i].expected) != 4000)
			fail_msg("case %zu: %s", i, outline_of(scene_trace(scene, 0)));
	}
}

static void test_each_kind_of_wake_up_names_its_activity(void **state G_GNUC_UNUSED)
{
	static const struct {
		enum activity expected;
		struct wait_event wait;
	} cases[] = {
		{ ACTIVITY_SLEEP, { .wake = WAKE_TIMER, .syscall = EPOLL_WAIT } },
		{ ACTIVITY_NETWORK, { .wake = WAKE_NETWORK, .syscall = EPOLL_WAIT } },
		{ ACTIVITY_DISK, { .wake = WAKE_BLOCK } },
		{ ACTIVITY_DISK, { .wake = WAKE_TIMER, .flags = WAIT_IOWAIT } },
		{ ACTIVITY_DISK, { .wake = WAKE_TASK, .waker = HOLDER, .flags = WAIT_IOWAIT } },
		{ ACTIVITY_DISK,
		  { .wake = WAKE_KERNEL_THREAD, .waker = HOLDER, .syscall = FDATASYNC } },
		{ ACTIVITY_DISK, { .wake = WAKE_KERNEL_THREAD, .waker = BYSTANDER } },
		{ ACTIVITY_DISK, { .wake = WAKE_INTERRUPT, .syscall = IO_GETEVENTS } },
		{ ACTIVITY_MEMORY, { .wake = WAKE_BLOCK, .flags = WAIT_FAULT | WAIT_IOWAIT } },
		{ ACTIVITY_MEMORY, { .wake = WAKE_TIMER, .flags = WAIT_FAULT } },
		{ ACTIVITY_STOPPED, { .wake = WAKE_TASK, .waker = HOLDER, .state = WAIT_STOPPED } },
		{ ACTIVITY_PEER, { .wake = WAKE_TASK, .waker = 999 } },
		{ ACTIVITY_CPU, { .wake = WAKE_TASK, .waker = HOLDER } },
		{ ACTIVITY_UNKNOWN, { .wake = WAKE_INTERRUPT, .syscall = EPOLL_WAIT } },
		{ ACTIVITY_UNKNOWN, { .wake = WAKE_KERNEL_THREAD, .waker = HOLDER } },
		{ ACTIVITY_UNKNOWN, { .wake = WAKE_NONE, .syscall = FDATASYNC } },
		{ ACTIVITY_UNKNOWN, { .wake = WAKE_TIMER, .state = WAIT_UNSEEN } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Scene) scene = three_threads();
		struct wait_event wait = cases[i].wait;

		wait.start = at(1000);
		wait.woken = wait.wake == WAKE_NONE ? 0 : at(5000);
		wait.state = wait.state ?: WAIT_BLOCKED;
		scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
		add_wait(scene, 5000, CLIENT, wait);
		scene_exit(scene, 5000, CLIENT, REQUEST, 1);
		scene_finish(scene);
		if (total_of(scene_trace(scene, 0), cases[i].expected) != 4000)
			fail_msg("case %zu: %s", i, outline_of(scene_trace(scene, 0)));
	}
}

static void test_an_early_wake_up_leaves_only_the_run_queue(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();

	scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
	add_wait(scene, 3000, CLIENT,
		 (struct wait_event){ at(2000), at(1990), .waker = HOLDER, .state = WAIT_BLOCKED,
				      .wake = WAKE_TASK });
	scene_exit(scene, 4000, CLIENT, REQUEST, 1);
	scene_finish(scene);
	assert_string_equal(outline_of(scene_trace(scene, 0)),
			    "request[1000,4000]{wait runqueue[2000,3000]}");
}

static void test_a_missed_switch_in_is_unknown_and_never_cpu(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();

	scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
	add_wait(scene, 9000, CLIENT,
		 (struct wait_event){ at(1000), at(3000), .state = WAIT_BLOCKED, .wake = WAKE_TIMER,
				      .flags = WAIT_END_UNSEEN });
	scene_exit(scene, 9000, CLIENT, REQUEST, 1);
	scene_finish(scene);
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_SLEEP), 2000);
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_UNKNOWN), 6000);
}

static void test_a_wakers_lost_events_make_the_trace_incomplete(void **state G_GNUC_UNUSED)
{
	for (int reported = 0; reported < 2; reported++) {
		g_autoptr(Scene) scene = three_threads();

		scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
		/* Either the thread tells of its loss in time, or only the counter does. */
		if (reported)
			scene_add(scene, 9000, (struct event){ .tid = HOLDER, .type = EVENT_LOSS });
		else
			scene->events_lost = 1;
		scene_block(scene, 1000, 9000, CLIENT, HOLDER);
		scene_exit(scene, 9000, CLIENT, REQUEST, 1);
		scene_finish(scene);
		assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_UNKNOWN), 8000);
		assert_false(flag_of(root_attrs(scene_trace(scene, 0)), "waitspan.complete"));
	}
}

static void test_a_reused_thread_id_does_not_take_the_blame(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();

	scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
	scene_block(scene, 500, 8000, HOLDER, 0);
	scene_block(scene, 1000, 8100, CLIENT, HOLDER);
	scene_add(scene, 8200, (struct event){ .tid = HOLDER, .type = EVENT_THREAD_EXIT });
	scene_add(scene, 8300,
		  (struct event){ .tid = HOLDER,
				  .type = EVENT_THREAD,
				  .thread = { 1, BYSTANDER, THREAD_TRACED, "newcomer" } });
	scene_exit(scene, 9000, CLIENT, REQUEST, 1);
	scene_finish(scene);
	assert_string_equal(attr_text(root_attrs(scene_trace(scene, 0)), "waitspan.culprit.thread"),
			    "holder");
}

/* The holder makes 100,000 waits a second: 6 us on the disk, then 4 us running. */
static void test_a_minute_long_stall_is_explained_within_budget(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();
	const int64_t start = 1000, length = 60 * SECOND / MICROSECOND;

	scene_enter(scene, 10, HOLDER, HOLD, 1, 0);
	scene_enter(scene, start, CLIENT, REQUEST, 1, 0);
	for (int64_t time = start; time < start + length; time += 10)
		add_wait(scene, time + 6, HOLDER,
			 (struct wait_event){ at(time), at(time + 6), .state = WAIT_BLOCKED,
					      .wake = WAKE_BLOCK });
	scene_block(scene, start, start + length, CLIENT, HOLDER);
	scene_exit(scene, start + length, CLIENT, REQUEST, 1);
	assert_int_equal(scene_finish(scene), 1);

	const struct trace *trace = scene_trace(scene, 0);

	assert_true(scene->peak_history <= DEFAULT_HISTORY_BYTES);
	assert_in_range(total_of(trace, ACTIVITY_DISK), length * 0.599, length * 0.601);
	assert_int_equal(total_of(trace, ACTIVITY_UNKNOWN), 0);
	assert_string_equal(attr_text(root_attrs(trace), "waitspan.culprit.function"), "hold");
	assert_true(flag_of(root_attrs(trace), "waitspan.coarse"));
	assert_false(flag_of(root_attrs(trace), "waitspan.unfinished"));
}

static void test_a_storm_of_threads_does_not_crowd_out_a_new_one(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();
	int64_t time = 1000;

	scene_enter(scene, time, CLIENT, REQUEST, 1, 0);
	for (uint32_t tid = 1000; tid <= 1000 + MAX_THREADS; tid++, time += 20) {
		scene_add(scene, time,
			  (struct event){ .tid = tid,
					  .type = EVENT_THREAD,
					  .thread = { 1, HOLDER, THREAD_TRACED, "brief" } });
		if (tid < 1000 + MAX_THREADS)
			scene_add(scene, time + 10,
				  (struct event){ .tid = tid, .type = EVENT_THREAD_EXIT });
	}
	scene_block(scene, time, time + 9 * 1000000L, 1000 + MAX_THREADS, 0);
	scene_block(scene, 1000, time + 9 * 1000000L, CLIENT, 1000 + MAX_THREADS);
	scene_exit(scene, time + 9 * 1000000L, CLIENT, REQUEST, 1);
	scene_finish(scene);
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_SLEEP), 9 * 1000000L);
}

static void test_history_is_not_kept_when_no_request_needs_it(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();

	for (int64_t time = 0; time < 5000000; time += 100)
		scene_block(scene, time, time + 50, HOLDER, 0);
	assert_true(scene->peak_history < 50 * sizeof(struct wait));
}

static void test_ten_thousand_calls_are_merged_and_still_add_up(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = three_threads();
	int64_t time = 1000, stood_for = 0;

	scene_enter(scene, time, CLIENT, REQUEST, 1, 0);
	for (int i = 0; i < 10000; i++, time += 10) {
		scene_enter(scene, time, CLIENT, HOLD, 2, 0);
		if (i == 5000) {
			scene_block(scene, time, time + 500000, CLIENT, 0);
			time += 500000;
		}
		scene_exit(scene, time + 8, CLIENT, HOLD, 2);
	}
	scene_exit(scene, time, CLIENT, REQUEST, 1);
	scene_finish(scene);
	array_each(struct span, span, scene_trace(scene, 0)->spans)
		if (g_str_equal(span->name, "hold"))
			stood_for += attr_int(span->attrs, "waitspan.merged") ?: 1;
	assert_int_equal(stood_for, 10000);
	assert_non_null(g_strrstr(outline_of(scene_trace(scene, 0)),
				  "hold[51000,551008]{wait sleep[51000,551000]}"));
}

/* A wait on a descriptor that a timer ends, then one in the call `again` that the holder ends. */
static int64_t sleep_charged(uint32_t again)
{
	g_autoptr(Scene) scene = three_threads();
	struct wait_event wait = { at(2000),
				   at(8000),
				   .object = 1,
				   .syscall = EPOLL_WAIT,
				   .state = WAIT_BLOCKED,
				   .wake = WAKE_TIMER };

	scene_probe(scene, "span", "other", "");
	scene_add(scene, 5,
		  (struct event){ .type = EVENT_OBJECT,
				  .object = { 1, OBJECT_OTHER, "[eventpoll]" } });
	scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
	scene_enter(scene, 1500, CLIENT, HOLD, 2, 0);
	add_wait(scene, 8000, CLIENT, wait);
	scene_exit(scene, 8010, CLIENT, HOLD, 2);
	scene_enter(scene, 8020, CLIENT, again, 2, 0);
	wait.start = at(8030);
	wait.woken = at(9000);
	wait.wake = WAKE_TASK;
	wait.waker = HOLDER;
	add_wait(scene, 9000, CLIENT, wait);
	scene_exit(scene, 9010, CLIENT, again, 2);
	scene_exit(scene, 10000, CLIENT, REQUEST, 1);
	assert_int_equal(scene_finish(scene), 1);
	return total_of(scene_trace(scene, 0), ACTIVITY_SLEEP);
}

static void test_a_timer_that_only_interrupts_a_wait_is_not_its_cause(void **state G_GNUC_UNUSED)
{
	assert_int_equal(sleep_charged(HOLD), 0);
	assert_int_equal(sleep_charged(HOLD + 1), 6000);
}

static void test_a_stack_that_was_cut_short_does_not_hide_a_whole_one(void **state G_GNUC_UNUSED)
{
	static const struct frame frames[] = { { "futex_wait", "libc.so.6", 1 },
					       { "await_flush", "client", 2 } };
	g_autoptr(Scene) scene = three_threads();

	scene_enter(scene, 1000, CLIENT, REQUEST, 1, 0);
	for (uint32_t id = 1; id <= 2; id++) {
		scene_add(scene, 5000,
			  (struct event){ .type = EVENT_STACK, .stack = { id, id, frames } });
		scene_add(scene, 5000,
			  (struct event){ .tid = CLIENT,
					  .type = EVENT_SAMPLE,
					  .sample = { at(2000), id, SAMPLE_WAIT } });
	}
	scene_block(scene, 2000, 9000, CLIENT, 0);
	scene_exit(scene, 9100, CLIENT, REQUEST, 1);
	assert_int_equal(scene_finish(scene), 1);
	assert_non_null(
		strstr(attr_text(trace_span(scene_trace(scene, 0), 1)->attrs, "code.stacktrace"),
		       "await_flush"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_timer_that_only_interrupts_a_wait_is_not_its_cause),
		cmocka_unit_test(test_a_wait_holds_its_wakers_earlier_call),
		cmocka_unit_test(test_a_hang_is_named_only_as_far_as_its_object_shows),
		cmocka_unit_test(test_each_kind_of_wake_up_names_its_activity),
		cmocka_unit_test(test_an_early_wake_up_leaves_only_the_run_queue),
		cmocka_unit_test(test_a_missed_switch_in_is_unknown_and_never_cpu),
		cmocka_unit_test(test_a_wakers_lost_events_make_the_trace_incomplete),
		cmocka_unit_test(test_a_reused_thread_id_does_not_take_the_blame),
		cmocka_unit_test(test_a_minute_long_stall_is_explained_within_budget),
		cmocka_unit_test(test_a_storm_of_threads_does_not_crowd_out_a_new_one),
		cmocka_unit_test(test_history_is_not_kept_when_no_request_needs_it),
		cmocka_unit_test(test_a_stack_that_was_cut_short_does_not_hide_a_whole_one),
		cmocka_unit_test(test_ten_thousand_calls_are_merged_and_still_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

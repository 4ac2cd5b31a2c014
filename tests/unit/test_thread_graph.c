/* Participation of timelines, from planted events. Times are milliseconds, and a window is 100. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail
#include "base/compare.h"
#include "participation/participation.h"
#include "participation/thread_graph.h"

#define ZERO (1000 * SECOND)
#define WALL_ZERO (1700000000 * SECOND)
#define AT(milliseconds) (ZERO + (milliseconds) * MILLISECOND)
#define PID 100
#define FUTEX 202
#define NANOSLEEP 35
#define IO_GETEVENTS 208
#define EPOLL_WAIT 232

struct run {
	GArray *events;
	struct model *model;
	struct thread_graphs *graphs;
	struct overview *overview;
};

static void add(struct run *run, struct event event)
{
	g_array_append_val(run->events, event);
}

static void thread(struct run *run, int at, uint32_t tid, const char *name,
		   enum thread_tracking standing, uint32_t creator)
{
	add(run, (struct event){ AT(at), tid, EVENT_THREAD,
				 .thread = { PID, creator, standing, name } });
}

static void blocked(struct run *run, uint32_t tid, int from, int to, enum wake_source wake,
		    uint32_t waker)
{
	struct wait_event wait = {
		AT(from),    AT(to), .waker = waker, .syscall = NO_SYSCALL, .state = WAIT_BLOCKED,
		.wake = wake
	};

	add(run, (struct event){ AT(to), tid, EVENT_WAIT, .wait = wait });
}

static void still_blocked(struct run *run, uint32_t tid, int from, int listed, int16_t syscall)
{
	struct wait_event wait = { AT(from), .syscall = syscall, .state = WAIT_BLOCKED };

	add(run, (struct event){ AT(listed), tid, EVENT_OPEN_WAIT, .wait = wait });
}

static void take_graph(struct activity_graph *taken, void *overview)
{
	g_autoptr(ActivityGraph) graph = taken;

	assert_true(participation_add(overview, graph, DEFAULT_GAP_THRESHOLD, NULL));
}

static void on_tick(nanos_t now G_GNUC_UNUSED, bool last, void *context)
{
	struct run *run = context;

	model_pin(run->model, thread_graphs_tick(run->graphs, run->model, last));
}

static void on_request(struct request *outermost, void *context)
{
	struct run *run = context;

	thread_graphs_add_request(run->graphs, run->model, outermost);
}

static int compare_times(const void *a, const void *b)
{
	return ORDER(((struct event *)a)->time, ((struct event *)b)->time);
}

static void play(struct run *run, int until)
{
	for (int at = 0; at <= until; at += 100)
		add(run, (struct event){ AT(at), .type = EVENT_TICK,
					 .tick.wall_time = WALL_ZERO + at * MILLISECOND });
	g_array_sort(run->events, compare_times);
	array_each(struct event, event, run->events)
		model_add(run->model, event);
	model_finish(run->model);
}

/* In percent; -1 if the window has no such group. */
static int share(const struct run *run, int window, const char *group)
{
	array_each(struct participation, row, run->overview->participation)
		if (row->window_start == WALL_ZERO + window * MILLISECOND &&
		    !strcmp(row->group, group))
			return (int)(row->participation * 100 + 0.499);
	return -1;
}

static int set_up(void **state)
{
	struct run *run = *state = g_new0(struct run, 1);

	run->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	run->overview = overview_new();
	run->overview->window = 100 * MILLISECOND;
	run->graphs = thread_graphs_new(run->overview->window, take_graph, run->overview);
	run->model = model_new(&(struct model_options){
		.on_request = on_request, .on_tick = on_tick, .context = run });
	add(run, (struct event){ ZERO, .type = EVENT_START,
				 .start = { "host", "test", MODE_ROOTS, false } });
	add(run,
	    (struct event){ ZERO, .type = EVENT_PROCESS, .process = { .pid = PID, .name = "db" } });
	thread(run, 0, 1, "main", THREAD_TRACED, 0);
	return 0;
}

static int tear_down(void **state)
{
	struct run *run = *state;

	thread_graphs_free(run->graphs);
	model_free(run->model);
	overview_free(run->overview);
	g_array_unref(run->events);
	g_free(run);
	return 0;
}

static void test_the_path_leaves_a_waiter_for_the_disk_that_its_waker_waited_on(void **state)
{
	struct run *run = *state;

	thread(run, 0, 2, "flush", THREAD_TRACED, 0);
	blocked(run, 2, 0, 20, WAKE_TASK, 1);
	blocked(run, 2, 30, 70, WAKE_BLOCK, 0);
	blocked(run, 1, 20, 80, WAKE_TASK, 2);
	still_blocked(run, 2, 80, 100, FUTEX);
	play(run, 100);
	assert_int_equal(share(run, 0, "disk"), 40);
	assert_int_equal(share(run, 0, "cpu"), 60);
	assert_int_equal(share(run, 0, "Waiting"), 0);
	assert_int_equal(share(run, 0, "flush (2)"), 60);
}

static void test_an_idle_poller_is_left_out(void **state)
{
	struct run *run = *state;

	thread(run, 0, 2, "poller", THREAD_TRACED, 0);
	for (int at = 1; at < 100; at += 20)
		blocked(run, 2, at, at + 19, WAKE_TIMER, 0);
	play(run, 100);
	assert_int_equal(share(run, 0, "main (1)"), 100);
	assert_int_equal(share(run, 0, "poller (2)"), -1);
}

static void test_a_sleeper_that_another_waits_for_is_no_poller(void **state)
{
	struct run *run = *state;

	thread(run, 0, 2, "limiter", THREAD_TRACED, 0);
	blocked(run, 2, 0, 90, WAKE_TIMER, 0);
	blocked(run, 1, 5, 91, WAKE_TASK, 2);
	still_blocked(run, 2, 91, 100, FUTEX);
	play(run, 100);
	assert_int_equal(share(run, 0, "sleep"), 90);
}

static void test_a_wait_for_a_task_that_we_cannot_see_carries_the_path(void **state)
{
	struct run *run = *state;

	thread(run, 0, 9, "client", THREAD_NAMED, 0);
	blocked(run, 1, 10, 40, WAKE_TASK, 9);
	play(run, 100);
	assert_int_equal(share(run, 0, "peer"), 30);
	assert_int_equal(share(run, 0, "client (9)"), -1);
}

static void test_a_wait_that_outlasts_its_windows_is_not_taken_for_running(void **state)
{
	struct run *run = *state;

	thread(run, 0, 2, "holder", THREAD_TRACED, 0);
	for (int listed = 1000; listed < 4000; listed += 1000)
		still_blocked(run, 1, 50, listed, FUTEX);
	blocked(run, 1, 50, 3950, WAKE_TASK, 2);
	play(run, 4000);
	for (int window = 0; window < 3900; window += 100) {
		assert_int_equal(share(run, window, "holder (2)"), 100);
		assert_int_equal(share(run, window, "cpu"), 100);
	}
	assert_int_equal(share(run, 3900, "main (1)"), 25);
}

static void test_a_thread_is_on_paths_only_between_its_birth_and_its_exit(void **state)
{
	struct run *run = *state;

	thread(run, 20, 2, "child", THREAD_TRACED, 1);
	add(run, (struct event){ AT(70), 2, .type = EVENT_THREAD_EXIT });
	blocked(run, 1, 25, 75, WAKE_TASK, 2);
	play(run, 200);
	assert_int_equal(share(run, 0, "child (2)"), 55);
	assert_int_equal(share(run, 0, "Unknown"), -1);
	assert_int_equal(share(run, 100, "child (2)"), -1);
}

static void test_a_window_in_which_all_stop_still_has_its_paths(void **state)
{
	struct run *run = *state;

	still_blocked(run, 1, 60, 200, FUTEX);
	play(run, 200);
	assert_int_equal(share(run, 0, "cpu"), 60);
	assert_int_equal(share(run, 0, "unknown"), 40);
	assert_int_equal(share(run, 100, "main (1)"), -1);
}

static void test_lost_events_are_unknown_time(void **state)
{
	struct run *run = *state;

	blocked(run, 1, 10, 20, WAKE_BLOCK, 0);
	add(run, (struct event){ AT(70), 1, .type = EVENT_LOSS });
	still_blocked(run, 1, 90, 100, NANOSLEEP);
	play(run, 100);
	assert_int_equal(share(run, 0, "unknown"), 50);
	assert_int_equal(share(run, 0, "sleep"), 10);
}

static void waits_in(struct run *run, uint32_t tid, int from, int to, struct wait_event wait)
{
	wait.start = AT(from);
	wait.woken = AT(to);
	wait.state = wait.state ?: WAIT_BLOCKED;
	add(run, (struct event){ AT(to), tid, EVENT_WAIT, .wait = wait });
}

/* Probe 0 begins a request and hands it on, and probe 1 ends it. */
static void use_keys(struct run *run)
{
	static const struct probe_line lines[] = { { ROLE_ROOT, .awaits_end = true },
						   { .role = ROLE_END } };
	static const struct probe_field fields[] = { { FIELD_TO, .name = "io" },
						     { FIELD_FROM, .name = "io" } };

	g_array_index(run->events, struct event, 0).start.keyed = true;
	for (uint32_t id = 0; id < 2; id++)
		add(run, (struct event){ ZERO, .type = EVENT_PROBE,
					 .probe = { id, id ? "done" : "submit", .n_lines = 1,
						    .n_fields = 1, .lines = &lines[id],
						    .fields = &fields[id] } });
}

static void hit(struct run *run, int at, uint32_t tid, uint32_t probe)
{
	static const struct value key = { 0, VALUE_NUMBER, .number = 1 };

	add(run, (struct event){ AT(at), tid, EVENT_ENTER,
				 .call = { 0x7f0000000000, probe, 1, 0, 1, &key } });
}

static void test_a_thread_that_collects_io_is_idle_until_some_is_submitted(void **state)
{
	struct run *run = *state;

	use_keys(run);
	thread(run, 0, 2, "aio", THREAD_TRACED, 0);
	add(run, (struct event){ AT(70), 1, EVENT_WAIT, .wait = { ZERO, .state = WAIT_RUNNABLE } });
	hit(run, 70, 1, 0);
	waits_in(run, 2, 0, 80, (struct wait_event){ .syscall = IO_GETEVENTS, .wake = WAKE_BLOCK });
	hit(run, 80, 2, 1);
	still_blocked(run, 1, 70, 100, FUTEX);
	play(run, 100);
	assert_int_equal(share(run, 0, "runqueue"), 70);
	assert_int_equal(share(run, 0, "disk"), 10);
	assert_int_equal(share(run, 0, "Idle"), 0);
}

static void test_it_is_not_idle_while_a_busy_thread_waits_for_it(void **state)
{
	struct run *run = *state;

	use_keys(run);
	thread(run, 0, 2, "aio", THREAD_TRACED, 0);
	waits_in(run, 2, 0, 80, (struct wait_event){ .syscall = IO_GETEVENTS, .wake = WAKE_BLOCK });
	blocked(run, 1, 50, 80, WAKE_TASK, 2);
	still_blocked(run, 2, 80, 100, FUTEX);
	play(run, 100);
	assert_int_equal(share(run, 0, "disk"), 30);
	assert_int_equal(share(run, 0, "main (1)"), 70);
}

static void test_a_stop_outweighs_timers_that_wake_each_other(void **state)
{
	struct run *run = *state;

	use_keys(run);
	thread(run, 0, 2, "heartbeat", THREAD_TRACED, 0);
	thread(run, 0, 3, "messenger", THREAD_TRACED, 0);
	waits_in(run, 1, 0, 100, (struct wait_event){ .state = WAIT_STOPPED, .wake = WAKE_TASK });
	for (int at = 0; at < 100; at += 20) {
		waits_in(run, 2, at, at + 19,
			 (struct wait_event){ .syscall = NANOSLEEP, .wake = WAKE_TIMER });
		waits_in(run, 3, at, at + 19,
			 (struct wait_event){
				 .syscall = EPOLL_WAIT, .wake = WAKE_TASK, .waker = 2 });
	}
	play(run, 100);
	assert_int_equal(share(run, 0, "stopped"), 100);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_the_path_leaves_a_waiter_for_the_disk_that_its_waker_waited_on),
		TEST(test_an_idle_poller_is_left_out),
		TEST(test_a_sleeper_that_another_waits_for_is_no_poller),
		TEST(test_a_wait_for_a_task_that_we_cannot_see_carries_the_path),
		TEST(test_a_wait_that_outlasts_its_windows_is_not_taken_for_running),
		TEST(test_a_thread_is_on_paths_only_between_its_birth_and_its_exit),
		TEST(test_a_window_in_which_all_stop_still_has_its_paths),
		TEST(test_lost_events_are_unknown_time),
		TEST(test_a_thread_that_collects_io_is_idle_until_some_is_submitted),
		TEST(test_it_is_not_idle_while_a_busy_thread_waits_for_it),
		TEST(test_a_stop_outweighs_timers_that_wake_each_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

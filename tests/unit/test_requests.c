/* When a request starts and ends, and which ones have no latency. */
#include "tests/unit/serving.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

enum {
	SERVER = 101,
	WORKER
};
enum {
	ROOT,
	END
};

static const struct site FOR_CLIENTS = { 232, 0 }, FOR_A_BACKEND = { 7, 5 }, ASLEEP = { 230, 5 };

/* Its root and end are points, with a key or none. */
static struct scene *server(struct probe_line root, bool keyed)
{
	struct scene *scene = scene_new(MODE_ROOTS, keyed);

	root.awaits_end = true;
	scene_thread(scene, SERVER, "server");
	scene_thread(scene, WORKER, "worker");
	serving_point(scene, "r", root, keyed ? FIELD_TO : FIELD_ATTR);
	serving_point(scene, "end", (struct probe_line){ .role = ROLE_END },
		      keyed ? FIELD_FROM : FIELD_ATTR);
	return scene;
}

static struct scene *unprobed_server(void)
{
	struct scene *scene = scene_new(MODE_SOCKETS, false);

	scene_thread(scene, SERVER, "server");
	return scene;
}

static void hit(struct scene *scene, int64_t time, uint32_t probe)
{
	scene_enter(scene, time, SERVER, probe, 1, 7);
}

static void
test_time_in_the_socket_is_told_and_counts_if_the_root_says_so(void **state G_GNUC_UNUSED)
{
	for (int counts = 0; counts <= 1; counts++) {
		g_autoptr(Scene) scene =
			server((struct probe_line){ .since_arrival = counts }, true);

		serving_read(scene, 10 * MS, SERVER, 1, 0);
		hit(scene, 10 * MS, ROOT);
		for (int64_t time = 10 * MS; time < 990 * MS; time += 10 * MS)
			serving_wait(scene, time, time + 10 * MS, SERVER, ASLEEP);
		hit(scene, 990 * MS, END);
		/* A tick comes between the slow request and the one behind it. */
		serving_read(scene, 1010 * MS, SERVER, 2, 100 * MS);
		hit(scene, 1011 * MS, ROOT);
		hit(scene, 1012 * MS, END);
		assert_requests(scene, counts ? "r[10,990] r[100,1012]" : "r[10,990] r[1011,1012]");
		assert_int_equal(attr_int(root_attrs(scene_trace(scene, 1)), "waitspan.unread_ns"),
				 910 * MILLISECOND);
		assert_int_equal(total_of(scene_trace(scene, 1), ACTIVITY_SLEEP),
				 counts * 890 * MS);
	}
}

static void test_forgotten_history_is_unknown_and_never_cpu(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = unprobed_server();

	for (int64_t time = 0; time < 3000 * MS; time += 10 * MS)
		serving_wait(scene, time, time + 10 * MS, SERVER, ASLEEP);
	serving_read(scene, 3000 * MS, SERVER, 1, 100 * MS);
	serving_write(scene, 3001 * MS, SERVER, 1, 10);
	assert_requests(scene, "request[100,3001]");
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_CPU), MS);
}

static void test_a_root_is_not_tied_to_a_read_before_its_thread_slept(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server((struct probe_line){ .since_arrival = true }, true);

	serving_read(scene, 10 * MS, SERVER, 1, 5 * MS);
	serving_wait(scene, 11 * MS, 500 * MS, SERVER, FOR_CLIENTS);
	hit(scene, 500 * MS, ROOT);
	hit(scene, 501 * MS, END);
	assert_requests(scene, "r[500,501]");
}

static void test_a_guessed_request_lasts_until_its_last_write(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = unprobed_server();

	serving_read(scene, 10 * MS, SERVER, 1, 9 * MS);
	serving_write(scene, 11 * MS, SERVER, 1, 10);
	serving_wait(scene, 11 * MS, 2060 * MS, SERVER, ASLEEP);
	serving_write(scene, 2061 * MS, SERVER, 1, 10);
	serving_wait(scene, 2062 * MS, 2500 * MS, SERVER, FOR_CLIENTS);
	serving_read(scene, 2500 * MS, SERVER, 1, 0);
	serving_write(scene, 2501 * MS, SERVER, 1, 10);
	serving_hang(scene, 2502 * MS, 3000 * MS, SERVER, FOR_CLIENTS);
	assert_stuck(scene, 4000 * MS, 0, 0);
	assert_int_equal(scene->traces->len, 2);
	assert_requests(scene, "request[9,2061] request[2500,2501]");
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_SLEEP), 2049 * MS);
}

static void test_after_an_end_only_a_bulk_write_has_a_sequel(void **state G_GNUC_UNUSED)
{
	for (int bulk = 0; bulk <= 1; bulk++) {
		g_autoptr(Scene) scene = server((struct probe_line){ .until_written = true }, true);

		serving_read(scene, 10 * MS, SERVER, 1, 0);
		hit(scene, 10 * MS, ROOT);
		hit(scene, 11 * MS, END);
		serving_write(scene, 12 * MS, SERVER, 1, bulk ? 1 << 20 : 10);
		serving_wait(scene, 13 * MS, 2000 * MS, SERVER, FOR_CLIENTS);
		serving_write(scene, 2001 * MS, SERVER, 1, 10);
		serving_write(scene, 2500 * MS, SERVER, 2, 10);
		assert_requests(scene, bulk ? "r[10,2001]" : "r[10,12]");
	}
}

/* Plays "R" and "W" on one connection, over and over, and returns whether it is multiplexed. */
static bool is_multiplexed(const char *pattern, uint32_t reply_bytes)
{
	g_autoptr(Scene) scene = unprobed_server();
	int64_t time = 0;

	for (int round = 0; round < 20; round++) {
		for (const char *step = pattern; *step; step++) {
			time += MS;
			if (*step == 'W')
				serving_write(scene, time, SERVER, 1, reply_bytes);
			else
				serving_read(scene, time, SERVER, 1,
					     *step == 'r' ? MAX(time - 3 * MS, 1) : time - 10);
		}
	}
	uint32_t requests = scene_finish(scene);

	assert_true(scene->model->multiplexed ? requests < 10 : requests >= 20);
	return scene->model->multiplexed;
}

static void
test_a_connection_is_multiplexed_if_reads_and_writes_do_not_pair(void **state G_GNUC_UNUSED)
{
	assert_false(is_multiplexed("RW", 10));
	assert_false(is_multiplexed("RRWW", 10));
	assert_false(is_multiplexed("RWWWW", 10));
	assert_false(is_multiplexed("RRWRWWW", 8000));
	assert_true(is_multiplexed("RRWRWRWW", 10));
	assert_true(is_multiplexed("RRRRWWWW", 10));
	/* The small letter is a read of bytes that came before the last reply. */
	assert_true(is_multiplexed("RWrW", 10));
}

static void
test_a_request_that_skips_its_end_is_lost_and_spares_the_next(void **state G_GNUC_UNUSED)
{
	for (int keyed = 0; keyed <= 1; keyed++) {
		g_autoptr(Scene) scene = server((struct probe_line){ 0 }, keyed);

		serving_wait(scene, MS, 10 * MS, SERVER, FOR_CLIENTS);
		hit(scene, 10 * MS, ROOT);
		hit(scene, 11 * MS, END);
		hit(scene, 20 * MS, ROOT);
		serving_hang(scene, 21 * MS, 1000 * MS, SERVER, FOR_CLIENTS);
		assert_stuck(scene, 3000 * MS, 0, 1);
		serving_wait(scene, 21 * MS, 4000 * MS, SERVER, FOR_CLIENTS);
		hit(scene, 4000 * MS, ROOT);
		hit(scene, 4001 * MS, END);
		assert_stuck(scene, 5000 * MS, 0, 1);
		assert_requests(scene, "r[10,11] r[4000,4001]");
	}
}

static void test_a_request_whose_thread_waits_elsewhere_is_stuck(void **state G_GNUC_UNUSED)
{
	for (int keyed = 0; keyed <= 1; keyed++) {
		g_autoptr(Scene) scene = server((struct probe_line){ 0 }, keyed);

		serving_wait(scene, MS, 10 * MS, SERVER, FOR_CLIENTS);
		hit(scene, 10 * MS, ROOT);
		hit(scene, 11 * MS, END);
		hit(scene, 20 * MS, ROOT);
		serving_hang(scene, 21 * MS, 1000 * MS, SERVER, FOR_A_BACKEND);
		assert_stuck(scene, 3000 * MS, 1, 0);
	}
}

static void test_a_request_is_stuck_where_others_went_on_in_a_queue(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server((struct probe_line){ 0 }, true);

	serving_wait(scene, MS, 10 * MS, SERVER, FOR_CLIENTS);
	hit(scene, 10 * MS, ROOT);
	scene_enter(scene, 11 * MS, WORKER, END, 1, 7);
	hit(scene, 20 * MS, ROOT);
	serving_hang(scene, 21 * MS, 1000 * MS, SERVER, FOR_CLIENTS);
	assert_stuck(scene, 3000 * MS, 1, 0);
}

static void test_an_end_that_comes_after_all_counts(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server((struct probe_line){ 0 }, false);

	serving_wait(scene, MS, 10 * MS, SERVER, FOR_CLIENTS);
	hit(scene, 10 * MS, ROOT);
	serving_wait(scene, 11 * MS, 2000 * MS, SERVER, FOR_CLIENTS);
	assert_stuck(scene, 2000 * MS, 0, 1);
	hit(scene, 2001 * MS, END);
	assert_stuck(scene, 2500 * MS, 0, 0);
	assert_requests(scene, "r[10,2001]");
}

static void test_a_long_poll_is_counted_apart_and_never_stuck(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server((struct probe_line){ 0 }, false);
	uint32_t polls = serving_point(scene, "block",
				       (struct probe_line){ ROLE_MARK, .kind = REQUEST_LONG_POLL },
				       FIELD_ATTR);

	hit(scene, 10 * MS, ROOT);
	hit(scene, 11 * MS, polls);
	assert_stuck(scene, 3000 * MS, 0, 0);
	hit(scene, 3000 * MS, END);
	/* One that was sent behind another request must not hide that. */
	hit(scene, 3010 * MS, ROOT);
	hit(scene, 3500 * MS, ROOT);
	hit(scene, 3501 * MS, polls);
	hit(scene, 3502 * MS, END);
	assert_requests(scene, "r[3010,3502]");
	assert_int_equal(scene->model->left_out.long_polls, 1);
}

static void test_an_io_wait_whose_wake_up_was_missed_is_still_disk(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server((struct probe_line){ 0 }, false);

	hit(scene, 10 * MS, ROOT);
	scene_add(scene, 50 * MS,
		  (struct event){
			  .tid = SERVER,
			  .type = EVENT_WAIT,
			  .wait = { at(10 * MS), .state = WAIT_BLOCKED, .flags = WAIT_IOWAIT } });
	scene_add(scene, 60 * MS,
		  (struct event){ .tid = SERVER,
				  .type = EVENT_WAIT,
				  .wait = { at(50 * MS), .state = WAIT_BLOCKED } });
	hit(scene, 60 * MS, END);
	assert_requests(scene, "r[10,60]");
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_DISK), 40 * MS);
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_UNKNOWN), 10 * MS);
}

static void test_an_event_of_an_unknown_type_ends_no_thread(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server((struct probe_line){ 0 }, false);

	hit(scene, 10 * MS, ROOT);
	scene_add(scene, 20 * MS, (struct event){ .tid = SERVER, .type = UINT8_MAX });
	hit(scene, 30 * MS, END);
	assert_requests(scene, "r[10,30]");
}

static void
test_a_root_with_another_value_inside_a_request_does_not_end_that(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, true);

	scene_thread(scene, SERVER, "server");
	scene_probe(scene, "root+", "r", "to.job");
	scene_probe(scene, "end", "end", "from.job");
	scene_enter(scene, 10 * MS, SERVER, ROOT, 1, 1);
	scene_enter(scene, 20 * MS, SERVER, ROOT, 2, 2);
	scene_exit(scene, 21 * MS, SERVER, ROOT, 2);
	scene_enter(scene, 22 * MS, SERVER, END, 2, 2);
	scene_exit(scene, 50 * MS, SERVER, ROOT, 1);
	scene_enter(scene, 51 * MS, SERVER, END, 1, 1);
	assert_requests(scene, "r[10,51]");
}

static void test_keys_may_be_missed_after_a_jump_that_is_not_followed(void **state G_GNUC_UNUSED)
{
	for (int keyed = 0; keyed <= 1; keyed++) {
		g_autoptr(Scene) scene = server((struct probe_line){ 0 }, keyed);
		uint32_t send = scene_probe(scene, "span", "send", keyed ? "from.job" : "");

		hit(scene, 10 * MS, ROOT);
		hit(scene, 11 * MS, send);
		scene_add(scene, 12 * MS,
			  (struct event){ .tid = SERVER,
					  .type = EVENT_EXIT,
					  .call = { scene_frame(1), send, .exit = EXIT_TAIL } });
		hit(scene, 20 * MS, END);
		assert_requests(scene, keyed ? "r[10,20]?" : "r[10,20]");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_time_in_the_socket_is_told_and_counts_if_the_root_says_so),
		cmocka_unit_test(test_forgotten_history_is_unknown_and_never_cpu),
		cmocka_unit_test(test_a_root_is_not_tied_to_a_read_before_its_thread_slept),
		cmocka_unit_test(test_a_guessed_request_lasts_until_its_last_write),
		cmocka_unit_test(test_after_an_end_only_a_bulk_write_has_a_sequel),
		cmocka_unit_test(test_a_connection_is_multiplexed_if_reads_and_writes_do_not_pair),
		cmocka_unit_test(test_a_request_that_skips_its_end_is_lost_and_spares_the_next),
		cmocka_unit_test(test_a_request_whose_thread_waits_elsewhere_is_stuck),
		cmocka_unit_test(test_a_request_is_stuck_where_others_went_on_in_a_queue),
		cmocka_unit_test(test_an_end_that_comes_after_all_counts),
		cmocka_unit_test(test_a_long_poll_is_counted_apart_and_never_stuck),
		cmocka_unit_test(test_an_io_wait_whose_wake_up_was_missed_is_still_disk),
		cmocka_unit_test(test_an_event_of_an_unknown_type_ends_no_thread),
		cmocka_unit_test(test_a_root_with_another_value_inside_a_request_does_not_end_that),
		cmocka_unit_test(test_keys_may_be_missed_after_a_jump_that_is_not_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

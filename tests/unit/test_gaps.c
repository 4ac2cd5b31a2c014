/* What is said of requests, and found in their place, while probes are out or there are none. */
#include "tests/unit/serving.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

enum {
	SERVER = 101,
	OTHER
};
enum {
	REQUEST,
	STEP
};

static const struct site FOR_WORK = { 202, 0 }, FOR_CLIENTS = { 232, 0 };
static const struct site ASLEEP = { 230, 5 }, ON_A_FUTEX = { 202, 5 };

/* It has served requests at 10, 20 and 30 ms, and idled before each. */
static struct scene *server(struct site idle, bool answers)
{
	struct scene *scene = scene_new(MODE_ROOTS, false);

	scene_thread(scene, SERVER, "server");
	scene_thread(scene, OTHER, "other");
	scene_probe(scene, "root", "r", "");
	scene_probe(scene, "span", "step", "");
	for (int64_t time = 10 * MS; time <= 30 * MS; time += 10 * MS) {
		serving_wait(scene, time - 8 * MS, time, SERVER, idle);
		scene_enter(scene, time, SERVER, REQUEST, 1, 0);
		scene_exit(scene, time + MS, SERVER, REQUEST, 1);
		if (answers)
			serving_write(scene, time + MS, SERVER, 1, 10);
	}
	return scene;
}

#define SERVED "r[10,11] r[20,21] r[30,31]"

static void test_a_root_that_was_open_when_its_probe_went_is_never_stuck(void **state G_GNUC_UNUSED)
{
	const uint32_t probes[] = { REQUEST, ALL_PROBES };

	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
		g_autoptr(Scene) scene = server(FOR_WORK, false);

		scene_enter(scene, 40 * MS, SERVER, REQUEST, 1, 0);
		serving_set_probe(scene, 41 * MS, probes[i], false);
		/* The entry is still probed for a moment, when the exit no longer is. */
		scene_enter(scene, 42 * MS, OTHER, REQUEST, 1, 0);
		serving_set_probe(scene, 60 * MS, probes[i], true);
		serving_hang(scene, 50 * MS, 5000 * MS, SERVER, FOR_WORK);
		assert_stuck(scene, 5500 * MS, 0, 0);
		assert_requests(scene, SERVED);
	}
}

static void
test_a_server_with_no_probes_that_hung_before_the_attach_is_stuck(void **state G_GNUC_UNUSED)
{
	const struct wait_event in_flock = { at(0), .syscall = 73, .state = WAIT_BLOCKED,
					     .flags = WAIT_START_UNSEEN, .lock = LOCK_FILE };
	g_autoptr(Scene) scene = scene_new(MODE_SOCKETS, false);

	scene_thread(scene, SERVER, "server");
	scene_thread(scene, OTHER, "other");
	scene_add(scene, 1500 * MS,
		  (struct event){ .tid = SERVER, .type = EVENT_OPEN_WAIT, .wait = in_flock });
	serving_hang(scene, 0, 1500 * MS, OTHER, FOR_CLIENTS);
	assert_stuck(scene, 2000 * MS, 1, 0);
}

static void test_a_request_that_began_in_a_pause_takes_no_later_end(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, true);
	uint32_t submit = scene_probe(scene, "root+", "submit", "to.job");
	uint32_t done = scene_probe(scene, "end", "done", "from.job");

	scene_thread(scene, SERVER, "server");
	serving_set_probe(scene, 10 * MS, ALL_PROBES, false);
	scene_enter(scene, 11 * MS, SERVER, submit, 1, 7);
	scene_exit(scene, 11 * MS + 1, SERVER, submit, 1);
	serving_set_probe(scene, 110 * MS, ALL_PROBES, true);
	scene_enter(scene, 111 * MS, SERVER, done, 1, 7);
	scene_exit(scene, 111 * MS + 1, SERVER, done, 1);
	assert_requests(scene, "");
}

static void test_a_request_whose_end_or_key_was_out_takes_no_later_end(void **state G_GNUC_UNUSED)
{
	for (uint32_t missing = 1; missing <= 2; missing++) {
		g_autoptr(Scene) scene = scene_new(MODE_ROOTS, true);
		uint32_t submit = scene_probe(scene, "root+", "submit", "to.job");
		uint32_t forward = scene_probe(scene, "mark", "forward", "from.job");
		uint32_t done = scene_probe(scene, "end", "done", "from.job");

		scene_thread(scene, SERVER, "server");
		for (int job = 1; job <= 2; job++) {
			scene_enter(scene, job * 10 * MS, SERVER, submit, 1, job);
			scene_exit(scene, job * 10 * MS + 1, SERVER, submit, 1);
			if (job == 1)
				serving_set_probe(scene, 15 * MS, missing, false);
		}
		assert_stuck(scene, 3000 * MS, 0, 0);
		serving_set_probe(scene, 3000 * MS, missing, true);
		scene_enter(scene, 3010 * MS, SERVER, done, 1, 1);
		scene_enter(scene, 3010 * MS, SERVER, done, 1, 2);
		scene_enter(scene, 3020 * MS, SERVER, submit, 1, 1);
		scene_exit(scene, 3021 * MS, SERVER, submit, 1);
		scene_enter(scene, 3022 * MS, SERVER, forward, 1, 1);
		scene_enter(scene, 3023 * MS, SERVER, done, 1, 1);
		assert_requests(scene, "submit[3020,3023]");
	}
}

static void
test_requests_are_incomplete_until_a_span_is_back_under_any_id(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server(FOR_WORK, false);
	uint32_t reborn = scene_probe(scene, "span", "step", "");

	scene_enter(scene, 40 * MS, SERVER, REQUEST, 1, 0);
	scene_enter(scene, 41 * MS, SERVER, STEP, 2, 0);
	serving_set_probe(scene, 42 * MS, STEP, false);
	scene_exit(scene, 45 * MS, SERVER, REQUEST, 1);
	for (int64_t time = 50 * MS; time <= 60 * MS; time += 10 * MS) {
		scene_enter(scene, time, SERVER, REQUEST, 1, 0);
		scene_exit(scene, time + MS, SERVER, REQUEST, 1);
		serving_set_probe(scene, time + 5 * MS, reborn, true);
	}
	assert_requests(scene, SERVED " r[40,45]? r[50,51]? r[60,61]");
}

static void test_a_wait_in_work_is_a_stall_and_an_idle_one_is_not(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server(FOR_WORK, false);

	serving_set_probe(scene, 35 * MS, ALL_PROBES, false);
	serving_wait(scene, 32 * MS, 900 * MS, SERVER, FOR_WORK);
	serving_wait(scene, 901 * MS, 1090 * MS, SERVER, ASLEEP);
	serving_wait(scene, 1100 * MS, 1400 * MS, SERVER, ASLEEP);
	/* The decoy serves no requests. */
	serving_wait(scene, 1100 * MS, 1500 * MS, OTHER, ASLEEP);
	/* Across the gap's end. */
	serving_set_probe(scene, 1600 * MS, ALL_PROBES, true);
	serving_wait(scene, 1550 * MS, 1900 * MS, SERVER, ASLEEP);
	serving_wait(scene, 1901 * MS, 2500 * MS, SERVER, FOR_WORK);
	/* With the probes in, we know that this is no request's. */
	serving_wait(scene, 2501 * MS, 2900 * MS, SERVER, ASLEEP);
	assert_requests(scene, SERVED " stall[1100,1400]? stall[1550,1900]?");
	assert_int_equal(total_of(scene_trace(scene, 3), ACTIVITY_SLEEP), 300 * MS);
}

static void test_a_request_that_is_cut_off_and_then_hangs_is_stuck_once(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server(FOR_WORK, false);

	scene_enter(scene, 40 * MS, SERVER, REQUEST, 1, 0);
	serving_set_probe(scene, 400 * MS, ALL_PROBES, false);
	serving_hang(scene, 41 * MS, 1000 * MS, SERVER, ASLEEP);
	serving_set_probe(scene, 1200 * MS, ALL_PROBES, true);
	serving_set_probe(scene, 1300 * MS, ALL_PROBES, false);
	serving_hang(scene, 41 * MS, 2000 * MS, SERVER, ASLEEP);
	assert_stuck(scene, 2200 * MS, 1, 0);
	serving_wait(scene, 41 * MS, 2500 * MS, SERVER, ASLEEP);
	assert_requests(scene, SERVED " stall[41,2500]?");
	assert_int_equal(scene_trace(scene, 3)->cause.behind_requests, 0);
}

static void
test_only_its_stack_makes_a_stall_of_a_wait_like_the_idle_one(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server(FOR_WORK, false);

	serving_set_probe(scene, 35 * MS, ALL_PROBES, false);
	serving_wait(scene, 40 * MS, 440 * MS, SERVER, ON_A_FUTEX);
	serving_stack(scene, 40 * MS, 440 * MS, SERVER, "await_more_work");
	serving_wait(scene, 450 * MS, 850 * MS, SERVER, ON_A_FUTEX);
	serving_stack(scene, 450 * MS, 850 * MS, SERVER, "r");
	assert_requests(scene, SERVED " stall[450,850]?");
}

static void test_the_time_between_two_answers_is_one_stall(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server(FOR_CLIENTS, true);

	serving_set_probe(scene, 35 * MS, ALL_PROBES, false);
	/* Saturated, it never blocks, but it answers. */
	for (int64_t time = 40 * MS; time <= 1000 * MS; time += 10 * MS)
		serving_write(scene, time, SERVER, 1, 10);
	serving_write(scene, 1700 * MS, SERVER, 1, 10);
	for (int64_t time = 1700 * MS; time < 2000 * MS; time += 50 * MS)
		serving_wait(scene, time + MS, time + 50 * MS, SERVER, ASLEEP);
	serving_write(scene, 2000 * MS, SERVER, 1, 10);
	assert_requests(scene, SERVED " stall[1000,1700]? stall[1700,2000]?");
	assert_int_equal(total_of(scene_trace(scene, 3), ACTIVITY_CPU), 700 * MS);
}

static void
test_a_long_run_is_no_stall_of_a_worker_that_serves_without_a_break(void **state G_GNUC_UNUSED)
{
	for (int saturated = 0; saturated <= 1; saturated++) {
		g_autoptr(Scene) scene = server(FOR_WORK, false);

		serving_wait(scene, 32 * MS, 40 * MS, SERVER, FOR_WORK);
		for (int64_t time = 40 * MS; saturated && time < 90 * MS; time += MS) {
			scene_enter(scene, time, SERVER, REQUEST, 1, 0);
			scene_exit(scene, time + 900, SERVER, REQUEST, 1);
		}
		serving_set_probe(scene, 100 * MS, ALL_PROBES, false);
		serving_wait(scene, 900 * MS, 950 * MS, SERVER, FOR_WORK);

		g_autofree char *listed = serving_finish(scene);

		assert_int_equal(strstr(listed, "stall") != NULL, !saturated);
	}
}

static void test_a_thread_that_spins_for_clients_has_no_stall(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);

	scene_thread(scene, SERVER, "spinner");
	scene_enter(scene, 10 * MS, SERVER, scene_probe(scene, "root", "r", ""), 1, 0);
	scene_exit(scene, 11 * MS, SERVER, REQUEST, 1);
	serving_write(scene, 11 * MS, SERVER, 1, 10);
	serving_set_probe(scene, 20 * MS, ALL_PROBES, false);
	serving_read(scene, 900 * MS, SERVER, 1, 0);
	assert_requests(scene, "r[10,11]");
}

static void
test_with_no_probes_a_deadlock_is_stuck_and_an_idle_worker_is_not(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_STALLS, false);

	scene_thread(scene, SERVER, "server");
	scene_thread(scene, OTHER, "other");
	serving_hang(scene, 10 * MS, 1000 * MS, SERVER, ON_A_FUTEX);
	serving_stack(scene, 10 * MS, 1000 * MS, SERVER, "pthread_mutex_lock");
	serving_hang(scene, 10 * MS, 1000 * MS, OTHER, FOR_WORK);
	serving_stack(scene, 10 * MS, 1000 * MS, OTHER, "pthread_cond_wait");
	assert_stuck(scene, 1500 * MS, 1, 0);
	serving_wait(scene, 10 * MS, 1800 * MS, SERVER, ON_A_FUTEX);
	assert_stuck(scene, 2000 * MS, 0, 0);
	assert_requests(scene, "stall[10,1800]");
}

static void test_merged_recordings_keep_their_own_pauses_and_losses(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = server(FOR_WORK, false);

	serving_set_probe(scene, 100 * MS, ALL_PROBES, false);
	scene_add(scene, 150 * MS,
		  (struct event){ .type = EVENT_PROBE_STATE,
				  .source = 1,
				  .probe_state = { ALL_PROBES, true } });
	serving_set_probe(scene, 200 * MS, ALL_PROBES, true);
	serving_wait(scene, 32 * MS, 210 * MS, SERVER, FOR_WORK);
	scene_enter(scene, 210 * MS, SERVER, REQUEST, 1, 0);
	scene_add(scene, 220 * MS,
		  (struct event){ .type = EVENT_TICK, .source = 1, .tick.events_lost = 9 });
	scene_exit(scene, 250 * MS, SERVER, REQUEST, 1);
	assert_requests(scene, SERVED " r[210,250]");
	assert_float_equal(model_coverage(scene->model), 1 - 100.0 / 250 / 2, 1e-6);
}

static void test_a_thread_that_is_inside_a_root_at_the_attach_is_stuck(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);

	scene_thread(scene, SERVER, "server");
	scene_thread(scene, OTHER, "other");
	scene_probe(scene, "root", "r", "");
	for (int64_t now = 1; now < 2000 * MS; now += 1000 * MS) {
		serving_hang(scene, 0, now, SERVER, ON_A_FUTEX);
		serving_stack(scene, 0, now, SERVER, "r");
		serving_hang(scene, 0, now, OTHER, FOR_WORK);
		serving_stack(scene, 0, now, OTHER, "await_work");
	}
	assert_stuck(scene, 1500 * MS, 1, 0);
	serving_wait(scene, 0, 1800 * MS, SERVER, ON_A_FUTEX);
	scene_exit(scene, 1800 * MS, SERVER, REQUEST, 1);
	serving_wait(scene, 0, 1800 * MS, OTHER, FOR_WORK);
	scene_enter(scene, 2500 * MS, OTHER, REQUEST, 1, 0);
	scene_exit(scene, 2501 * MS, OTHER, REQUEST, 1);
	assert_requests(scene, "stall[0,1800]? r[2500,2501]");
}

static void add_any_event(struct scene *scene, GRand *random, int64_t *time)
{
	const struct site sites[] = { FOR_WORK, FOR_CLIENTS, ASLEEP, ON_A_FUTEX };
	struct site site = sites[g_rand_int(random) % G_N_ELEMENTS(sites)];
	uint32_t tid = SERVER + g_rand_int(random) % 2,
		 probe = g_rand_int(random) % scene->n_probes;
	int small = 1 + g_rand_int(random) % 2, kind = g_rand_int(random) % 32;
	int64_t before = *time, now = *time += g_rand_int(random) % 16 ? MS : 400 * MS;

	if (kind < 10)
		scene_enter(scene, now, tid, probe, small, 1 + g_rand_int(random) % 2);
	else if (kind < 15)
		scene_exit(scene, now, tid, probe, small);
	else if (kind < 19)
		serving_wait(scene, before, now, tid, site);
	else if (kind < 22)
		serving_read(scene, now, tid, small, before / small);
	else if (kind < 25)
		serving_write(scene, now, tid, small, probe % 2 ? 10 : 1 << 20);
	else if (kind < 26)
		serving_hang(scene, before, now, tid, site);
	else if (kind < 27)
		serving_stack(scene, before, now, tid, small == 1 ? "r" : "pthread_mutex_lock");
	else if (kind < 30)
		serving_set_probe(scene, now, small == 1 ? ALL_PROBES : probe, kind != 27);
	else if (kind < 31)
		overview_free(serving_status(scene, now));
	else
		scene_add(scene, now,
			  (struct event){ .tid = tid,
					  .type = probe ? EVENT_LOSS : EVENT_THREAD_EXIT });
}

/* scene_finish() checks that every path adds up, and model_free() that nothing is left open. */
static void test_events_in_any_order_leave_the_model_whole(void **state G_GNUC_UNUSED)
{
	uint32_t delivered = 0;

	for (uint32_t seed = 0; seed < 800; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		bool keyed = seed & 4;
		g_autoptr(Scene) scene = scene_new(seed % 4, keyed);
		int64_t time = 0;

		scene_thread(scene, SERVER, "server");
		scene_thread(scene, OTHER, "other");
		scene_probe(scene, seed & 8 ? "root+" : "root", "r", keyed ? "to.job" : "");
		scene_probe(scene, "span", "step", keyed ? "from.job" : "");
		serving_point(scene, "command",
			      (struct probe_line){ ROLE_ROOT, true, .since_arrival = true,
						   .until_written = true },
			      keyed ? FIELD_TO : FIELD_ATTR);
		serving_point(scene, "end", (struct probe_line){ .role = ROLE_END },
			      keyed ? FIELD_FROM : FIELD_ATTR);
		serving_point(scene, "poll",
			      (struct probe_line){ ROLE_END, .kind = REQUEST_LONG_POLL },
			      FIELD_ATTR);
		for (int i = 0; i < 150; i++)
			add_any_event(scene, random, &time);
		delivered += scene_finish(scene);
		assert_int_equal(scene->model->open_requests, 0);
	}
	assert_true(delivered > 1000);
}

static void test_time_at_a_lock_does_not_make_a_worker_busy(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_STALLS, false);

	scene_thread(scene, SERVER, "server");
	serving_stack(scene, 10 * MS, 10 * MS, SERVER, "pthread_mutex_lock");
	scene_block(scene, 10 * MS, 310 * MS, SERVER, OTHER);
	scene_block(scene, 311 * MS, 411 * MS, SERVER, OTHER);
	assert_requests(scene, "stall[10,310]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_root_that_was_open_when_its_probe_went_is_never_stuck),
		cmocka_unit_test(test_a_server_with_no_probes_that_hung_before_the_attach_is_stuck),
		cmocka_unit_test(test_a_request_that_began_in_a_pause_takes_no_later_end),
		cmocka_unit_test(test_a_request_whose_end_or_key_was_out_takes_no_later_end),
		cmocka_unit_test(test_requests_are_incomplete_until_a_span_is_back_under_any_id),
		cmocka_unit_test(test_a_wait_in_work_is_a_stall_and_an_idle_one_is_not),
		cmocka_unit_test(test_a_request_that_is_cut_off_and_then_hangs_is_stuck_once),
		cmocka_unit_test(test_only_its_stack_makes_a_stall_of_a_wait_like_the_idle_one),
		cmocka_unit_test(test_the_time_between_two_answers_is_one_stall),
		cmocka_unit_test(
			test_a_long_run_is_no_stall_of_a_worker_that_serves_without_a_break),
		cmocka_unit_test(test_a_thread_that_spins_for_clients_has_no_stall),
		cmocka_unit_test(test_with_no_probes_a_deadlock_is_stuck_and_an_idle_worker_is_not),
		cmocka_unit_test(test_merged_recordings_keep_their_own_pauses_and_losses),
		cmocka_unit_test(test_a_thread_that_is_inside_a_root_at_the_attach_is_stuck),
		cmocka_unit_test(test_events_in_any_order_leave_the_model_whole),
		cmocka_unit_test(test_time_at_a_lock_does_not_make_a_worker_busy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

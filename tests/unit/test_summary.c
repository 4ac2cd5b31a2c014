/* Percentiles, causes for typical against slowest requests, and which traces are kept. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#include "pipeline/keeper.h"
#include "summary/histogram.h"
#include "summary/summary.h"

static void test_percentiles_are_within_one_percent(void **state G_GNUC_UNUSED)
{
	for (nanos_t unit = 1; unit < 10 * SECOND; unit *= 7) {
		g_autofree struct histogram *histogram = g_new0(struct histogram, 1);

		for (int i = 1; i <= 1000; i++)
			histogram_add(histogram, i * unit);
		assert_in_range(histogram_quantile(histogram, 0.5), 495 * unit, 505 * unit);
		assert_in_range(histogram_quantile(histogram, 0.99), 980 * unit, 1000 * unit);
		assert_int_equal(histogram_quantile(histogram, 1), 1000 * unit);
	}
}

static void check_slowest_and_typical(int slow_of_50)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);
	g_autoptr(Overview) overview = overview_new();
	struct summary *summary = summary_new();
	uint32_t request = scene_probe(scene, "root", "request", "");

	scene_thread(scene, 101, "main");
	for (int64_t i = 0, time = 100; i < 500; i++, time += 2000) {
		scene_enter(scene, time, 101, request, 1, 0);
		if (i % 50 < slow_of_50)
			scene_block(scene, time + 100, time + 1000, 101, 0);
		scene_exit(scene, time + (i % 50 < slow_of_50 ? 1000 : 100), 101, request, 1);
	}
	for (uint32_t i = 0, count = scene_finish(scene); i < count; i++)
		summary_add_trace(summary, scene_trace(scene, i));
	summary_report(summary, overview);
	summary_free(summary);

	const struct place_share *causes = (struct place_share *)overview->causes->data;

	assert_int_equal(overview->counters.requests, 500);
	assert_int_equal(causes[0].activity, ACTIVITY_SLEEP);
	assert_string_equal(causes[0].place, "main in request");
	assert_float_equal(causes[0].slowest, 0.9, 1e-6);
	assert_float_equal(causes[0].typical, 0, 1e-6);
	assert_float_equal(causes[1].typical, 1, 1e-6);
}

static void test_a_minoritys_cause_tops_the_slowest_and_not_the_typical(void **state G_GNUC_UNUSED)
{
	check_slowest_and_typical(1);
	check_slowest_and_typical(20);
}

static void sample_cpu(struct scene *scene, int64_t time, uint32_t tid)
{
	scene_add(scene, time,
		  (struct event){ .tid = tid,
				  .type = EVENT_SAMPLE,
				  .sample = { at(time), 1, SAMPLE_CPU } });
}

/* An event loop, which reads a batch of commands and then writes their replies. */
static void test_sketches_of_a_queue_add_up_to_its_paths(void **state G_GNUC_UNUSED)
{
	static const struct frame frame = { "rehash", "server", 0 };
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, true);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint32_t command = scene_probe(scene, "root+", "command", "to.reply");
	uint32_t reply = scene_probe(scene, "end", "reply", "from.reply");
	uint32_t inner = scene_probe(scene, "span", "inner", "");
	uint32_t n_requests = 0;

	scene_thread(scene, 101, "main");
	scene_add(scene, 0, (struct event){ .type = EVENT_STACK, .stack = { 1, 1, &frame } });
	for (int64_t time = 100; time < 500000;) {
		int batch = g_rand_int_range(random, 1, 40);

		for (int i = 0; i < batch; i++, n_requests++) {
			scene_enter(scene, time += g_rand_int_range(random, 0, 9), 101, command, 1,
				    i);
			if (!g_rand_int_range(random, 0, 20))
				sample_cpu(scene, time += 3, 101);
			scene_enter(scene, time += g_rand_int_range(random, 0, 3), 101, inner, 2,
				    0);
			if (!g_rand_int_range(random, 0, 30)) {
				scene_block(scene, time + 1, time + 500, 101, 0);
				time += 500;
			}
			scene_exit(scene, time += g_rand_int_range(random, 0, 90), 101, inner, 2);
			scene_exit(scene, time += 1, 101, command, 1);
		}
		for (int i = 0; i < batch; i++)
			scene_enter(scene, time += 5, 101, reply, 1, i);
	}
	assert_int_equal(scene_finish(scene), n_requests);
	assert_true(scene->n_runs > n_requests / 2);
}

/* The decoy has the longest single wait, and a hundredth of the time. */
static void test_a_row_names_the_object_that_had_most_of_its_time(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);
	g_autoptr(Overview) overview = overview_new();
	uint32_t request = scene_probe(scene, "root", "request", "");

	scene_thread(scene, 101, "main");
	scene_add(scene, 0,
		  (struct event){ .type = EVENT_OBJECT, .object = { 1, OBJECT_FILE, "/wal" } });
	scene_add(scene, 0,
		  (struct event){ .type = EVENT_OBJECT, .object = { 2, OBJECT_FILE, "/decoy" } });
	for (int64_t i = 0, time = 100; i < 100; i++, time += 20000) {
		int64_t end = time + (i == 99 ? 11000 : 10000);

		scene_enter(scene, time, 101, request, 1, 0);
		scene_add(scene, end,
			  (struct event){ .tid = 101,
					  .type = EVENT_WAIT,
					  .wait = { at(time), at(end), .object = 1 + (i == 99),
						    .syscall = NO_SYSCALL, .state = WAIT_BLOCKED,
						    .wake = WAKE_BLOCK } });
		scene_exit(scene, end, 101, request, 1);
	}
	scene_finish(scene);
	summary_report(scene->summary, overview);
	assert_string_equal(g_array_index(overview->causes, struct place_share, 0).object, "/wal");
}

static void test_another_sources_pause_cuts_no_request_off(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);
	uint32_t request = scene_probe(scene, "root", "request", "");

	scene_thread(scene, 101, "main");
	scene_enter(scene, 100, 101, request, 1, 0);
	scene_add(scene, 200,
		  (struct event){ .type = EVENT_PROBE_STATE,
				  .source = 1,
				  .probe_state = { ALL_PROBES, false } });
	scene_exit(scene, 300, 101, request, 1);
	assert_int_equal(scene_finish(scene), 1);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "request[100,300]");
}

static void test_a_name_that_is_not_sent_again_is_forgotten(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);

	for (uint32_t second = 0; second < 200; second++)
		scene_add(scene, second * 1000000L,
			  (struct event){ .tid = 1000 + second,
					  .type = EVENT_THREAD,
					  .thread = { 1000 + second, 0, THREAD_NAMED, "cron" } });
	assert_in_range(scene->model->timelines->len, 60, 62);
}

static void note(void *candidate, bool kept, void *text)
{
	if (kept)
		g_string_append_printf(text, "%d ", GPOINTER_TO_INT(candidate));
}

static void test_each_second_keeps_its_slowest_in_order(void **state G_GNUC_UNUSED)
{
	static const int durations[] = { 5, 90, 20, 70, 30, 40, 50, 80, 60, 11, 12, 13 };
	g_autoptr(GString) kept = g_string_new(NULL);
	struct keeper *keeper = keeper_new(&(struct keep_options){ 10, 3, 0 }, note, kept);

	for (size_t i = 0; i < G_N_ELEMENTS(durations); i++)
		keeper_offer(keeper, GINT_TO_POINTER(durations[i]), durations[i], 0);
	keeper_advance(keeper, SECOND / 2);
	assert_string_equal(kept->str, "");
	keeper_advance(keeper, SECOND);
	keeper_offer(keeper, GINT_TO_POINTER(9), 9, 0);
	keeper_offer(keeper, GINT_TO_POINTER(10), 10, 0);
	keeper_advance(keeper, NEVER);
	keeper_free(keeper);
	assert_string_equal(kept->str, "90 70 80 10 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_percentiles_are_within_one_percent),
		cmocka_unit_test(test_a_minoritys_cause_tops_the_slowest_and_not_the_typical),
		cmocka_unit_test(test_sketches_of_a_queue_add_up_to_its_paths),
		cmocka_unit_test(test_a_row_names_the_object_that_had_most_of_its_time),
		cmocka_unit_test(test_another_sources_pause_cuts_no_request_off),
		cmocka_unit_test(test_a_name_that_is_not_sent_again_is_forgotten),
		cmocka_unit_test(test_each_second_keeps_its_slowest_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Percentiles, causes for typical against slowest requests, and which traces are kept. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#include "analysis/histogram.h"
#include "analysis/keeper.h"
#include "analysis/summary.h"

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

static void test_a_rare_cause_tops_the_slowest_and_not_the_typical(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);
	g_autoptr(Overview) overview = overview_new();
	struct summary *summary = summary_new();
	uint32_t request = scene_probe(scene, "root", "request", "");

	scene_thread(scene, 101, "main");
	for (int64_t i = 0, time = 100; i < 500; i++, time += 2000) {
		scene_enter(scene, time, 101, request, 1, 0);
		if (i % 50 == 7)
			scene_block(scene, time + 100, time + 1000, 101, 0);
		scene_exit(scene, time + (i % 50 == 7 ? 1000 : 100), 101, request, 1);
	}
	for (uint32_t i = 0, count = scene_finish(scene); i < count; i++)
		summary_add_trace(summary, scene_trace(scene, i));
	summary_report(summary, overview);
	summary_free(summary);

	const struct cause *causes = (struct cause *)overview->causes->data;

	assert_int_equal(overview->counters.requests, 500);
	assert_int_equal(causes[0].activity, ACTIVITY_SLEEP);
	assert_string_equal(causes[0].place, "main in request");
	assert_float_equal(causes[0].slowest, 0.9, 1e-6);
	assert_float_equal(causes[0].typical, 0, 1e-6);
	assert_float_equal(causes[1].typical, 1, 1e-6);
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
		cmocka_unit_test(test_a_rare_cause_tops_the_slowest_and_not_the_typical),
		cmocka_unit_test(test_each_second_keeps_its_slowest_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

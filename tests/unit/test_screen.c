#include <jansson.h>

#include "exporter/views/lines.h"
#include "exporter/views/screen.h"
#include "view_samples.h"

#define LINK "http://localhost:16686/trace/"

static void add_troubles(struct overview *overview, const char *name)
{
	struct open_request request = { name, 3 * SECOND, name };
	struct incident hang = { .end = 3 * SECOND,
				 .lasts = true,
				 .requests = 1,
				 .stuck = 1,
				 .activity = ACTIVITY_UNKNOWN,
				 .headline = name,
				 .worst = sample_stall(name),
				 .worst_time = 3 * SECOND,
				 .is_kept = true,
				 .count = 2 };
	struct value_row row = { .value = name, .requests = 1 };
	struct blocked_thread idle = { 1, 2, "idle", "epoll_wait", NULL, NULL, 9 * SECOND, true };
	struct blocked_thread held = { 1,     3,          name, "futex 0x40", "lock_table",
				       "put", 3 * SECOND, false };
	struct participation windows[] = {
		{ 0, BY_WORKER, "decoy", 0.1, 1.6 },
		{ 0, BY_WORKER, name, 0.9, 0.4 },
		{ SECOND, BY_WORKER, "decoy", 0.5, 1.6 },
		{ SECOND, BY_WORKER, name, 0.5, 0.4 },
	};

	g_array_append_val(overview->stuck, request);
	g_array_append_val(overview->incidents, hang);
	overview->by = name;
	g_array_append_val(overview->values, row);
	for (int i = 0; i < 20; i++)
		g_array_append_val(overview->blocked, idle);
	g_array_append_val(overview->blocked, held);
	overview->window = SECOND;
	g_array_append_vals(overview->participation, windows, G_N_ELEMENTS(windows));
	overview->counters.events_lost = 1234;
	overview->coverage = 0.25;
}

static void test_a_stall_is_explained_down_to_the_thread_that_slept(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview("rocksdb:high");
	g_autofree char *text = screen_render(overview, &(struct screen_options){ 0 });

	assert_string_equal(
		text, "1,000 requests   200/s   p50 60.0 us   p99 97.0 ms   max 98.0 ms\n\n"
		      "no incidents: nothing was stuck, and no slowdown was large or lasting\n\n"
		      "critical path                              typical  slowest 1%\n"
		      "  sleep     rocksdb:high in FlushJob::Run       0%         85%\n"
		      "  disk      fdatasync /db/000042.sst            0%          8%\n"
		      "  runqueue  writer                              0%          4%\n"
		      "  cpu       DBImpl::WriteImpl                  97%          3%\n\n"
		      "slowest: DBImpl::WriteImpl 98.0 ms\n"
		      "└ DelayWrite 96.0 ms, waiting for rocksdb:high\n"
		      "  └ FlushJob::Run 96.0 ms   84.0 sleep | 8.0 disk | 4.0 cpu\n\n"
		      "0 events lost, 0 spans dropped, kept 100 of 1,000 traces, probes cost "
		      "about 0.4% of one CPU\n");
}

static void test_a_short_screen_keeps_both_causes_and_the_losses(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview("rocksdb:high");
	g_autofree char *text = screen_render(overview, &(struct screen_options){ .height = 9 });

	assert_has(text, "85%");
	assert_has(text, "97%");
	assert_has(text, "84.0 sleep");
	assert_has(text, "0 events lost");
}

static void test_time_spread_over_many_places_is_still_shown(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview("rocksdb:high");
	struct place_share thin = { ACTIVITY_NETWORK, .place = "peer", .typical = 0.004,
				    .slowest = 0.002 };

	for (int i = 0; i < 100; i++)
		g_array_append_val(overview->causes, thin);
	g_autofree char *text = screen_render(overview, &(struct screen_options){ 0 });

	assert_has(text, "  network   (all other places)                 40%         20%\n");
}

static void test_a_final_screen_never_cuts_a_link(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview("rocksdb:high");

	for (unsigned width = 20; width < 140; width++) {
		g_autofree char *text = screen_render(
			overview, &(struct screen_options){ .width = width, .link_base = LINK });

		assert_has(text, LINK "4b000000000000000000000000000000\n");
	}
}

static void test_trouble_is_shown_with_the_threads_that_hold_requests(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview("rocksdb:high");

	add_troubles(overview, "narrow");
	g_autofree char *text = screen_render(overview, &(struct screen_options){ 0 });

	assert_has(text, "now       1 request stuck, for 3.00 s");
	assert_has(text, "threads\n  narrow (3) 3.00 s on futex 0x40 in lock_table, for put\n\n");
	assert_true(
		g_regex_match_simple("worker +narrow +70% +20%\n +decoy +30% +80%", text, 0, 0));
	assert_has(text, "1,234 events lost, 0 spans dropped, kept 100 of 1,000 traces");
	assert_has(text, "calls probed 25% of the time");
}

static void test_no_size_is_passed_and_no_escape_gets_through(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview(AWKWARD_NAME);

	add_troubles(overview, AWKWARD_NAME);
	for (unsigned width = 1; width < 130; width += 3) {
		struct screen_options options = { width, 1 + width % 37, false, true, LINK, false };
		g_autofree char *text = screen_render(overview, &options);
		g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

		assert_in_range(g_strv_length(lines) - 1, 1, options.height);
		assert_null(strchr(text, '\033'));
		assert_null(strstr(text, "\xe2\x80\xae"));
		for (char **line = lines; *line; line++)
			assert_in_range(text_columns(*line), 0, width);
	}
}

static void test_json_holds_the_same_summary_in_ascii(void **state G_GNUC_UNUSED)
{
	g_autoptr(Overview) overview = sample_overview("rocksdb:high");

	add_troubles(overview, AWKWARD_NAME);
	g_autofree char *text = summary_json(overview);
	json_auto_t *summary = json_loads(text, 0, NULL);
	const char *activity, *stuck;
	int requests, slept;

	assert_true(g_str_is_ascii(text));
	assert_false(json_unpack(summary, "{si s[{ss}] s[{s{si}}] s[{ss}]}", "requests", &requests,
				 "causes", "activity", &activity, "worst", "critical_ns", "sleep",
				 &slept, "stuck", "name", &stuck));
	assert_int_equal(requests, 1000);
	assert_string_equal(activity, "sleep");
	assert_int_equal(slept, 84 * MILLISECOND);
	assert_string_equal(stuck, AWKWARD_NAME);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_stall_is_explained_down_to_the_thread_that_slept),
		cmocka_unit_test(test_a_short_screen_keeps_both_causes_and_the_losses),
		cmocka_unit_test(test_time_spread_over_many_places_is_still_shown),
		cmocka_unit_test(test_a_final_screen_never_cuts_a_link),
		cmocka_unit_test(test_trouble_is_shown_with_the_threads_that_hold_requests),
		cmocka_unit_test(test_no_size_is_passed_and_no_escape_gets_through),
		cmocka_unit_test(test_json_holds_the_same_summary_in_ascii),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

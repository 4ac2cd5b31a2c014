/* Which slow requests make an incident, and how incidents are told as they come and go. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail
#include "exporter/incident_feed.h"
#include "pipeline/scope.h"
#include "summary/incidents.h"
#include "summary/series.h"
#include "trace/annotate.h"

#define START (1800000000 * SECOND)
#define MS(count) ((nanos_t)(count) * MILLISECOND)

static struct incidents *found;

static int begin(void **state G_GNUC_UNUSED)
{
	found = incidents_new(0);
	return 0;
}

static int finish(void **state G_GNUC_UNUSED)
{
	incidents_free(found);
	return 0;
}

static struct cause cause_of(nanos_t duration, enum activity activity, const char *process)
{
	struct cause cause = { duration, .activity = activity, .culprit_time = duration,
			       .culprit = { { process, "worker", .activity = activity }, 7, 8 } };

	cause.totals[activity] = duration;
	return cause;
}

static void add_cause(nanos_t start, struct cause cause, uint64_t statement)
{
	struct likeness kind = { 7, statement };
	struct incident *incident = incidents_judge(found, kind, &cause)
					    ? incidents_add(found, kind, START + start, &cause)
					    : NULL;

	if (!incident)
		return;

	g_autoptr(Trace) head = trace_new();

	trace_add_span(head, NO_INDEX, trace_add_resource(head, cause.culprit.place.process), 1,
		       "get");
	trace_set_cause(head, &cause);
	incidents_set_worst(found, incident, head, cause.duration - MS(1), false);
}

static void add(nanos_t start, nanos_t duration, enum activity activity, const char *process)
{
	add_cause(start, cause_of(duration, activity, process), 0);
}

static void add_healthy(nanos_t duration)
{
	for (int i = 0; i < 1000; i++)
		add(MS(i), duration, ACTIVITY_CPU, "server");
}

static struct overview *report(nanos_t now)
{
	struct overview *overview = overview_new();

	overview->now = START + now;
	incidents_report(found, NULL, overview);
	return overview;
}

#define listed(overview, i) (&g_array_index((overview)->incidents, struct incident, i))

static void test_what_is_usual_is_no_incident_even_at_the_start(void **state G_GNUC_UNUSED)
{
	add_healthy(MS(300));

	g_autoptr(Overview) overview = report(MS(5000));

	assert_int_equal(overview->incidents->len, 0);
}

static void
test_a_heavy_statement_is_no_incident_but_one_that_turns_heavy_is(void **state G_GNUC_UNUSED)
{
	enum {
		LIGHT = 1,
		HEAVY
	};

	for (int i = 0; i < 1000; i++)
		add_cause(MS(10 * i), cause_of(MS(i % 50 == 49 ? 150 : 1), ACTIVITY_CPU, "server"),
			  i % 50 == 49 ? HEAVY : LIGHT);

	g_autoptr(Overview) before = report(MS(15000));

	for (int i = 0; i < 100; i++)
		add_cause(MS(20000 + 200 * i), cause_of(MS(150), ACTIVITY_CPU, "server"), LIGHT);

	g_autoptr(Overview) after = report(MS(50000));

	assert_int_equal(before->incidents->len, 0);
	assert_int_equal(after->incidents->len, 1);
	assert_int_equal(listed(after, 0)->requests, 100);
}

static void test_a_hard_disk_is_no_incident_but_a_failing_one_is(void **state G_GNUC_UNUSED)
{
	for (int service = 12; service <= 60; service += 48) {
		struct cause cause = cause_of(MS(2 * service), ACTIVITY_DISK, "server");

		cause.beneath = (struct underlying){ REASON_DEVICE, .service_time = MS(service) };
		for (int i = 0; i < 100; i++)
			add_cause(MS(1000 * service + 100 * i), cause, 0);

		g_autoptr(Overview) overview = report(MS(99000));

		assert_int_equal(overview->incidents->len, service == 60);
	}
}

static void test_two_causes_at_once_are_two_incidents_and_a_blip_is_none(void **state G_GNUC_UNUSED)
{
	add_healthy(MS(1));
	add(MS(1500), MS(40), ACTIVITY_RUNQUEUE, "server");
	for (int i = 0; i < 100; i++)
		add(MS(3000 + 20 * i), MS(2000 - 20 * i + 30), ACTIVITY_DISK, "osd.1");
	add(MS(4000), MS(150), ACTIVITY_SLEEP, "osd.2");

	g_autoptr(Overview) overview = report(MS(9000));

	assert_int_equal(overview->incidents->len, 2);
	assert_string_equal(listed(overview, 0)->process, "osd.2");
	assert_int_equal(listed(overview, 1)->requests, 100);
	assert_int_equal(listed(overview, 1)->start, START + MS(3000));
	assert_int_equal(listed(overview, 1)->end, START + MS(5030));
	assert_int_equal(listed(overview, 1)->gain, MS(2029));
	assert_false(listed(overview, 1)->lasts);
}

static void test_a_named_peer_is_not_hidden_by_a_longer_unknown(void **state G_GNUC_UNUSED)
{
	struct cause named = cause_of(MS(1500), ACTIVITY_PEER, "proxy");

	named.awaited = "10.0.0.2:6379";
	add_healthy(MS(1));
	add(MS(3000), MS(2000), ACTIVITY_UNKNOWN, "proxy");
	add_cause(MS(3500), named, 0);

	g_autoptr(Overview) overview = report(MS(9000));

	assert_int_equal(listed(overview, 0)->activity, ACTIVITY_PEER);
}

static void test_catching_up_after_a_stop_is_part_of_it(void **state G_GNUC_UNUSED)
{
	add_healthy(MS(1));
	add(MS(3000), MS(2100), ACTIVITY_STOPPED, "server");
	add(MS(5000), MS(300), ACTIVITY_CPU, "server");

	g_autoptr(Overview) overview = report(MS(9000));

	assert_int_equal(overview->incidents->len, 1);
	assert_int_equal(listed(overview, 0)->requests, 2);
}

static void test_a_cause_that_recurs_never_pushes_a_rare_one_out(void **state G_GNUC_UNUSED)
{
	add_healthy(MS(1));
	add(MS(2000), MS(120), ACTIVITY_SLEEP, "server");
	for (int i = 0; i < 5 * MAX_INCIDENTS; i++)
		add(MS(10000 + 5000L * i), MS(500), ACTIVITY_DISK, "server");

	g_autoptr(Overview) overview = report(MS(99000000));

	assert_int_equal(overview->incidents->len, MAX_INCIDENTS);
	assert_int_equal(listed(overview, 0)->count, 5 * MAX_INCIDENTS);
	assert_int_equal(listed(overview, 0)->period, MS(5000));
	assert_int_equal(listed(overview, MAX_INCIDENTS - 1)->activity, ACTIVITY_SLEEP);
}

static void note_news(const struct incident *incident, bool has_ended, void *text)
{
	g_string_append_printf(text, "%s%d ", has_ended ? "end" : "start", (int)incident->requests);
}

static void
test_an_incident_is_told_once_as_it_starts_and_once_as_it_ends(void **state G_GNUC_UNUSED)
{
	g_autoptr(GString) news = g_string_new(NULL);
	struct incident_feed *feed = incident_feed_new(note_news, news);

	add_healthy(MS(1));
	for (int second = 2; second < 12; second++) {
		for (int i = 0; second < 6 && i < 5; i++)
			add(MS(1000 * second + 200 * i), MS(150), ACTIVITY_DISK, "server");

		g_autoptr(Overview) overview = report(MS(1000 * second + 1000));

		assert_int_equal(listed(overview, 0)->lasts, second < 6);
		incident_feed_update(feed, overview, false);
	}
	assert_string_equal(news->str, "start5 end20 ");
	incident_feed_free(feed);
}

static void test_the_series_keeps_every_request_in_any_order(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Overview) overview = overview_new();
	struct cause quick = cause_of(MS(1), ACTIVITY_CPU, "a"),
		     slow = cause_of(MS(900), ACTIVITY_DISK, "a");
	struct series series = { 0 };
	uint64_t count = 0;

	series_add(&series, START, &slow);
	for (int i = 0; i < 10000; i++)
		series_add(&series, START + MS(g_rand_int_range(random, -i - 1, i + 1) * 50),
			   &quick);
	series_report(&series, overview);
	series_clear(&series);
	assert_in_range(overview->slices->len, MAX_SLICES / 2, MAX_SLICES);
	array_each(const struct time_slice, slice, overview->slices)
		count += slice->requests;
	assert_int_equal(count, 10001);
	assert_int_equal(g_array_index(overview->slices, struct time_slice,
				       (START - overview->first_slice) / overview->slice_length)
				 .activity,
			 ACTIVITY_DISK);
}

static nanos_t since(const char *text)
{
	struct scope scope = { 0 };

	if (!moment_parse("--since", text, &scope.since, NULL))
		return NEVER;
	scope_start(&scope, START); /* 2027-01-15 08:00:00 UTC */
	return scope.from - START;
}

static void test_a_time_is_read_as_people_type_it(void **state G_GNUC_UNUSED)
{
	g_setenv("TZ", "<+02>-2", TRUE);
	assert_int_equal(since("90s"), 90 * SECOND);
	assert_int_equal(since("10:02"), 120 * SECOND);
	assert_int_equal(since(" 9:59:58.5 "), -MS(1500));
	assert_int_equal(since("01:00"), 15 * SECOND * 3600);
	assert_int_equal(since("2027-01-15 10:01"), 60 * SECOND);
	assert_int_equal(since("2027-01-15t08:00:01z"), SECOND);
	assert_int_equal(since("25:00"), NEVER);
	assert_int_equal(since("14"), NEVER);
	assert_int_equal(since(":"), NEVER);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_what_is_usual_is_no_incident_even_at_the_start),
		TEST(test_a_heavy_statement_is_no_incident_but_one_that_turns_heavy_is),
		TEST(test_a_hard_disk_is_no_incident_but_a_failing_one_is),
		TEST(test_two_causes_at_once_are_two_incidents_and_a_blip_is_none),
		TEST(test_a_named_peer_is_not_hidden_by_a_longer_unknown),
		TEST(test_catching_up_after_a_stop_is_part_of_it),
		TEST(test_a_cause_that_recurs_never_pushes_a_rare_one_out),
		TEST(test_an_incident_is_told_once_as_it_starts_and_once_as_it_ends),
		TEST(test_the_series_keeps_every_request_in_any_order),
		TEST(test_a_time_is_read_as_people_type_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The stages together: what every request gets, and what only kept ones do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail
#include "pipeline/pipeline.h"
#include "sample_trace.h"
#include "trace/annotate.h"

#define START (1000 * SECOND)
#define THREAD 101
#define FRAME 0x7f0000000000
#define REQUESTS 5000
#define HIT MILLISECOND
#define MISS (20 * MILLISECOND)

struct seen {
	uint64_t events, traces, graphs;
};

static void count_event(const struct event *event G_GNUC_UNUSED, void *seen)
{
	((struct seen *)seen)->events++;
}

static void count_trace(struct trace *trace G_GNUC_UNUSED, void *seen)
{
	((struct seen *)seen)->traces++;
}

static void count_graph(const struct activity_graph *graph G_GNUC_UNUSED, void *seen)
{
	((struct seen *)seen)->graphs++;
}

static void tick(struct pipeline *pipeline, nanos_t now)
{
	pipeline_add_event(&(struct event){ now, .type = EVENT_TICK, .tick.wall_time = now },
			   pipeline);
}

/* The first fifth of the requests wait for a disk, and the others for a much shorter timer. */
static struct overview *play(struct pipeline_options options)
{
	g_autoptr(Pipeline) pipeline = pipeline_new(&options);
	const struct probe_line line = { .role = ROLE_ROOT };
	const struct event setup[] = {
		{ START, .type = EVENT_START, .start = { "host", "test", MODE_ROOTS, false } },
		{ START, THREAD, EVENT_THREAD, .thread = { 1, 0, THREAD_TRACED, "server" } },
		{ START, .type = EVENT_PROBE,
		  .probe = { 0, "get", .timed = true, .n_lines = 1, .lines = &line } },
	};
	nanos_t now = START, next_tick = START;

	for (size_t i = 0; i < G_N_ELEMENTS(setup); i++)
		pipeline_add_event(&setup[i], pipeline);
	for (int i = 0; i < REQUESTS; i++) {
		bool misses = i < REQUESTS / 5;
		nanos_t end = now + (misses ? MISS : HIT);
		const struct event events[] = {
			{ now, THREAD, EVENT_ENTER, .call = { FRAME, 0, 1 } },
			{ end, THREAD, EVENT_WAIT,
			  .wait = { now, end, .syscall = NO_SYSCALL, .state = WAIT_BLOCKED,
				    .wake = misses ? WAKE_BLOCK : WAKE_TIMER } },
			{ end, THREAD, EVENT_EXIT, .call = { FRAME, 0 } },
		};

		for (; next_tick <= now; next_tick += TICK_PERIOD)
			tick(pipeline, now);
		for (size_t k = 0; k < G_N_ELEMENTS(events); k++)
			pipeline_add_event(&events[k], pipeline);
		now = end;
	}
	tick(pipeline, now);
	return pipeline_finish(pipeline);
}

static void test_every_request_gets_a_cause_though_none_is_kept(void **state G_GNUC_UNUSED)
{
	struct seen seen = { 0 };
	g_autoptr(Overview) overview = play((struct pipeline_options){
		.keep.slower_than = SECOND, .on_trace = count_trace, .context = &seen });

	assert_int_equal(seen.traces, 0);
	assert_int_equal(overview->by_cause[ACTIVITY_DISK], REQUESTS / 5);
	assert_int_equal(overview->by_cause[ACTIVITY_SLEEP], REQUESTS - REQUESTS / 5);
}

static void test_the_typical_path_is_of_all_requests_whatever_is_kept(void **state G_GNUC_UNUSED)
{
	const struct keep_options keeps[] = {
		{ 0 },
		{ .max_rate = 20 },
		{ .slower_than = MISS },
		{ .slower_than = SECOND },
		{ .ratio = 0.001 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keeps); i++) {
		struct seen seen = { 0 };
		g_autoptr(Overview) overview =
			play((struct pipeline_options){ .keep = keeps[i],
							.wants_routes = true,
							.on_trace = count_trace,
							.context = &seen });
		g_autoptr(Route) route = routes_typical(overview->routes, NULL);

		assert_int_equal(route->requests, REQUESTS);
		assert_int_equal(route->time.median, HIT);
		assert_int_equal(route->time.p99, MISS);
		assert_int_equal(g_array_index(route->steps, struct route_step, 0).activity,
				 ACTIVITY_SLEEP);
		assert_int_equal(overview->counters.traces_kept, seen.traces);
		assert_true(i ? seen.traces <= REQUESTS / 5 : seen.traces == REQUESTS);
	}
}

static void test_the_count_cuts_the_stream_for_the_recording_too(void **state G_GNUC_UNUSED)
{
	struct seen seen = { 0 };
	g_autoptr(Overview) overview = play(
		(struct pipeline_options){ .count = 7, .on_event = count_event, .context = &seen });

	assert_int_equal(overview->counters.requests, 7);
	assert_int_equal(seen.events, overview->counters.events);
}

static void test_every_window_is_done_when_the_stream_ends(void **state G_GNUC_UNUSED)
{
	struct seen seen = { 0 };
	g_autoptr(Overview) overview = play((struct pipeline_options){
		.window = SECOND, .on_graph = count_graph, .context = &seen });
	const GArray *rows = overview->participation;

	assert_int_equal(seen.graphs, overview->elapsed / SECOND);
	assert_string_equal(g_array_index(rows, struct participation, 0).group, "disk");
	assert_int_equal(g_array_index(rows, struct participation, rows->len - 1).window_start,
			 START + overview->elapsed - SECOND);
}

static void test_imported_traces_meet_the_same_summary_and_keep_options(void **state G_GNUC_UNUSED)
{
	struct seen seen = { 0 };
	g_autoptr(Pipeline) pipeline =
		pipeline_new(&(struct pipeline_options){ .keep.slower_than = MISS,
							 .wants_routes = true,
							 .on_trace = count_trace,
							 .context = &seen });

	for (int i = 0; i < 10; i++) {
		g_autoptr(Trace) trace = sample_trace(i ? HIT : MISS, 1);
		struct step step = { SECOND, trace_span(trace, 0)->end,
				     i ? ACTIVITY_CPU : ACTIVITY_PEER,
				     .lane = trace_add_lane(trace, 0, 1, "main"),
				     .function = "request" };

		g_array_append_val(trace->steps, step);
		trace_annotate_from_steps(trace);
		pipeline_add_trace(pipeline, trace);
	}
	g_autoptr(Overview) overview = pipeline_finish(pipeline);
	g_autoptr(Route) route = routes_typical(overview->routes, NULL);

	assert_int_equal(seen.traces, 1);
	assert_string_equal(((struct trace *)overview->worst->pdata[0])->summary,
			    "20.0 ms of 20.0 ms went to request in server");
	assert_int_equal(overview->by_cause[ACTIVITY_CPU], 9);
	assert_int_equal(route->time.median, HIT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_request_gets_a_cause_though_none_is_kept),
		cmocka_unit_test(test_the_typical_path_is_of_all_requests_whatever_is_kept),
		cmocka_unit_test(test_the_count_cuts_the_stream_for_the_recording_too),
		cmocka_unit_test(test_every_window_is_done_when_the_stream_ends),
		cmocka_unit_test(test_imported_traces_meet_the_same_summary_and_keep_options),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

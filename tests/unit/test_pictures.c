#include <jansson.h>

#include "exporter/views/comparison_text.h"
#include "exporter/views/diagram.h"
#include "exporter/views/sinks.h"
#include "exporter/views/tracks.h"
#include "summary/flame.h"
#include "summary/selection.h"
#include "view_samples.h"

/* Takes the trace, which may be NULL. */
static char *written(file_sink_fn *new_sink, struct trace *trace)
{
	g_autoptr(Overview) overview = overview_new();
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);
	struct sink *sink = new_sink(file);

	if (trace) {
		sink->add(sink, trace);
		if (routes_offer(overview->routes, trace_span(trace, 0)->name))
			routes_add(overview->routes, trace);
		trace_unref(trace);
	}
	assert_true(sink->finish(sink, overview, NULL));
	sink->free(sink);
	fclose(file);
	return text;
}

static void add_round_trips(struct routes *routes, int count, nanos_t handling, nanos_t detour)
{
	for (int i = 0; i < count; i++) {
		g_autoptr(Trace) trace = sample_round_trip(handling, detour);

		if (routes_offer(routes, "write"))
			routes_add(routes, trace);
	}
}

static void test_folded_stacks_follow_the_path_into_other_threads(void **state G_GNUC_UNUSED)
{
	g_autofree char *text = written(folded_sink_new, sample_stall("a;b\nc"));

#define FLUSH "rocksdb::DBImpl::WriteImpl;DelayWrite;work a:b c;FlushJob::Run;"
	assert_string_equal(text, FLUSH "[cpu] 4000000\n" FLUSH "[disk] 8000000\n" FLUSH
					"[sleep] 84000000\n"
					"rocksdb::DBImpl::WriteImpl;[cpu] 2000000\n");
}

static void test_a_full_flame_graph_loses_names_but_no_time(void **state G_GNUC_UNUSED)
{
	struct flame *flame = flame_new();
	nanos_t total = 0;

	for (int i = 0; i < 100; i++) {
		g_autofree char *thread = g_strdup_printf("%050000d", i);
		g_autoptr(Trace) trace = sample_stall(thread);

		flame_add(flame, trace);
	}
	g_autofree char *text = flame_folded(flame);
	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

	for (char **line = lines; *line; line++)
		total += g_ascii_strtoll(strrchr(*line, ' '), NULL, 10);
	assert_int_equal(total, 100 * 98 * MILLISECOND);
	assert_has(text, "(other stacks);[sleep]");
	assert_in_range(strlen(text), 0, FLAME_MAX_BYTES);
	flame_free(flame);
}

static void test_a_selection_holds_the_slowest_and_a_fair_sample(void **state G_GNUC_UNUSED)
{
	struct selection *selection = selection_new();

	for (int i = 0; i < 5000; i++) {
		g_autoptr(Trace) trace = sample_round_trip(i * 7 % 5000, 0);

		selection_offer(selection, trace);
	}
	g_autoptr(GPtrArray) traces = selection_traces(selection);

	assert_int_equal(traces->len, 2 * SELECTION_HALF_TRACES);
	for (int i = 0; i < SELECTION_HALF_TRACES; i++)
		assert_int_equal(trace_duration(traces->pdata[i]), 2 * MILLISECOND + 4999 - i);
	assert_in_range(trace_duration(traces->pdata[SELECTION_HALF_TRACES * 3 / 2]),
			2 * MILLISECOND + 1900, 2 * MILLISECOND + 2600);
	selection_free(selection);
}

static void test_a_selection_of_large_traces_stays_within_its_bytes(void **state G_GNUC_UNUSED)
{
	struct selection *selection = selection_new();
	size_t bytes = 0;

	for (int i = 0; i < 300; i++) {
		g_autoptr(Trace) trace = sample_round_trip(i, 0);

		trace->text_bytes += 1 << 20;
		selection_offer(selection, trace);
	}
	g_autoptr(GPtrArray) traces = selection_traces(selection);

	for (guint i = 0; i < traces->len; i++)
		bytes += trace_bytes(traces->pdata[i]);
	assert_in_range(bytes, SELECTION_HALF_BYTES, 2 * SELECTION_HALF_BYTES);
	assert_int_equal(trace_duration(traces->pdata[0]), 2 * MILLISECOND + 299);
	selection_free(selection);
}

static void test_imported_spans_that_overlap_get_rows_of_their_own(void **state G_GNUC_UNUSED)
{
	g_autoptr(Trace) trace = trace_new();
	uint32_t service = trace_add_resource(trace, "service");
	static const int times[][2] = { { 0, 9 }, { 1, 5 }, { 2, 7 }, { 5, 8 } };
	static const uint32_t rows[] = { 0, 1, 2, 1 };

	for (uint32_t i = 0; i < G_N_ELEMENTS(times); i++) {
		trace_add_span(trace, i ? 0 : NO_INDEX, service, i + 1, "call");
		trace_span(trace, i)->start = times[i][0];
		trace_span(trace, i)->end = times[i][1];
	}
	g_autoptr(Tracks) tracks = tracks_new(trace);

	assert_int_equal(tracks_at(tracks, 0)->calls->len, G_N_ELEMENTS(rows));
	array_each(const struct track_call, call, tracks_at(tracks, 0)->calls)
		assert_int_equal(call->row, rows[call->span]);
}

static void test_a_mark_stays_on_its_host_when_thread_ids_repeat(void **state G_GNUC_UNUSED)
{
	g_autoptr(Trace) trace = trace_new();

	for (uint32_t host = 0; host < 2; host++) {
		trace_add_lane(trace, trace_add_resource(trace, "osd"), 7, "worker");
		trace_add_span(trace, host ? 0 : NO_INDEX, host, host + 1, "op");
		trace_span(trace, host)->lane = host;
	}
	struct span_event mark = { .attrs = trace_attrs(trace) };

	attr_set_int(trace, mark.attrs, "thread.id", 7);
	assert_int_equal(trace_mark_lane(trace, trace_span(trace, 1), &mark), 1);
}

static void test_the_typical_path_is_not_the_first_or_the_slowest(void **state G_GNUC_UNUSED)
{
	struct routes *routes = routes_new();

	add_round_trips(routes, 20, 50 * MILLISECOND, SECOND);
	add_round_trips(routes, 80, 3 * MILLISECOND, 0);
	g_autoptr(Route) route = routes_typical(routes, NULL);
	const struct route_step *steps = (struct route_step *)(void *)route->steps->data;

	assert_int_equal(route->steps->len, 3);
	assert_string_equal(steps[1].call, "handle");
	assert_int_equal(steps[1].hop, 1);
	assert_int_equal(steps[1].arrival, EDGE_MESSAGE);
	assert_int_equal(steps[1].time.median, 3 * MILLISECOND);
	assert_int_equal(steps[1].time.p99, 50 * MILLISECOND);
	routes_free(routes);
}

static void test_a_comparison_prices_added_and_changed_steps(void **state G_GNUC_UNUSED)
{
	struct routes *plain = routes_new(), *journaled = routes_new();

	add_round_trips(plain, 10, 3 * MILLISECOND, 0);
	add_round_trips(journaled, 10, 2 * MILLISECOND, 5 * MILLISECOND);
	g_autoptr(Route) a = routes_typical(plain, NULL);
	g_autoptr(Route) b = routes_typical(journaled, NULL);
	g_autoptr(Comparison) added = comparison_new("off", a, "on", b);
	g_autoptr(Comparison) removed = comparison_new("on", b, "off", a);
	g_autofree char *text = comparison_text(added, &(struct screen_options){ 0 });
	g_autofree char *svg = diagram_comparison_svg(removed);

	assert_has(text, "+             5.00 ms  +5.00 ms  journal, disk  server worker\n"
			 "    3.00 ms   2.00 ms  -1.00 ms  handle, cpu  server worker\n\n"
			 "1 step only in b: +5.00 ms   3 steps in both: -1.00 ms\n");
	assert_has(svg, "<g class=\"step removed\"><title>journal");
	assert_has(svg, "-5.00 ms disk");
	routes_free(plain);
	routes_free(journaled);
}

static void test_a_message_is_a_flow_between_two_rows(void **state G_GNUC_UNUSED)
{
	g_autofree char *text = written(trace_event_sink_new, sample_round_trip(MILLISECOND, 0));
	json_auto_t *document = json_loads(text, 0, NULL);
	g_autoptr(GString) flows = g_string_new(NULL);
	json_t *event;
	size_t i;

	json_array_foreach(json_object_get(document, "traceEvents"), i, event) {
		const char *phase;
		int id, tid;
		double time;

		if (!json_unpack(event, "{ss si si sF}", "ph", &phase, "id", &id, "tid", &tid, "ts",
				 &time))
			g_string_append_printf(flows, "%s%d on %d at %.0f; ", phase, id, tid, time);
	}
	assert_string_equal(flows->str, "s1 on 3 at 1000; f1 on 5 at 1000; "
					"s2 on 5 at 2000; f2 on 3 at 2000; ");
}

static void test_every_file_is_whole_with_no_requests_or_awkward_names(void **state G_GNUC_UNUSED)
{
	for (int awkward = 0; awkward < 2; awkward++) {
#define INPUT (awkward ? sample_stall(AWKWARD_NAME) : NULL)
		g_autofree char *page = written(page_sink_new, INPUT);
		g_autofree char *events = written(trace_event_sink_new, INPUT);
		g_autofree char *svg = written(diagram_sink_new, INPUT);
		json_auto_t *document = json_loads(events, 0, NULL);
		g_autoptr(GMarkupParseContext) xml =
			g_markup_parse_context_new(&(GMarkupParser){ 0 }, 0, NULL, NULL);

		assert_non_null(document);
		assert_true(g_markup_parse_context_parse(xml, svg, -1, NULL));
		assert_true(g_markup_parse_context_end_parse(xml, NULL));
		assert_null(strstr(page, "</script><b>"));
		assert_true(g_str_has_suffix(page, "</html>\n"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_folded_stacks_follow_the_path_into_other_threads),
		cmocka_unit_test(test_a_full_flame_graph_loses_names_but_no_time),
		cmocka_unit_test(test_a_selection_holds_the_slowest_and_a_fair_sample),
		cmocka_unit_test(test_a_selection_of_large_traces_stays_within_its_bytes),
		cmocka_unit_test(test_imported_spans_that_overlap_get_rows_of_their_own),
		cmocka_unit_test(test_a_mark_stays_on_its_host_when_thread_ids_repeat),
		cmocka_unit_test(test_the_typical_path_is_not_the_first_or_the_slowest),
		cmocka_unit_test(test_a_comparison_prices_added_and_changed_steps),
		cmocka_unit_test(test_a_message_is_a_flow_between_two_rows),
		cmocka_unit_test(test_every_file_is_whole_with_no_requests_or_awkward_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Flags and OTEL_* variables, and what they do to the encoded spans. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "exporter/otlp/settings.h"
#include "sample_trace.h"

#undef fail
#include <cmocka.h>

#define OTLP "OTEL_EXPORTER_OTLP_"
#define GRPC_PATH "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

static char notices[1024];

static void keep_notice(const char *message)
{
	g_strlcat(notices, message, sizeof(notices));
}

/* With no variables but those of "NAME=VALUE\nNAME=VALUE". */
static struct otlp_settings *settings_of(struct otlp_flags flags, const char *variables,
					 GError **error)
{
	g_auto(GStrv) lines = g_strsplit(variables, "\n", -1);

	clearenv();
	*notices = '\0';
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) parts = g_strsplit(*line, "=", 2);

		g_setenv(parts[0], parts[1], TRUE);
	}
	return otlp_settings_new(&flags, keep_notice, error);
}

static void test_endpoints_mean_what_their_writer_meant(G_GNUC_UNUSED void **state)
{
	const struct {
		const char *flag, *variables, *url;
	} cases[] = {
		{ "http://h:4318", "", "http://h:4318/v1/traces" },
		{ " HTTP://h:4318/ ", "", "http://h:4318/v1/traces" },
		{ "http://h:4318/v1/traces", "", "http://h:4318/v1/traces" },
		{ "h/otlp/v1/traces//?k=v", "", "http://h:4318/otlp/v1/traces?k=v" },
		{ "https://u:p@h/otlp?k=v", "", "https://u:p@h/otlp/v1/traces?k=v" },
		{ "h", "", "http://h:4318/v1/traces" },
		{ "h:443", "", "https://h:443/v1/traces" },
		{ "[::1]:4318", "", "http://[::1]:4318/v1/traces" },
		{ "h:4317", "", "http://h:4317" GRPC_PATH },
		{ "grpc://h", "", "http://h:4317" GRPC_PATH },
		{ "http://h:4317", OTLP "PROTOCOL=http/protobuf", "http://h:4317/v1/traces" },
		{ "http://h:1/x", OTLP "PROTOCOL=GRPC", "http://h:1" GRPC_PATH },
		{ "flag:1", OTLP "TRACES_ENDPOINT=http://h", "http://flag:1/v1/traces" },
		{ NULL, OTLP "ENDPOINT=http://h/base", "http://h/base/v1/traces" },
		{ NULL, OTLP "ENDPOINT=http://h\n" OTLP "TRACES_ENDPOINT=http://t", "http://t/" },
		{ NULL, OTLP "ENDPOINT=http://h\n" OTLP "TRACES_ENDPOINT=", "http://h/v1/traces" },
		{ NULL, OTLP "ENDPOINT=h:4317", "https://h:4317" GRPC_PATH },
		{ NULL, OTLP "ENDPOINT=h:4317\n" OTLP "INSECURE=True", "http://h:4317" GRPC_PATH },
		{ NULL, OTLP "ENDPOINT=grpc://h\r", "http://h:4317" GRPC_PATH },
		{ "h", "OTEL_SDK_DISABLED=true", "http://h:4318/v1/traces" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(OtlpSettings) settings = settings_of(
			(struct otlp_flags){ .endpoint = cases[i].flag }, cases[i].variables, NULL);

		assert_string_equal(settings->url, cases[i].url);
		assert_string_equal(notices, "");
	}
}

static bool is_loopback(const char *endpoint)
{
	g_autoptr(OtlpSettings) settings =
		settings_of((struct otlp_flags){ .endpoint = endpoint }, "", NULL);

	return settings->loopback;
}

static void test_loopback_is_known_by_any_of_its_names(G_GNUC_UNUSED void **state)
{
	const char *own[] = { "LocalHost", "jaeger.localhost.", "127.8.0.1",
			      "127.1",     "0.0.0.0",           "[::1]",
			      "[::]",      "[::ffff:127.0.0.1]" };
	const char *others[] = { "localhost.example", "notlocalhost",  "127.example",
				 "192.0.2.127",       "[2001:db8::1]", "[::ffff:192.0.2.1]" };

	for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
		assert_true(is_loopback(own[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		assert_false(is_loopback(others[i]));
}

static void test_export_is_off_unless_asked_for(G_GNUC_UNUSED void **state)
{
	const char *cases[] = { "", OTLP "PROTOCOL=grpc", OTLP "ENDPOINT=h\nOTEL_SDK_DISABLED=TRUE",
				OTLP "ENDPOINT=h\nOTEL_TRACES_EXPORTER=none",
				OTLP "ENDPOINT=h\nOTEL_TRACES_EXPORTER=otlp/stdout" };
	g_autoptr(OtlpSettings) listed = settings_of(
		(struct otlp_flags){}, OTLP "ENDPOINT=h\nOTEL_TRACES_EXPORTER=console, OTLP", NULL);

	assert_non_null(otlp_endpoint(listed));
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(OtlpSettings) settings =
			settings_of((struct otlp_flags){}, cases[i], NULL);

		assert_null(otlp_endpoint(settings));
	}
}

static void test_bad_flags_are_usage_errors(G_GNUC_UNUSED void **state)
{
	const struct otlp_flags cases[] = {
		{ .endpoint = "" },        { .endpoint = "file:///x" }, { .endpoint = "h:port" },
		{ .endpoint = "http://" }, { .endpoint = "h:70000" },   { .endpoint = "a b" },
		{ .protocol = "thrift" },  { .export_mode = "fast" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(settings_of(cases[i], "", &error));
		assert_int_equal(error->code, ERROR_USAGE);
	}
}

static void test_what_is_shown_holds_no_secret(G_GNUC_UNUSED void **state)
{
	g_autoptr(OtlpSettings) settings =
		settings_of((struct otlp_flags){ .endpoint = "http://me:s3cret@h:4318?key=s3cret" },
			    OTLP "HEADERS=a=s3cret,b=s3cret%0d%0aHost: x", NULL);

	assert_string_equal(otlp_endpoint(settings), "http://h:4318/v1/traces");
	assert_string_equal(otlp_trace_link(settings), "http://h:16686/trace/");
	assert_int_equal(settings->headers->len, 0);
	assert_non_null(strstr(notices, "HEADERS: entry 2"));
	assert_null(strstr(notices, "s3cret"));
}

static void test_bad_variable_is_told_and_its_default_applies(G_GNUC_UNUSED void **state)
{
	g_autoptr(OtlpSettings) settings =
		settings_of((struct otlp_flags){ .endpoint = "h" },
			    "OTEL_BSP_SCHEDULE_DELAY=2s\nOTEL_BSP_MAX_QUEUE_SIZE= 100 \n" OTLP
			    "TIMEOUT=5\n" OTLP "TRACES_TIMEOUT=0\n" OTLP "COMPRESSION=zip",
			    NULL);

	assert_int_equal(settings->delay, 500 * MILLISECOND);
	assert_int_equal(settings->queue_spans, 100);
	assert_int_equal(settings->batch_spans, 100);
	assert_int_equal(settings->attempt_timeout, NEVER);
	assert_false(settings->gzip);
	assert_non_null(strstr(notices, "OTEL_BSP_SCHEDULE_DELAY=2s"));
	assert_non_null(strstr(notices, "COMPRESSION=zip: expected gzip or none"));
}

static char *jsonl_of(struct trace *trace, struct otlp_flags flags, const char *variables)
{
	g_autoptr(OtlpSettings) settings = settings_of(flags, variables, NULL);
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);
	struct sink *sink = jsonl_sink_new(file, settings);

	sink->add(sink, trace);
	assert_true(sink->finish(sink, NULL, NULL));
	sink->free(sink);
	fclose(file);
	return g_strdelimit(text, "\"", '\'');
}

static void test_line_has_hex_ids_and_numbers_as_text(G_GNUC_UNUSED void **state)
{
	g_autoptr(Trace) trace = sample_trace(5, 1);

	trace_span(trace, 0)->parent_id = 0xf1;
	attr_set_int(trace, trace_span(trace, 0)->attrs, "zero", 0);
	g_autofree char *line = jsonl_of(trace, (struct otlp_flags){}, "");

	assert_string_equal(
		line,
		"{'resourceSpans':[{'resource':{'attributes':[{'key':'service.name','value':"
		"{'stringValue':'server'}}]},'scopeSpans':[{'scope':{'name':'waitspan','version':"
		"'" WAITSPAN_VERSION "'},'spans':[{'traceId':'ab000000000000000000000000000001',"
		"'spanId':'0000000000000100','parentSpanId':'00000000000000f1','name':'request',"
		"'kind':1,'startTimeUnixNano':'1000000000','endTimeUnixNano':'1000000005',"
		"'attributes':[{'key':'zero','value':{'intValue':'0'}}],'flags':769}]}]}]}\n");
}

static void test_service_flag_outranks_both_variables(G_GNUC_UNUSED void **state)
{
	g_autoptr(Trace) trace = sample_trace(5, 1);
	const char *both = "OTEL_SERVICE_NAME=named\n"
			   "OTEL_RESOURCE_ATTRIBUTES= zone = a%2Cb ,service.name=listed,";
	g_autofree char *flag =
		jsonl_of(trace, (struct otlp_flags){ .service_name = "flag" }, both);
	g_autofree char *named = jsonl_of(trace, (struct otlp_flags){}, both);
	g_autofree char *listed = jsonl_of(trace, (struct otlp_flags){}, strchr(both, '\n') + 1);

	assert_non_null(strstr(flag, "[{'key':'service.name','value':{'stringValue':'flag'}},"
				     "{'key':'zone','value':{'stringValue':'a,b'}}]"));
	assert_non_null(strstr(named, "'service.name','value':{'stringValue':'named'}"));
	assert_non_null(strstr(listed, "'service.name','value':{'stringValue':'listed'}"));
}

static void test_limits_cut_whole_characters_and_count_what_they_drop(G_GNUC_UNUSED void **state)
{
	g_autoptr(Trace) trace = sample_trace(5, 1);

	attr_set_text(trace, trace_span(trace, 0)->attrs, "first", "größer");
	attr_set_bool(trace, trace_span(trace, 0)->attrs, "second", true);
	attr_set_int(trace, trace_add_event(trace, 0, 7, "kept"), "n", 1);
	trace_add_event(trace, 0, 8, "extra");
	trace_add_link(trace, 0, trace->id, 9);
	g_autofree char *line =
		jsonl_of(trace, (struct otlp_flags){},
			 "OTEL_ATTRIBUTE_COUNT_LIMIT=0\nOTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=1\n"
			 "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT=3\nOTEL_SPAN_EVENT_COUNT_LIMIT=1\n"
			 "OTEL_SPAN_LINK_COUNT_LIMIT=0");

	assert_non_null(strstr(line, "{'stringValue':'server'}"));
	assert_non_null(strstr(line,
			       "{'stringValue':'gr\\u00F6'}}],'droppedAttributesCount':1,'events':"
			       "[{'timeUnixNano':'7','name':'kept','droppedAttributesCount':1}],"
			       "'droppedEventsCount':1,'droppedLinksCount':1"));
}

static void test_full_disk_is_an_error_at_the_end(G_GNUC_UNUSED void **state)
{
	g_autoptr(OtlpSettings) settings =
		settings_of((struct otlp_flags){ .live = true }, "", NULL);
	g_autoptr(Trace) trace = sample_trace(5, 1);
	g_autoptr(GError) error = NULL;
	FILE *file = fopen("/dev/full", "we");
	struct sink *sink = jsonl_sink_new(file, settings);

	sink->add(sink, trace);
	assert_false(sink->finish(sink, NULL, &error));
	assert_non_null(strstr(error->message, "No space left"));
	sink->free(sink);
	fclose(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_endpoints_mean_what_their_writer_meant),
		cmocka_unit_test(test_loopback_is_known_by_any_of_its_names),
		cmocka_unit_test(test_export_is_off_unless_asked_for),
		cmocka_unit_test(test_bad_flags_are_usage_errors),
		cmocka_unit_test(test_what_is_shown_holds_no_secret),
		cmocka_unit_test(test_bad_variable_is_told_and_its_default_applies),
		cmocka_unit_test(test_line_has_hex_ids_and_numbers_as_text),
		cmocka_unit_test(test_service_flag_outranks_both_variables),
		cmocka_unit_test(test_limits_cut_whole_characters_and_count_what_they_drop),
		cmocka_unit_test(test_full_disk_is_an_error_at_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

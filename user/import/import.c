#include "import/import.h"

#include <inttypes.h>
#include <string.h>

#include "import/graph_records.h"

#define SNIFF_SIZE 4096

struct import {
	struct import_options options;
	enum import_format format;
	GArray *records;
	GPtrArray *logs;
	struct span_set *spans;
	struct activity_graph *graph;
};

const char *import_format_name(enum import_format format)
{
	static const char *const names[] = {
		[IMPORT_UNKNOWN] = "in no known format",
		[IMPORT_GRAPH] = "an activity graph",
		[IMPORT_SPARK] = "a Spark event log",
		[IMPORT_SPANS] = "a span file",
	};

	return names[format];
}

/* The Collector can write metrics and logs to the same file. */
static bool is_other_signal(const json_t *object)
{
	return json_object_get(object, "resourceMetrics") ||
	       json_object_get(object, "resourceLogs");
}

/* What Tempo, and Jaeger's two interfaces, answer when they have no such trace. */
static bool is_empty_answer(const json_t *object)
{
	const json_t *trace = json_object_get(object, "trace");

	return (json_is_object(trace) && !json_object_size(trace)) ||
	       (json_is_null(json_object_get(object, "data")) &&
		json_object_get(object, "errors")) ||
	       json_object_get(json_object_get(object, "error"), "httpCode");
}

static bool detect_json(struct input *input, enum import_format *format, GError **error)
{
	struct json_text text;

	if (!json_input_peek(input, &text, error))
		return false;
	if (!text.bytes)
		return fail(error, "%s holds no whole JSON object", input->name);
	g_autoptr(Json) object = json_input_parse(input, &text, error);

	if (spark_log_detect(object))
		*format = IMPORT_SPARK;
	else if (otlp_json_detect(object) || jaeger_json_detect(object) ||
		 is_other_signal(object) || is_empty_answer(object))
		*format = IMPORT_SPANS;
	return object;
}

bool import_detect(struct input *input, enum import_format *format, GError **error)
{
	bool is_graph;

	*format = IMPORT_UNKNOWN;
	if (!graph_records_detect(input, &is_graph, error) || !input_want(input, SNIFF_SIZE, error))
		return false;
	const char *bytes = input_bytes(input);
	size_t size = MIN(input_available(input), SNIFF_SIZE);

	if (is_graph)
		*format = IMPORT_GRAPH;
	else if (!size)
		return fail(error, "%s is empty", input->name);
	else if (memmem(bytes, size, "{\0", 2) && memmem(bytes, size, "\"\0:\0", 4))
		return fail(error, "%s is JSON in UTF-16\n  save it as UTF-8", input->name);
	else if (memchr(bytes, '{', size) && !memchr(bytes, 0, size))
		return detect_json(input, format, error);
	return true;
}

struct import *import_new(const struct import_options *options)
{
	struct import *import = g_new0(struct import, 1);

	import->options = *options;
	import->records = g_array_new(FALSE, FALSE, sizeof(struct graph_record));
	import->logs = g_ptr_array_new_with_free_func((GDestroyNotify)spark_log_free);
	import->spans = span_set_new();
	return import;
}

void import_free(struct import *import)
{
	g_array_unref(import->records);
	g_ptr_array_unref(import->logs);
	span_set_free(import->spans);
	g_clear_pointer(&import->graph, activity_graph_free);
	g_free(import);
}

static bool add_spark(struct import *import, struct input *input, GError **error)
{
	const struct import_options *options = &import->options;

	if (import->graph)
		return fail_usage(error, "an activity graph is of one Spark application\n"
					 "  give one log, or the folder of a rolling one");
	g_autoptr(SparkLog) log = spark_log_read(input, error);

	if (!log || !spark_place(log, &options->spark, options->notice, error))
		return false;
	if (options->wants_graph && !(import->graph = spark_graph(log, false, error)))
		return false;
	g_ptr_array_add(import->logs, g_steal_pointer(&log));
	return true;
}

static bool add_spans(json_t *object, void *set, GError **error)
{
	if (otlp_json_detect(object))
		return otlp_json_add(object, set, error);
	if (jaeger_json_detect(object))
		return jaeger_json_add(object, set, error);
	if (is_empty_answer(object)) {
		((struct span_set *)set)->empty_answers++;
		return true;
	}
	if (!json_object_size(object) || is_other_signal(object))
		return true;
	return fail(error, "this is neither OTLP/JSON nor Jaeger JSON");
}

bool import_add(struct import *import, struct input *input, GError **error)
{
	enum import_format format;

	if (!import_detect(input, &format, error))
		return false;
	if (format == IMPORT_UNKNOWN)
		return fail(error,
			    "%s is %s\n  waitspan reads its own recordings, Spark event logs, "
			    "SnailTrail activity graphs, OTLP/JSON and Jaeger JSON",
			    input->name, import_format_name(format));
	if (import->format && format != import->format)
		return fail_usage(
			error,
			"%s is %s, and the file before it is %s\n  report on one kind at a time",
			input->name, import_format_name(format),
			import_format_name(import->format));
	import->format = format;
	if (format == IMPORT_GRAPH)
		return graph_records_read(input, import->records, error);
	if (format == IMPORT_SPARK)
		return add_spark(import, input, error);
	return json_input_read(input, NULL, add_spans, import->spans, error);
}

static void notice_count(const struct import *import, const char *what, uint64_t count)
{
	g_autofree char *message = g_strdup_printf("%s: %" PRIu64, what, count);

	if (count)
		import->options.notice(message);
}

enum import_format import_format(const struct import *import)
{
	return import->format;
}

struct activity_graph *import_graph(struct import *import)
{
	struct graph_oddities odd = { 0 };

	if (import->format != IMPORT_GRAPH || import->graph)
		return import->graph;
	import->graph = graph_records_join(import->records, &odd);
	notice_count(import, "activities with a Start or an End missing",
		     odd.lone_activity_records);
	notice_count(import, "messages with a Sent or a Received missing",
		     odd.lone_message_records);
	notice_count(import, "messages received before they were sent, taken as instant",
		     odd.early_messages);
	return import->graph;
}

bool import_traces(struct import *import, trace_fn *take, void *context, GError **error)
{
	for (guint i = 0; i < import->logs->len; i++)
		spark_traces(import->logs->pdata[i], take, context);
	if (!span_set_traces(import->spans, take, context, error))
		return false;
	g_autofree char *skew = g_strdup_printf(
		"traces with spans moved by up to %.1f ms, since their hosts' clocks disagree",
		(double)import->spans->largest_skew / MILLISECOND);

	notice_count(import, "answers of a backend that hold no trace",
		     import->spans->empty_answers);
	notice_count(import, "traces of which the backend gave only a part",
		     import->spans->partial_traces);
	notice_count(import, "spans with no trace id or no span id, left out",
		     import->spans->unidentified_spans);
	notice_count(import,
		     "spans with a missing or impossible time, given that of their children",
		     import->spans->spans_timed_by_children);
	notice_count(import, "spans with a missing or impossible time, given no length",
		     import->spans->untimed_spans);
	notice_count(import, skew, import->spans->skewed_traces);
	return true;
}

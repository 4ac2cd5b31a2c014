#include "cli/outputs.h"

#include <inttypes.h>

#include "cli/formats.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "exporter/threaded.h"
#include "record/recorder.h"

struct output {
	const struct format *format; /* NULL for --stats, and for the backend */
	struct output_file *file;
	struct sink *sink;
	struct recorder *recorder;
	bool failed;
};

struct outputs {
	const struct options *options;
	GArray *all;
	struct sink *backend;
	struct output_file *stats;
	uint64_t spans;
};

static bool is_taken(const struct outputs *outputs, const struct output_file *file,
		     char *const *inputs)
{
	for (; inputs && *inputs; inputs++)
		if (output_file_is_at(file, *inputs))
			return true;
	array_each(struct output, output, outputs->all)
		if (output->file != file && output_file_clashes(output->file, file))
			return true;
	return false;
}

static struct output_file *refuse_taken(const char *path, GError **error)
{
	(void)fail_usage(
		error, "%s is already an input or an output\n  give each output a file of its own",
		path);
	return NULL;
}

static struct output_file *add_file(struct outputs *outputs, const struct format *format,
				    const char *path, char *const *inputs, GError **error)
{
	bool grows = format && format->grows && outputs->options->live;
	struct output output = { .format = format };

	/* Before it is opened, or our own lock on it would be taken for another writer's. */
	array_each(struct output, other, outputs->all)
		if (output_file_is_at(other->file, path))
			return refuse_taken(path, error);
	output.file = output_file_open(path, grows, error);
	if (!output.file)
		return NULL;
	g_array_append_val(outputs->all, output);
	return is_taken(outputs, output.file, inputs) ? refuse_taken(output.file->path, error)
						      : output.file;
}

struct outputs *outputs_open(const struct options *options, char *const *inputs, GError **error)
{
	g_autoptr(Outputs) outputs = g_new0(struct outputs, 1);

	outputs->options = options;
	outputs->all = g_array_new(FALSE, FALSE, sizeof(struct output));
	for (char **name = options->outputs; name && *name; name++) {
		const char *path;
		const struct format *format = format_of(*name, &path, error);

		if (!format || !add_file(outputs, format, path, inputs, error))
			return NULL;
	}
	if (options->stats &&
	    !(outputs->stats = add_file(outputs, NULL, options->stats, inputs, error)))
		return NULL;
	return g_steal_pointer(&outputs);
}

static void start_writer(struct output *output, const struct options *options)
{
	const struct format *format = output->format;
	FILE *stream = output->file->stream;

	if (format->takes_graphs)
		return;
	if (format_is_recording(format)) {
		struct recorder_options how = { .name = output->file->path,
						.may_wait = !options->live,
						.notice = options->live ? notice : NULL };

		output->recorder = recorder_new(fileno(stream), &how);
		return;
	}
	output->sink =
		format->sink ? format->sink(stream) : format->sink_with_options(stream, options);
	if (options->live)
		output->sink =
			threaded_sink_new(output->sink, output->file->path, THREADED_SINK_BYTES);
}

static bool begin_files(struct outputs *outputs, GError **error)
{
	array_each(struct output, output, outputs->all) {
		if (!output->file || output_file_begin(output->file, error))
			continue;
		array_each(struct output, begun, outputs->all)
			if (begun->file)
				output_file_cancel(begun->file);
		return false;
	}
	return true;
}

bool outputs_begin(struct outputs *outputs, GError **error)
{
	if (!begin_files(outputs, error))
		return false;
	array_each(struct output, output, outputs->all)
		if (output->format)
			start_writer(output, outputs->options);
	if (otlp_endpoint(outputs->options->otlp)) {
		outputs->backend = otlp_sink_new(outputs->options->otlp);
		g_array_append_vals(outputs->all, &(struct output){ .sink = outputs->backend }, 1);
	}
	return true;
}

void outputs_free(struct outputs *outputs)
{
	array_each(struct output, output, outputs->all) {
		if (output->sink)
			output->sink->free(output->sink);
		g_clear_pointer(&output->recorder, recorder_free);
		g_clear_pointer(&output->file, output_file_close);
	}
	g_array_unref(outputs->all);
	g_free(outputs);
}

bool outputs_want_traces(const struct outputs *outputs)
{
	array_each(struct output, output, outputs->all)
		if (output->sink)
			return true;
	return false;
}

bool outputs_want_lanes(const struct outputs *outputs)
{
	array_each(struct output, output, outputs->all)
		if (output->sink && output->sink->wants_lanes)
			return true;
	return false;
}

bool outputs_want_events(const struct outputs *outputs)
{
	array_each(struct output, output, outputs->all)
		if (output->format && format_is_recording(output->format))
			return true;
	return false;
}

bool outputs_use_stdout(const struct outputs *outputs)
{
	array_each(struct output, output, outputs->all)
		if (output->file && output->file->stream == stdout)
			return true;
	return false;
}

GPtrArray *outputs_graph_streams(const struct outputs *outputs)
{
	GPtrArray *streams = g_ptr_array_new();

	array_each(struct output, output, outputs->all)
		if (output->format && output->format->takes_graphs)
			g_ptr_array_add(streams, output->file->stream);
	return streams;
}

void outputs_add_event(struct outputs *outputs, const struct event *event)
{
	array_each(struct output, output, outputs->all)
		if (output->recorder)
			recorder_append(event, output->recorder);
}

void outputs_add_trace(struct outputs *outputs, struct trace *trace)
{
	outputs->spans += trace->spans->len;
	array_each(struct output, output, outputs->all)
		if (output->sink)
			output->sink->add(output->sink, trace);
}

void outputs_count(const struct outputs *outputs, struct counters *counters)
{
	struct sink_counts counts = { 0 };

	array_each(struct output, output, outputs->all) {
		struct sink *sink = output->sink;
		uint64_t dropped = sink && sink->counts ? sink->counts(sink).spans_dropped : 0;

		if (!sink)
			continue;
		/* Nobody knows how much of a file that failed is whole. */
		counts.spans_dropped = MAX(counts.spans_dropped,
					   output->failed && !dropped ? outputs->spans : dropped);
		counts.spans_exported = outputs->spans - counts.spans_dropped;
	}
	if (outputs->backend)
		counts = outputs->backend->counts(outputs->backend);
	counters->spans_exported = counts.spans_exported;
	counters->spans_dropped = counts.spans_dropped;
}

static bool finish_recording(const struct output *output, bool complete, GError **error)
{
	uint64_t dropped = recorder_events_dropped(output->recorder);
	g_autoptr(GError) failure = NULL;

	/* A live recorder has said why a write failed, when it did. */
	if (!recorder_finish(output->recorder, &failure) && output->file->grows)
		return fail(error, "%s is cut short", output->file->path);
	/* Any other is discarded, so the recorder's word that it still opens does not hold. */
	if (failure)
		return fail(error, "%.*s\n  free some space, or write to another disk",
			    (int)strcspn(failure->message, "\n"), failure->message);
	if (!output_file_finish(output->file, complete && !dropped, error))
		return false;
	return !dropped ||
	       fail(error,
		    "%s lacks %" PRIu64 " events: they came faster than they were written\n  "
		    "record to a faster disk, or probe less",
		    output->file->path, dropped);
}

static bool finish_output(struct output *output, const struct overview *overview, bool complete,
			  GError **error)
{
	g_autoptr(GError) own = NULL;

	if (output->recorder)
		return finish_recording(output, complete, error);
	if (output->sink)
		output->sink->finish(output->sink, overview, &own);
	/* The file's error names the file, so it comes before the sink's. */
	if (output->format && !output_file_finish(output->file, complete && !own, error))
		return false;
	if (own)
		g_propagate_error(error, g_steal_pointer(&own));
	return !*error;
}

bool outputs_finish(struct outputs *outputs, struct overview *overview, GError **error)
{
	bool complete = !*error;

	array_each(struct output, output, outputs->all) {
		GError *failure = NULL;

		output->failed = !finish_output(output, overview, complete, &failure);
		gather_error(error, failure);
	}
	outputs_count(outputs, &overview->counters);
	return !*error;
}

void outputs_write_so_far(struct outputs *outputs, const struct overview *overview)
{
	array_each(struct output, output, outputs->all) {
		if (!output->sink || !output->sink->write || !output->file ||
		    !output->file->is_regular)
			continue;

		g_autoptr(GError) error = NULL;
		g_autoptr(OutputFile) file = output_file_open(output->file->path, false, &error);

		if (file)
			output->sink->write(output->sink, overview, file->stream);
		if (!file || !output_file_finish(file, true, &error))
			notice(error->message);
	}
}

bool outputs_write_stats(struct outputs *outputs, const char *text, GError **error)
{
	if (!outputs->stats)
		return true;
	fputs(text, outputs->stats->stream);
	return output_file_finish(outputs->stats, true, error);
}

bool outputs_write_instead(struct outputs *outputs, const char *text, GError **error)
{
	array_each(struct output, output, outputs->all) {
		fputs(text, output->file->stream);
		if (!output_file_finish(output->file, true, error))
			return false;
	}
	return true;
}

#include "cli/report_imports.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/formats.h"
#include "cli/messages.h"
#include "cli/results.h"
#include "import/import.h"
#include "participation/participation.h"
#include "record/format.h"

/* Leaves the byte to be read, even from a pipe. */
static bool peek_byte(int fd, char *byte)
{
	int copy[2];

	if (pread(fd, byte, 1, 0) == 1)
		return true;
	if (pipe2(copy, O_CLOEXEC))
		return false;
	bool peeked = tee(fd, copy[1], 1, 0) == 1 && read(copy[0], byte, 1) == 1;

	close(copy[0]);
	close(copy[1]);
	return peeked;
}

bool is_import(const char *path)
{
	struct stat status;
	char first;

	/* Opening a named pipe only to close it would end its writer. /dev/stdin is a link. */
	if (lstat(path, &status))
		return false;
	if (S_ISFIFO(status.st_mode))
		return g_regex_match_simple("\\.(jsonl?|msgpack)(\\.\\w+)?$", path,
					    G_REGEX_CASELESS, 0);
	if (g_file_test(path, G_FILE_TEST_IS_DIR) || (S_ISREG(status.st_mode) && !status.st_size))
		return true;
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	bool foreign = peek_byte(fd, &first) && first != FORMAT_MAGIC[0];

	close(fd);
	return foreign;
}

static bool read_files(struct import *import, char *const *files, GError **error)
{
	g_autoptr(GQueue) paths = g_queue_new();

	for (; *files; files++)
		g_queue_push_tail(paths, *files);
	while (paths->length) {
		g_autoptr(Input) input = input_open_next(paths, notice, error);

		if (!input || !import_add(import, input, error))
			return false;
	}
	return true;
}

static bool graphs_are_wanted(const struct options *options)
{
	return options->window || format_is_asked_for(options, "msgpack");
}

static bool check_options(const struct options *options, enum import_format format, GError **error)
{
	bool wants_traces = otlp_endpoint(options->otlp) || format_is_asked_for(options, "jsonl");

	if (format_is_asked_for(options, "wspan"))
		return fail_usage(
			error, "%s has no events to make a recording of\n  use -o FILE.%s",
			import_format_name(format), format == IMPORT_GRAPH ? "csv" : "jsonl");
	if (format == IMPORT_SPANS && graphs_are_wanted(options))
		return fail_usage(
			error,
			"spans do not say what their threads did, so they make no activity graph\n"
			"  leave out --window, -o FILE.csv and -o FILE.msgpack");
	if (format == IMPORT_GRAPH && wants_traces)
		notice("warning: an activity graph has no requests, so there are no traces to "
		       "export");
	return true;
}

static char *describe(char *const *files, enum import_format format)
{
	g_autofree char *first = g_path_get_basename(files[0]);

	if (files[1])
		return g_strdup_printf("%s and %u more", first, g_strv_length((char **)files) - 1);
	return g_strdup_printf("%s, %s", first, import_format_name(format));
}

static void take_trace(struct trace *trace, void *pipeline)
{
	pipeline_add_trace(pipeline, trace);
}

static struct import *start_import(uint32_t executor_cores, bool wants_graph)
{
	return import_new(&(struct import_options){
		.notice = notice,
		.spark = { DEFAULT_DELAY_SPLIT, .executor_cores = executor_cores,
			   .infer_cores = true },
		.wants_graph = wants_graph,
	});
}

bool read_imported_traces(const char *path, struct run *run, GError **error)
{
	g_autoptr(Import) import = start_import(run->options->executor_cores, false);

	return read_files(import, (char *[]){ (char *)path, NULL }, error) &&
	       import_traces(import, take_trace, run->pipeline, error);
}

bool report_imports(struct options *options, char *const *files, GError **error)
{
	g_autoptr(Import) import =
		start_import(options->executor_cores, graphs_are_wanted(options));
	g_autoptr(Outputs) outputs = outputs_open(options, files, error);

	if (!outputs || !read_files(import, files, error) ||
	    !check_options(options, import_format(import), error))
		return false;
	struct activity_graph *graph = import_graph(import);

	if (import_format(import) == IMPORT_GRAPH && !options->window)
		options->window = DEFAULT_WINDOW;
	if (graph && options->window && !participation_check(graph, options->window, error))
		return false;
	if (!outputs_begin(outputs, error))
		return false;
	g_autoptr(Run) run = run_new(options, outputs);
	g_autofree char *description = describe(files, import_format(import));

	run->pipeline->description = description;
	if (import_traces(import, take_trace, run->pipeline, error) && graph)
		graphs_add(run->pipeline->graphs, graph, error);
	return results_deliver(run, error);
}

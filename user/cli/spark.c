/* waitspan spark: converts a Spark event log to an activity graph, in SnailTrail's format. */
#include <string.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output_file.h"
#include "exporter/graph_file.h"
#include "import/import.h"

static bool parse_split(const char *text, struct spark_options *options, GError **error)
{
	char *rest;

	if (!text)
		return true;
	options->split_is_fixed = true;
	options->delay_split = g_ascii_strtod(text, &rest);
	if (rest == text || *rest || !(options->delay_split >= 0 && options->delay_split <= 1))
		return fail_usage(error, "--delay-split: \"%s\" is not a number from 0 to 1", text);
	return true;
}

static struct spark_log *read_log(const char *path, GError **error)
{
	g_autoptr(Input) input = input_open(path, notice, error);
	enum import_format format;

	if (!input || !import_detect(input, &format, error))
		return NULL;
	if (format == IMPORT_SPARK)
		return spark_log_read(input, error);
	(void)fail(error,
		   "%s is %s\n  give a Spark event log: a file, or an eventlog_v2_* folder, "
		   "from spark.eventLog.dir",
		   input->name, import_format_name(format));
	return NULL;
}

static bool convert(const char *from, const char *to, const struct spark_options *options,
		    bool shuffle, GError **error)
{
	g_autoptr(SparkLog) log = read_log(from, error);

	if (!log || !spark_place(log, options, notice, error))
		return false;
	g_autoptr(ActivityGraph) graph = spark_graph(log, shuffle, error);
	g_autoptr(OutputFile) file = graph ? output_file_open(to, false, error) : NULL;

	if (!file)
		return false;
	if (output_file_is_at(file, from))
		return fail_usage(error, "%s is the log itself\n  name another file to write", to);
	graph_file_write(&(struct graph_file){ .file = file->stream }, graph);
	if (!output_file_finish(file, true, error))
		return false;
	noticef("wrote %s (tasks: %u, records: %u)", file->path, log->tasks->len,
		2 * graph->edges->len);
	return true;
}

/* Beside the log, even if that is a folder that the shell completed with a slash. */
static char *default_output(const char *log)
{
	size_t length = strlen(log);

	while (length > 1 && log[length - 1] == '/')
		length--;
	return g_strdup_printf("%.*s.msgpack", (int)length, log);
}

bool spark_command(int argc, char **argv, GError **error)
{
	g_autofree char *split = NULL, *cores_text = NULL;
	g_auto(GStrv) files = NULL;
	gboolean shuffle = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("delay-split", 'd', &split, "F",
			    "The part of a task's scheduler delay that comes before it (0.33)"),
		TEXT_OPTION("executor-cores", 'e', &cores_text, "N",
			    "The cores of each executor that the log doesn't announce"),
		FLAG_OPTION("shuffle", 's', &shuffle,
			    "Add messages from each stage to its children"),
		LIST_OPTION(G_OPTION_REMAINING, 0, &files, "LOG [OUT]", NULL),
		{ 0 },
	};
	struct spark_options options = { .delay_split = DEFAULT_DELAY_SPLIT };
	uint64_t cores = 0;

	if (!parse_arguments(NULL, entries, &argc, &argv, error) ||
	    !parse_split(split, &options, error) ||
	    !parse_count("--executor-cores", cores_text, 1, MAX_EXECUTOR_CORES, &cores, error))
		return false;
	if (!files || g_strv_length(files) > 2)
		return fail_usage(error, "spark needs one log\n  waitspan spark LOG [OUT]");
	g_autofree char *output = files[1] ? g_strdup(files[1]) : default_output(files[0]);

	options.executor_cores = cores;
	return convert(files[0], output, &options, shuffle, error);
}

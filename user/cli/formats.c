#include "cli/formats.h"

#include <string.h>

#include "exporter/participation_csv.h"
#include "exporter/views/sinks.h"

static struct sink *jsonl(FILE *file, const struct options *options)
{
	return jsonl_sink_new(file, options->otlp);
}

/* The first is what standard output gets by default. */
static const struct format formats[] = {
	{ .name = "jsonl", .sink_with_options = jsonl, .grows = true },
	{ .name = "wspan", .grows = true },
	{ .name = "html", .sink = page_sink_new },
	{ .name = "svg", .sink = diagram_sink_new },
	{ .name = "trace.json", .sink = trace_event_sink_new },
	{ .name = "folded", .sink = folded_sink_new },
	{ .name = "msgpack", .takes_graphs = true },
	{ .name = "csv", .sink = participation_csv_sink },
};

const struct format *format_of(const char *output, const char **path, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(output, -1);
	g_autoptr(GString) endings = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		size_t length = strlen(formats[i].name);

		if (g_str_has_prefix(lower, formats[i].name) && lower[length] == ':') {
			*path = output + length + 1;
			return &formats[i];
		}
	}
	*path = output;
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		g_autofree char *ending = g_strconcat(".", formats[i].name, NULL);

		if (g_str_has_suffix(lower, ending) || !strcmp(output, "-"))
			return &formats[i];
		g_string_append_printf(endings, " %s", ending);
	}
	g_set_error(error, WAITSPAN_ERROR, ERROR_USAGE,
		    "cannot tell what to write in \"%s\"\n  end its name in one of%s\n"
		    "  or name the format, as in -o jsonl:%s",
		    output, endings->str, output);
	return NULL;
}

bool format_is_asked_for(const struct options *options, const char *name)
{
	for (char **output = options->outputs; output && *output; output++) {
		const char *path;
		const struct format *format = format_of(*output, &path, NULL);

		if (format && !strcmp(format->name, name))
			return true;
	}
	return false;
}

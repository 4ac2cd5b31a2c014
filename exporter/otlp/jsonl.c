/* The .jsonl sink: OpenTelemetry's file format, one trace a line. */
#include <errno.h>

#include "exporter/otlp/encode.h"

struct jsonl_sink {
	struct sink sink;
	const struct otlp_settings *settings;
	FILE *file;
	int failure; /* the first errno */
};

static void jsonl_add(struct sink *sink, struct trace *trace)
{
	struct jsonl_sink *self = (struct jsonl_sink *)sink;

	if (self->failure)
		return;
	g_autoptr(GArray) spans = otlp_span_refs(&trace, 1);
	g_autoptr(GBytes) line = otlp_encode(self->settings, (void *)spans->data, spans->len, true);

	/* Line by line, so that "tail -f" works and a killed tracer leaves whole lines. */
	if (!fwrite(g_bytes_get_data(line, NULL), g_bytes_get_size(line), 1, self->file) ||
	    fputc('\n', self->file) == EOF || (self->settings->live && fflush(self->file)))
		self->failure = errno;
}

static bool jsonl_finish(struct sink *sink, G_GNUC_UNUSED const struct overview *overview,
			 GError **error)
{
	struct jsonl_sink *self = (struct jsonl_sink *)sink;

	return !self->failure ||
	       fail(error,
		    "cannot write the traces: %s\n  free some space, or give -o another place",
		    g_strerror(self->failure));
}

static void jsonl_free(struct sink *sink)
{
	g_free(sink);
}

struct sink *jsonl_sink_new(FILE *file, const struct otlp_settings *settings)
{
	struct jsonl_sink *self = g_new0(struct jsonl_sink, 1);

	self->sink = (struct sink){ .add = jsonl_add, .finish = jsonl_finish, .free = jsonl_free };
	self->settings = settings;
	self->file = file;
	return &self->sink;
}

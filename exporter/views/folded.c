#include "exporter/views/sinks.h"
#include "summary/flame.h"

struct folded_sink {
	struct sink sink;
	struct flame *flame;
};

static void folded_add(struct sink *sink, struct trace *trace)
{
	flame_add(((struct folded_sink *)sink)->flame, trace);
}

static void folded_write(struct sink *sink, const struct overview *overview G_GNUC_UNUSED,
			 FILE *file)
{
	g_autofree char *text = flame_folded(((struct folded_sink *)sink)->flame);

	fputs(text, file);
}

static void folded_free(struct sink *sink)
{
	flame_free(((struct folded_sink *)sink)->flame);
	g_free(sink);
}

struct sink *folded_sink_new(FILE *file)
{
	struct folded_sink *folded = g_new(struct folded_sink, 1);

	*folded = (struct folded_sink){
		{ folded_add, sink_write_last, folded_write, file, .free = folded_free },
		flame_new(),
	};
	return &folded->sink;
}

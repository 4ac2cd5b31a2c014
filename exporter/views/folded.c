#include "exporter/views/sinks.h"
#include "summary/flame.h"

struct folded_sink {
	struct sink sink;
	FILE *file;
	struct flame *flame;
};

static void folded_add(struct sink *sink, struct trace *trace)
{
	flame_add(((struct folded_sink *)sink)->flame, trace);
}

static bool folded_finish(struct sink *sink, const struct overview *overview G_GNUC_UNUSED,
			  GError **error G_GNUC_UNUSED)
{
	struct folded_sink *folded = (struct folded_sink *)sink;
	g_autofree char *text = flame_folded(folded->flame);

	fputs(text, folded->file);
	return true;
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
		{ .add = folded_add, .finish = folded_finish, .free = folded_free },
		file,
		flame_new(),
	};
	return &folded->sink;
}

/* The diagram is of all requests, so it is drawn from the overview and not from kept traces. */
#include "exporter/views/diagram.h"
#include "exporter/views/sinks.h"

struct diagram_sink {
	struct sink sink;
	FILE *file;
};

static void diagram_add(struct sink *sink G_GNUC_UNUSED, struct trace *trace G_GNUC_UNUSED)
{
}

static bool diagram_finish(struct sink *sink, const struct overview *overview,
			   GError **error G_GNUC_UNUSED)
{
	g_autoptr(Route) route = routes_typical(overview->routes, NULL);
	g_autofree char *svg = diagram_svg(route);

	fputs(svg, ((struct diagram_sink *)sink)->file);
	return true;
}

static void diagram_free(struct sink *sink)
{
	g_free(sink);
}

struct sink *diagram_sink_new(FILE *file)
{
	struct diagram_sink *diagram = g_new(struct diagram_sink, 1);

	*diagram = (struct diagram_sink){
		{ .add = diagram_add, .finish = diagram_finish, .free = diagram_free }, file
	};
	return &diagram->sink;
}

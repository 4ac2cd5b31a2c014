/* The diagram is of all requests, so it is drawn from the overview and not from kept traces. */
#include "exporter/views/diagram.h"
#include "exporter/views/sinks.h"

static void diagram_add(struct sink *sink G_GNUC_UNUSED, struct trace *trace G_GNUC_UNUSED)
{
}

static void diagram_write(struct sink *sink G_GNUC_UNUSED, const struct overview *overview,
			  FILE *file)
{
	g_autoptr(Route) route = routes_typical(overview->routes, NULL);
	g_autofree char *svg = diagram_svg(route);

	fputs(svg, file);
}

static void diagram_free(struct sink *sink)
{
	g_free(sink);
}

struct sink *diagram_sink_new(FILE *file)
{
	struct sink sink = { diagram_add, sink_write_last, diagram_write, file,
			     .free = diagram_free };

	return g_memdup2(&sink, sizeof(sink));
}

#include "exporter/views/diagram.h"
#include "exporter/views/sinks.h"

struct routes_sink {
	struct sink sink;
	struct routes *routes;
	FILE *file; /* if set, the sink owns the routes and draws them here */
};

static void routes_sink_add(struct sink *sink, struct trace *trace)
{
	routes_add(((struct routes_sink *)sink)->routes, trace);
}

static bool routes_sink_finish(struct sink *sink, const struct overview *overview G_GNUC_UNUSED,
			       GError **error G_GNUC_UNUSED)
{
	struct routes_sink *self = (struct routes_sink *)sink;

	if (self->file) {
		g_autoptr(Route) route = routes_typical(self->routes, NULL);
		g_autofree char *svg = diagram_svg(route);

		fputs(svg, self->file);
	}
	return true;
}

static void routes_sink_free(struct sink *sink)
{
	struct routes_sink *self = (struct routes_sink *)sink;

	if (self->file)
		routes_free(self->routes);
	g_free(self);
}

struct sink *routes_sink_new(struct routes *routes)
{
	struct routes_sink *self = g_new0(struct routes_sink, 1);

	self->sink = (struct sink){ .add = routes_sink_add,
				    .finish = routes_sink_finish,
				    .free = routes_sink_free,
				    .wants_lanes = true };
	self->routes = routes;
	return &self->sink;
}

struct sink *diagram_sink_new(FILE *file)
{
	struct sink *sink = routes_sink_new(routes_new());

	((struct routes_sink *)sink)->file = file;
	return sink;
}

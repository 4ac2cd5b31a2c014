/* The HTML page: page/body.html, its styles and script, and the data as inert JSON. */
#include "exporter/views/diagram.h"
#include "exporter/views/page_request.h"
#include "exporter/views/sinks.h"
#include "exporter/views/summary_json.h"
#include "exporter/views/wording.h"
#include "summary/flame.h"
#include "summary/selection.h"

#define EMBED(name, path)                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                    \
	extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_body, "exporter/views/page/body.html");
EMBED(page_style, "exporter/views/page/style.css");
EMBED(page_script, PAGE_SCRIPT);

struct page_sink {
	struct sink sink;
	FILE *file;
	struct selection *selection;
	struct flame *flame;
};

/* The policy lets our one script run, and nothing load: a second guard against a hostile name. */
static void write_head(FILE *file)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)page_script, -1);
	g_checksum_get_digest(checksum, digest, &size);
	g_autofree char *hash = g_base64_encode(digest, size);

	fprintf(file,
		"<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>waitspan</title>\n"
		"<style>\n%s</style>\n</head>\n<body>\n",
		hash, page_style);
}

/* Takes `data`. With no "<" in it, nothing can end the element early. */
static void write_data(FILE *file, const char *id, json_t *data)
{
	g_autofree char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(6));
	g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
	g_autofree char *inert = g_strjoinv("\\u003c", pieces);

	fprintf(file, "<script type=\"application/json\" id=\"%s\">%s</script>\n", id, inert);
	json_decref(data);
}

static json_t *report_object(const struct page_sink *page, const struct overview *overview,
			     const GPtrArray *traces)
{
	g_autofree char *folded = flame_folded(page->flame);
	json_t *activities = json_array(), *requests = json_array();

	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		json_array_append_new(activities,
				      json_pack("{ss ss}", "name", activity_name(activity),
						"colour", activity_colour(activity)));
	for (guint i = 0; i < traces->len; i++)
		json_array_append_new(requests, request_object(traces->pdata[i]));
	return json_pack("{so so so sI ss}", "summary", summary_object(overview), "activities",
			 activities, "requests", requests, "kept",
			 (json_int_t)selection_offered(page->selection), "folded", folded);
}

static bool page_finish(struct sink *sink, const struct overview *overview,
			GError **error G_GNUC_UNUSED)
{
	struct page_sink *page = (struct page_sink *)sink;
	g_autoptr(GPtrArray) traces = selection_traces(page->selection);
	g_autoptr(Route) route = routes_typical(overview->routes, NULL);
	g_autofree char *diagram = diagram_svg(route);

	write_head(page->file);
	fprintf(page->file, "%s<template id=\"diagram-source\">%s</template>\n", page_body,
		diagram);
	write_data(page->file, "report", report_object(page, overview, traces));
	/* One element each, so that the browser parses only the request that is opened. */
	for (guint i = 0; i < traces->len; i++) {
		g_autofree char *id = g_strdup_printf("detail-%u", i);

		write_data(page->file, id, page_request(traces->pdata[i]));
	}
	fprintf(page->file, "<script type=\"module\">%s</script>\n</body>\n</html>\n", page_script);
	return true;
}

static void page_add(struct sink *sink, struct trace *trace)
{
	struct page_sink *page = (struct page_sink *)sink;

	selection_offer(page->selection, trace);
	flame_add(page->flame, trace);
}

static void page_free(struct sink *sink)
{
	struct page_sink *page = (struct page_sink *)sink;

	selection_free(page->selection);
	flame_free(page->flame);
	g_free(page);
}

struct sink *page_sink_new(FILE *file)
{
	struct page_sink *page = g_new(struct page_sink, 1);

	*page = (struct page_sink){
		.sink = { .add = page_add,
			  .finish = page_finish,
			  .free = page_free,
			  .wants_lanes = true },
		.file = file,
		.selection = selection_new(),
		.flame = flame_new(),
	};
	return &page->sink;
}

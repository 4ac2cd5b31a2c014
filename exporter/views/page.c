/* The HTML page: page/body.html, its styles and script, and the data as inert JSON. */
#include <zlib.h>

#include "exporter/views/diagram.h"
#include "exporter/views/page_request.h"
#include "exporter/views/sinks.h"
#include "exporter/views/summary_json.h"
#include "exporter/views/wording.h"
#include "summary/flame.h"
#include "summary/selection.h"

/* The requests' details stop here, which keeps the whole page under 5 MB. */
#define MAX_DETAIL_BYTES (3 << 20)

#define EMBED(name, path)                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                    \
	extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_body, "exporter/views/page/body.html");
EMBED(page_style, "exporter/views/page/style.css");
EMBED(page_script, PAGE_SCRIPT);

struct page_sink {
	struct sink sink;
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

/* Deflated, in base64. One element each, so that the browser reads only what is opened. */
static size_t write_detail(FILE *file, const struct trace *trace)
{
	json_auto_t *detail = page_request(trace);
	struct flame *flame = flame_new();
	char id[33];

	flame_add(flame, trace);

	g_autofree char *folded = flame_folded(flame);

	flame_free(flame);
	json_object_set_new(detail, "folded", json_string(folded));

	g_autofree char *text = json_dumps(detail, JSON_COMPACT | JSON_REAL_PRECISION(6));
	uLongf size = compressBound(strlen(text));
	g_autofree Bytef *packed = g_malloc(size);

	compress(packed, &size, (Bytef *)text, strlen(text));

	g_autofree char *encoded = g_base64_encode(packed, size);

	fprintf(file, "<script type=\"text/plain\" id=\"detail-%s\">%s</script>\n",
		trace_id_text(trace, id), encoded);
	return strlen(encoded);
}

/* Each incident's slowest; then by turns the slowest of all, and one from anywhere in the list. */
static GPtrArray *by_importance(const GPtrArray *traces, const struct overview *overview)
{
	GPtrArray *order = g_ptr_array_new();
	guint bits = g_bit_storage(traces->len);

	array_each(const struct incident, incident, overview->incidents)
		if (incident->worst && incident->worst->steps->len)
			g_ptr_array_add(order, incident->worst);
	for (guint i = 0; i < traces->len; i++) {
		guint scattered = i * 0x9e3779b1U >> (32 - bits);

		g_ptr_array_add(order, traces->pdata[i]);
		if (scattered < traces->len)
			g_ptr_array_add(order, traces->pdata[scattered]);
	}
	return order;
}

static json_t *write_details(FILE *file, const GPtrArray *traces, const struct overview *overview)
{
	g_autoptr(GPtrArray) order = by_importance(traces, overview);
	g_autoptr(GHashTable) written =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	json_t *requests = json_array();
	size_t bytes = 0;

	for (guint i = 0; i < order->len && bytes < MAX_DETAIL_BYTES; i++) {
		const struct trace *trace = order->pdata[i];
		char id[33];

		if (!g_hash_table_add(written, g_strdup(trace_id_text(trace, id))))
			continue;

		json_t *request = request_object(trace);
		g_autofree char *attributes = page_attributes(trace_span(trace, 0));

		json_object_set_new(request, "attributes", json_string(attributes));
		json_array_append_new(requests, request);
		bytes += write_detail(file, trace) + json_dumpb(request, NULL, 0, JSON_COMPACT);
	}
	return requests;
}

/* Each as its slowest request's time and activity, the activities' totals, and the octaves. */
static json_t *slices_list(const struct overview *overview)
{
	json_t *list = json_array();

	array_each(const struct time_slice, slice, overview->slices) {
		json_t *totals = json_array(), *octaves = json_array();

		for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
			json_array_append_new(totals, json_integer(slice->totals[activity]));
		for (int i = 0; i < N_OCTAVES; i++)
			if (slice->octaves[i])
				json_array_append_new(
					octaves,
					json_pack("[iI]", i, (json_int_t)slice->octaves[i]));
		json_array_append_new(list, json_pack("[Iioo]", (json_int_t)slice->max,
						      slice->activity, totals, octaves));
	}
	return list;
}

static json_t *report_object(const struct page_sink *page, const struct overview *overview,
			     json_t *requests)
{
	g_autofree char *folded = flame_folded(page->flame);
	g_autoptr(GDateTime) date = local_time(overview->start);
	json_t *activities = json_array();

	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		json_array_append_new(activities,
				      json_pack("{ss ss}", "name", activity_name(activity),
						"colour", activity_colour(activity)));
	return json_pack("{so so so sI ss? so sI sI sI ss}", "summary", summary_object(overview),
			 "activities", activities, "requests", requests, "kept",
			 (json_int_t)selection_offered(page->selection), "folded",
			 strlen(folded) < MAX_DETAIL_BYTES / 4 ? folded : NULL, "slices",
			 slices_list(overview), "first_slice_ns", (json_int_t)overview->first_slice,
			 "slice_ns", (json_int_t)overview->slice_length, "utc_offset_ns",
			 (json_int_t)g_date_time_get_utc_offset(date) * MICROSECOND, "zone",
			 g_date_time_get_timezone_abbreviation(date));
}

static void page_write(struct sink *sink, const struct overview *overview, FILE *file)
{
	struct page_sink *page = (struct page_sink *)sink;
	g_autoptr(GPtrArray) traces = selection_traces(page->selection);
	g_autoptr(Route) route = routes_typical(overview->routes, NULL);
	g_autofree char *diagram = diagram_svg(route);

	write_head(file);
	fprintf(file, "%s<template id=\"diagram-source\">%s</template>\n", page_body, diagram);
	write_data(file, "report",
		   report_object(page, overview, write_details(file, traces, overview)));
	fprintf(file, "<script type=\"module\">%s</script>\n</body>\n</html>\n", page_script);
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
			  .finish = sink_write_last,
			  .write = page_write,
			  .file = file,
			  .free = page_free,
			  .wants_lanes = true },
		.selection = selection_new(),
		.flame = flame_new(),
	};
	return &page->sink;
}

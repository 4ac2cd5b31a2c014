#include "summary/overview.h"

void incident_clear(struct incident *incident)
{
	g_clear_pointer(&incident->worst, trace_unref);
}

struct overview *overview_new(void)
{
	struct overview *overview = g_new0(struct overview, 1);

	overview->description = "";
	overview->coverage = 1;
	overview->latencies = g_array_new(FALSE, FALSE, sizeof(struct latency_bucket));
	overview->causes = g_array_new(FALSE, FALSE, sizeof(struct place_share));
	overview->worst = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);
	overview->routes = routes_new();
	overview->incidents = g_array_new(FALSE, FALSE, sizeof(struct incident));
	g_array_set_clear_func(overview->incidents, (GDestroyNotify)incident_clear);
	overview->slices = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
	overview->values = g_array_new(FALSE, FALSE, sizeof(struct value_row));
	overview->stuck = g_array_new(FALSE, FALSE, sizeof(struct open_request));
	overview->blocked = g_array_new(FALSE, FALSE, sizeof(struct blocked_thread));
	overview->troubles = g_array_new(FALSE, FALSE, sizeof(struct trouble));
	overview->participation = g_array_new(FALSE, FALSE, sizeof(struct participation));
	overview->text = g_string_chunk_new(1024);
	return overview;
}

void overview_free(struct overview *overview)
{
	g_array_unref(overview->latencies);
	g_array_unref(overview->causes);
	g_ptr_array_unref(overview->worst);
	routes_free(overview->routes);
	g_array_unref(overview->incidents);
	g_array_unref(overview->slices);
	g_array_unref(overview->values);
	g_array_unref(overview->stuck);
	g_array_unref(overview->blocked);
	g_array_unref(overview->troubles);
	g_array_unref(overview->participation);
	g_string_chunk_free(overview->text);
	g_free(overview);
}

const char *overview_text(struct overview *overview, const char *text)
{
	if (!text)
		return NULL;
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return g_string_chunk_insert_const(overview->text, valid);
}

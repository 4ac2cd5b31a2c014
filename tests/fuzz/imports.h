/* Takes bytes through an importer, and checks what every importer promises of its results. */
#pragma once

#include <math.h>

#include "import/import.h"
#include "participation/participation.h"

#define FUZZ_WINDOWS 8

static void ignore_notice(const char *message G_GNUC_UNUSED)
{
}

static void check_trace(struct trace *trace, void *unused G_GNUC_UNUSED)
{
	nanos_t now = trace_span(trace, 0)->start;

	array_each(const struct step, step, trace->steps) {
		g_assert(step->start == now && step->end > now);
		g_assert(step->span < trace->spans->len && step->lane < trace->lanes->len);
		now = step->end;
	}
	g_assert(now == trace_span(trace, 0)->end);
	for (guint i = 1; i < trace->spans->len; i++)
		g_assert(trace_span(trace, i)->parent < i);
	array_each(const struct lane, lane, trace->lanes) {
		now = 0;
		array_each(const struct lane_state, state, lane->states) {
			g_assert(state->start >= now && state->end >= state->start);
			now = state->start;
		}
	}
}

/* They come to 1, less the time in which paths were idle; or to 0 if no path gets through. */
static void check_shares(double sum, double idle)
{
	g_assert(sum == 0 || (sum < 1 + 1e-9 && sum + idle > 1 - 1e-9));
}

static void check_graph(struct activity_graph *graph)
{
	g_autoptr(Overview) overview = overview_new();
	nanos_t first = NEVER, last = 0, window = -1;
	double sum = 0, idle = 0;

	array_each(const struct graph_edge, edge, graph->edges) {
		first = MIN(first, edge->start == -NEVER ? edge->end : edge->start);
		last = MAX(last, edge->end == NEVER ? edge->start : edge->end);
	}
	overview->window = CLAMP((last - first) / FUZZ_WINDOWS, MIN_WINDOW, MAX_GRAPH_TIME / 8);
	participation_add(overview, graph, DEFAULT_GAP_THRESHOLD, NULL);
	array_each(const struct participation, row, overview->participation) {
		if (row->window_start != window) {
			check_shares(sum, idle);
			sum = idle = 0;
		}
		window = row->window_start;
		sum += row->group_by == BY_ACTIVITY ? row->participation : 0;
		if (row->group_by == BY_ACTIVITY &&
		    !strcmp(row->group, graph_kind_name(GRAPH_IDLE)))
			idle = row->time_share;
	}
	check_shares(sum, idle);
}

/* Inputs of another format are left to that format's target. */
static int fuzz_import(const uint8_t *data, size_t size, enum import_format wanted)
{
	g_autoptr(Import) import = import_new(&(struct import_options){
		.notice = ignore_notice,
		.spark = { DEFAULT_DELAY_SPLIT, .infer_cores = true },
		.wants_graph = true,
	});
	FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
	g_autoptr(Input) input = file ? input_from_file(file, "input", ignore_notice) : NULL;
	g_autoptr(GError) error = NULL;
	enum import_format format;

	if (!input || !import_detect(input, &format, &error) || format != wanted)
		return 0;
	if (!import_add(import, input, &error) || !import_traces(import, check_trace, NULL, &error))
		g_assert(error);
	else if (import_graph(import))
		check_graph(import_graph(import));
	return 0;
}

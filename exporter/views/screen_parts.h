/* The screen's tables. Each adds a heading and at most `rows` entries, or nothing if it has none.
 */
#pragma once

#include "exporter/views/lines.h"
#include "summary/overview.h"

void render_causes(const struct overview *overview, unsigned rows, struct lines *lines);
void render_troubles(const struct overview *overview, unsigned rows, struct lines *lines);
void render_values(const struct overview *overview, unsigned rows, struct lines *lines);
/* When one request began, its attributes, and the longer steps of its path. */
void render_details(const struct trace *trace, struct lines *lines);
void render_blocked(const struct overview *overview, unsigned rows, struct lines *lines);
/* The latest window when `live`, else the mean of all. `rows` is for each way of grouping. */
void render_participation(const struct overview *overview, bool live, unsigned rows,
			  struct lines *lines);

/* The part of the screen that says what happened, when and to whom. */
#pragma once

#include "exporter/views/lines.h"
#include "exporter/views/screen.h"

/* At most `rows` entries, one for each cause. The first `detailed` also name their slowest request.
 */
void render_incidents(const struct overview *overview, const struct screen_options *options,
		      unsigned rows, unsigned detailed, unsigned outline_rows, struct lines *lines);
/* Latency over the run, as high as it went, in what is left of the line. */
void render_sparkline(const struct overview *overview, struct lines *lines);
/* Ends a line that names a request, with a link to its trace if there is a backend. */
void end_with_link(const struct trace *trace, const struct screen_options *options, unsigned indent,
		   struct lines *lines);

/* The files that people look at. Each is written whole when its sink finishes. */
#pragma once

#include "exporter/sink.h"

file_sink_fn page_sink_new;        /* .html */
file_sink_fn diagram_sink_new;     /* .svg */
file_sink_fn trace_event_sink_new; /* .trace.json */
file_sink_fn folded_sink_new;      /* .folded */

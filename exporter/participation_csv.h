/* The overview's critical participation, one row for each group in each window. */
#pragma once

#include "exporter/sink.h"

file_sink_fn participation_csv_sink;

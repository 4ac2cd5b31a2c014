/* The watcher's counts in Prometheus' text format. docs/watch.md lists the metrics. */
#pragma once

#include "watch/watcher.h"

/* What the watcher's decisions know nothing of. */
struct watch_costs {
	nanos_t own_cpu, looks_cpu;
	uint64_t disk_bytes, resident_bytes;
	uint64_t look_events_lost, spans_dropped, failed_looks;
	bool is_ready;
};

char *metrics_text(const struct watch_counts *counts, const struct watch_costs *costs);

/* A capture's parts, which open.c puts together and capture.c runs. */
#pragma once

#include "capture/capture.h"
#include "capture/command.h"
#include "drain/decode.h"
#include "drain/ring.h"

struct capture {
	struct capture_options options;
	struct start_event start;
	char *description;
	nanos_t start_time;
	struct held_command command;
	GPtrArray *profiles;
	struct notices *notices;
	struct kernel *kernel;
	struct hooks *hooks;
	struct unwinder *unwinder;
	struct probe_manager *manager;

	/* The probe manager's, once it has started. */
	struct binary_cache *binaries;
	struct chooser *chooser;
	struct resolver *resolver;

	/* The draining thread's. */
	struct ring *ring;
	struct decoder decoder;
	bool has_started, is_behind, has_targets, was_woken_early;
	bool awaits_newcomers; /* it goes on with no target left */
	bool is_stalled;       /* the last read got no further */
	nanos_t poll_period, polled_at;
	nanos_t next_scan;
	unsigned empty_scans; /* in a row */
};

/* Runs a sink on a thread of its own, so that whoever adds traces never waits for a file. */
#pragma once

#include "exporter/sink.h"

#define THREADED_SINK_BYTES ((size_t)64 << 20)

/*
 * Takes over `inner`. Traces wait in a queue of at most `max_bytes`; past that the fastest are
 * dropped whole, and `finish` fails with their number, calling the output `name`. Its `counts`
 * are those drops, added to the inner sink's counts if it has any.
 */
struct sink *threaded_sink_new(struct sink *inner, const char *name, size_t max_bytes);

/* Small traces and overviews for the tests of the views. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "summary/overview.h"

#undef fail
#include <cmocka.h>

#define SAMPLE_EPOCH (1700000000 * SECOND)
#define AWKWARD_NAME                              \
	"</script><b>&\"';\033[31m\n\xe2\x80\xae" \
	"漢字"

/*
 * A 98 ms write that spends 96 ms in DelayWrite, waiting for the thread `flusher`. That one sleeps
 * for 84 ms in FlushJob::Run, syncs a file for 8 and runs for 4.
 */
struct trace *sample_stall(const char *flusher);

/* A client's call that one server thread handles, after a `detour` of that length if it isn't 0. */
struct trace *sample_round_trip(nanos_t handling, nanos_t detour);

/* 1,000 requests, of which the worst are sample stalls. */
struct overview *sample_overview(const char *flusher);

void assert_has(const char *text, const char *part);

/* How every view reads a span, and writes a count or a share. */
#pragma once

#include "base/text.h"
#include "summary/overview.h"

/* The name of its thread, or NULL. */
const char *span_thread(const struct trace *trace, const struct span *span);
const char *span_process(const struct trace *trace, const struct span *span);

const char *group_by_name(enum group_by group_by);

/* "12,345", valid until the enclosing block ends. */
#define count_text(count) count_format(count, (char[COUNT_TEXT_SIZE]){ 0 })
#define COUNT_TEXT_SIZE 32
const char *count_format(uint64_t count, char buffer[COUNT_TEXT_SIZE]);

/* "+1.20 ms", valid until the enclosing block ends. */
#define change_text(change) change_format(change, (char[CHANGE_TEXT_SIZE]){ 0 })
#define CHANGE_TEXT_SIZE 40
const char *change_format(nanos_t change, char buffer[CHANGE_TEXT_SIZE]);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

const char *lane_state_name(enum lane_state_kind kind);
const char *edge_kind_name(enum edge_kind kind);
/* As "#rrggbb". They stay apart for colour-blind readers, but no view relies on colour alone. */
const char *activity_colour(enum activity activity);

/* What a step waited on, in words; NULL if that says nothing, as a timed wait's futex does. */
char *step_object_text(const struct step *step);

/* A time from 1970 in the reader's zone. Never NULL. */
GDateTime *local_time(nanos_t time);
/* "14:02:41"; with "2026-03-01 " before it if asked. Free it. */
char *clock_text(nanos_t time, bool with_date);
/* What a person would call the request: its title, else its name. */
const char *request_title(const struct trace *trace);
/* "disk 52%, cpu 31%": the largest few. Free it. */
char *shares_text(const double amounts[N_ACTIVITIES], unsigned most);

/* How every view reads a span, and writes a count or a share. */
#pragma once

#include "base/text.h"
#include "summary/overview.h"

enum span_role {
	ROLE_CALL, /* also every span that was imported */
	ROLE_WAIT,
	ROLE_WORK,
	ROLE_HANDOFF,
};

enum span_role span_role(const struct span *span);
/* The name of its thread, or NULL. */
const char *span_thread(const struct trace *trace, const struct span *span);
const char *span_process(const struct trace *trace, const struct span *span);

const char *group_by_name(enum group_by group_by);

/* "12,345", valid until the enclosing block ends. */
#define count_text(count) count_format(count, (char[COUNT_TEXT_SIZE]){ 0 })
#define COUNT_TEXT_SIZE 32
const char *count_format(uint64_t count, char buffer[COUNT_TEXT_SIZE]);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

const char *lane_state_name(enum lane_state_kind kind);
const char *edge_kind_name(enum edge_kind kind);
/* As "#rrggbb". They stay apart for colour-blind readers, but no view relies on colour alone. */
const char *activity_colour(enum activity activity);

/* The innermost call around a step, on the step's own thread; or NULL. */
const struct span *step_call(const struct trace *trace, const struct step *step);
enum activity largest_activity(const nanos_t spent[N_ACTIVITIES]);
/* What a step waited on, in words; NULL if that says nothing, as a timed wait's futex does. */
char *step_object_text(const struct step *step);

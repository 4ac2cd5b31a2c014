#include "exporter/views/wording.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *span_thread(const struct trace *trace, const struct span *span)
{
	if (span->lane != NO_INDEX)
		return trace_lane(trace, span->lane)->name;
	return attr_text(span->attrs, "thread.name");
}

const char *span_process(const struct trace *trace, const struct span *span)
{
	return trace_resource(trace, span->resource)->label ?: "";
}

const char *group_by_name(enum group_by group_by)
{
	static const char *const names[] = { "activity", "worker", "operator" };

	return names[group_by];
}

const char *count_format(uint64_t count, char buffer[COUNT_TEXT_SIZE])
{
	char digits[COUNT_TEXT_SIZE];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = buffer;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	*out = '\0';
	return buffer;
}

const char *lane_state_name(enum lane_state_kind kind)
{
	static const char *const names[] = { "running", "runnable", "blocked", "unknown" };

	return names[kind];
}

const char *edge_kind_name(enum edge_kind kind)
{
	static const char *const names[] = { "wake-up", "hand-off", "message" };

	return names[kind];
}

const char *activity_colour(enum activity activity)
{
	/* Okabe and Ito's palette, and three more that differ from it in lightness. */
	static const char *const colours[N_ACTIVITIES] = {
		[ACTIVITY_CPU] = "#009e73",       [ACTIVITY_RUNQUEUE] = "#f0e442",
		[ACTIVITY_THROTTLED] = "#e69f00", [ACTIVITY_DISK] = "#d55e00",
		[ACTIVITY_NETWORK] = "#56b4e9",   [ACTIVITY_SLEEP] = "#0072b2",
		[ACTIVITY_MEMORY] = "#cc79a7",    [ACTIVITY_STOPPED] = "#222222",
		[ACTIVITY_PEER] = "#5b3a8e",      [ACTIVITY_UNKNOWN] = "#b8bcc2",
	};

	return colours[activity];
}

char *step_object_text(const struct step *step)
{
	if (!step->object || step->activity == ACTIVITY_SLEEP)
		return NULL;
	return g_strconcat(step->activity == ACTIVITY_RUNQUEUE ? "CPU held by " : "", step->object,
			   NULL);
}

const char *change_format(nanos_t change, char buffer[CHANGE_TEXT_SIZE])
{
	g_snprintf(buffer, CHANGE_TEXT_SIZE, "%s%s", change < 0 ? "" : "+", duration_text(change));
	return buffer;
}

GDateTime *local_time(nanos_t time)
{
	return g_date_time_new_from_unix_local(MAX(time, 0) / SECOND);
}

char *clock_text(nanos_t time, bool with_date)
{
	g_autoptr(GDateTime) date = local_time(time);

	return g_date_time_format(date, with_date ? "%F %T" : "%T");
}

const char *request_title(const struct trace *trace)
{
	return trace->title ?: function_short_name(trace_span(trace, 0)->name);
}

char *shares_text(const double amounts[N_ACTIVITIES], unsigned most)
{
	GString *text = g_string_new(NULL);
	nanos_t percents[N_ACTIVITIES];
	double all = 0;

	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		all += amounts[activity];
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		percents[activity] = all > 0 ? 100 * amounts[activity] / all + 0.5 : 0;
	for (enum activity next; most-- && percents[next = activity_largest(percents)] >= 5;
	     percents[next] = 0)
		g_string_append_printf(text, "%s%s %d%%", text->len ? ", " : "",
				       activity_name(next), (int)percents[next]);
	return g_string_free(text, FALSE);
}

#include "exporter/views/watch_line.h"

#include <jansson.h>

#include "exporter/views/wording.h"

static char *words_without_finding(const struct watch_incident *incident)
{
	if (incident->activity == ACTIVITY_STOPPED)
		return g_strdup_printf("process %u was stopped", incident->pid);
	return g_strconcat("cause unknown: ",
			   incident->traced_from   ? "tracing began too late to show it"
			   : incident->was_refused ? "not traced, since the budget was spent"
						   : "not traced in time",
			   NULL);
}

/* With the fields of summary_json.c's incidents. */
static json_t *details_of(const struct watch_incident *incident)
{
	if (incident->details)
		return json_loads(incident->details, 0, NULL);

	g_autofree char *words = words_without_finding(incident);

	return json_pack("{ss sn sn ss ss sn sn so?}", "cause", activity_name(incident->activity),
			 "reason", "state", "headline", words, "summary", words, "trace_id",
			 "title", "culprit",
			 incident->pid ? json_pack("{si}", "pid", incident->pid) : NULL);
}

static nanos_t unseen_time(const struct watch_incident *incident)
{
	return CLAMP(incident->traced_from ?: NEVER, incident->start, incident->end) -
	       incident->start;
}

static json_t *path_string(const char *path)
{
	g_autofree char *valid = path ? g_utf8_make_valid(path, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}

char *watch_line_json(const struct watch_line *line)
{
	const struct watch_incident *incident = line->incident;
	json_auto_t *object = json_pack(
		"{sI so sI sI sI sI so so}", "start_ns",
		(json_int_t)incident->start + line->wall_offset, "end_ns",
		line->has_ended ? json_integer(incident->end + line->wall_offset) : json_null(),
		"requests", (json_int_t)incident->requests, "stuck", (json_int_t)incident->stuck,
		"worst_ns", (json_int_t)incident->worst, "unseen_ns",
		(json_int_t)unseen_time(incident), "recording", path_string(line->recording),
		"page", path_string(line->page));

	json_object_update_missing_new(object, details_of(incident));
	/* A look is too short to tell. */
	json_object_del(object, "count");
	json_object_del(object, "period_ns");
	json_object_del(object, "gain_ns");
	return json_dumps(object, JSON_ENSURE_ASCII);
}

static void add_size(GString *text, const struct watch_incident *incident)
{
	g_string_append_printf(text, "; %s", duration_text(incident->end - incident->start));
	if (incident->requests)
		g_string_append_printf(text, ", %s slow request%s, up to %s",
				       count_text(incident->requests), plural(incident->requests),
				       duration_text(incident->worst));
	if (incident->stuck)
		g_string_append_printf(text, ", %s still stuck", count_text(incident->stuck));
	if (incident->traced_from && unseen_time(incident))
		g_string_append_printf(text, "; its first %s not traced",
				       duration_text(unseen_time(incident)));
}

char *watch_line_text(const struct watch_line *line)
{
	const struct watch_incident *incident = line->incident;
	json_auto_t *details = details_of(incident);
	const char *title = json_string_value(json_object_get(details, "title"));
	const char *trace = json_string_value(json_object_get(details, "trace_id"));
	g_autofree char *when = clock_text(
		(line->has_ended ? incident->end : incident->start) + line->wall_offset, true);
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s %s %s", when, line->has_ended ? "ended  " : "started",
			json_string_value(json_object_get(details, "headline")));
	if (line->has_ended)
		add_size(text, incident);
	if (line->has_ended && title && trace)
		g_string_append_printf(text, "; slowest: %s %s%s", title, line->link_base ?: "",
				       trace);
	if (line->has_ended && (line->page || line->recording))
		g_string_append_printf(text, "; %s", line->page ?: line->recording);
	return text_printable(text->str);
}

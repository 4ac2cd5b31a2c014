#include "pipeline/scope.h"

#include "base/text.h"
#include "trace/lookup.h"

#define DAY (86400 * SECOND)

bool moment_parse(const char *option, const char *text, struct moment *moment, GError **error)
{
	if (!text)
		return true;

	g_autofree char *clean = g_strstrip(g_ascii_strup(text, -1));
	const char *colon = strchr(clean, ':');

	if (!colon && duration_parse(text, &moment->time, NULL)) {
		moment->kind = MOMENT_AFTER_START;
		return true;
	}

	bool has_date = colon && colon - clean > 2;
	g_autoptr(GString) iso = g_string_new(clean);

	if (colon && (strlen(colon) == 3 || (strlen(colon) > 3 && colon[3] != ':')))
		g_string_insert(iso, colon - clean + 3, ":00");
	if (!has_date)
		g_string_prepend(iso, colon == clean + 1 ? "1970-01-01T0" : "1970-01-01T");

	g_autoptr(GTimeZone) zone = has_date ? g_time_zone_new_local() : g_time_zone_new_utc();
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(iso->str, zone);

	if (!date || g_date_time_get_year(date) < 1970 || g_date_time_get_year(date) > 2200)
		return fail_usage(error,
				  "%s: \"%s\" is not a time\n"
				  "  give one such as 14:02, 14:02:41 or \"2026-03-01 14:02\", or "
				  "90s from the start",
				  option, text);
	*moment = (struct moment){ has_date ? MOMENT_DATE : MOMENT_TIME_OF_DAY,
				   g_date_time_to_unix(date) * SECOND +
					   g_date_time_get_microsecond(date) * MICROSECOND };
	return true;
}

bool scope_check(const struct scope *scope, GError **error)
{
	for (char **condition = scope->conditions; condition && *condition; condition++)
		if (!strchr(*condition, '=') || strchr("!=", **condition))
			return fail_usage(
				error,
				"--where: \"%s\" is not ATTRIBUTE=VALUE\n  as in --where pool=3",
				*condition);
	if (scope->since.kind && scope->since.kind == scope->until.kind &&
	    scope->since.kind != MOMENT_TIME_OF_DAY && scope->since.time > scope->until.time)
		return fail_usage(error, "--since is later than --until\n  swap them");
	return true;
}

/* A time of day is the first such after `earliest`. */
static nanos_t resolve(const struct moment *moment, nanos_t start, nanos_t earliest)
{
	if (moment->kind != MOMENT_TIME_OF_DAY)
		return moment->time + (moment->kind == MOMENT_AFTER_START ? start : 0);

	g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(start / SECOND);
	nanos_t offset = date ? g_date_time_get_utc_offset(date) * MICROSECOND : 0;

	return earliest + ((moment->time - offset - earliest) % DAY + DAY) % DAY;
}

void scope_start(struct scope *scope, nanos_t start)
{
	scope->from =
		scope->since.kind ? resolve(&scope->since, start, start - DAY / 4) : INT64_MIN;
	scope->to = scope->until.kind
			    ? resolve(&scope->until, start, MAX(scope->from, start - DAY / 4))
			    : NEVER;
}

static bool holds(const char *condition, const struct trace *trace)
{
	const char *equals = strchr(condition, '=');
	bool is_negated = equals[-1] == '!';
	g_autofree char *name = g_strstrip(g_strndup(condition, equals - is_negated - condition));
	g_autofree char *found = trace_lookup(trace, name);
	g_autofree char *value = found ? g_ascii_strdown(found, -1) : NULL;
	g_autofree char *typed = g_utf8_make_valid(equals + 1, -1);
	g_autofree char *glob = g_strstrip(g_ascii_strdown(typed, -1));
	/* The screen says osd.2, where the attribute "osd" is 2. */
	g_autofree char *named = value ? g_strconcat(name, ".", value, NULL) : NULL;

	return is_negated !=
	       (value && (g_pattern_match_simple(glob, value) || !g_ascii_strcasecmp(glob, named)));
}

bool scope_matches(const struct scope *scope, const struct trace *trace)
{
	for (char **condition = scope->conditions; condition && *condition; condition++)
		if (!holds(*condition, trace))
			return false;
	return !scope->request || trace_has_id(trace, scope->request);
}

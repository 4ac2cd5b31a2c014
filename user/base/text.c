#include "base/text.h"

#include <math.h>
#include <stdio.h>

static const struct {
	const char *name;
	nanos_t size;
} units[] = {
	{ "ns", 1 },     { "us", MICROSECOND }, { "µs", MICROSECOND },  { "ms", MILLISECOND },
	{ "s", SECOND }, { "m", 60 * SECOND },  { "min", 60 * SECOND }, { "h", 3600 * SECOND },
};

bool duration_parse(const char *text, nanos_t *duration, GError **error)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	char *unit;
	double number = g_ascii_strtod(trimmed, &unit);
	nanos_t size = number == 0 && !*unit ? 1 : 0;
	bool numeric = unit != trimmed && number >= 0;

	g_strchug(unit);
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (!g_ascii_strcasecmp(unit, units[i].name))
			size = units[i].size;
	if (!numeric || !size)
		return fail_usage(
			error,
			"\"%s\" is not a duration\n"
			"  give a number and a unit (ns, us, ms, s, m or h), such as 10ms",
			text);
	if (number * size > 1e18)
		return fail_usage(error, "\"%s\" is too long: the limit is 30 years", text);
	*duration = llround(number * size);
	return true;
}

const char *duration_format(nanos_t duration, char buffer[DURATION_TEXT_SIZE])
{
	static const char *const names[] = { "ns", "us", "ms", "s" };
	double value = duration;
	size_t unit = 0;

	for (; unit + 1 < G_N_ELEMENTS(names) && fabs(value) >= 999.5; unit++)
		value /= 1000;
	int decimals = !unit || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;

	snprintf(buffer, DURATION_TEXT_SIZE, "%.*f %s", decimals, value, names[unit]);
	return buffer;
}

char *text_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *out = g_string_new(NULL);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar c = g_utf8_get_char(at);
		GUnicodeType type = g_unichar_type(c);

		if (type == G_UNICODE_CONTROL)
			g_string_append_printf(out, "\\x%02x", c);
		else if (type == G_UNICODE_FORMAT || type == G_UNICODE_LINE_SEPARATOR ||
			 type == G_UNICODE_PARAGRAPH_SEPARATOR || c == 0xfffe || c == 0xffff)
			g_string_append_printf(out, "\\u%04x", c);
		else
			g_string_append_unichar(out, c);
	}
	return g_string_free(out, FALSE);
}

const char *function_short_name(const char *name)
{
	const char *last = name, *before_last = name;
	int brackets = 0;

	for (const char *at = name; *at; at++) {
		brackets += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!brackets && at[0] == ':' && at[1] == ':') {
			before_last = last;
			last = ++at + 1;
		}
	}
	return before_last;
}

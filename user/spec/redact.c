/*
 * Replaces each literal in an SQL statement by "?", and each comment by a space. The statement may
 * have been cut anywhere. Where a literal's end is in doubt, all the rest goes with it.
 *
 * Each after_*() function takes a token's start and returns its end.
 */
#include "spec/profile.h"

static bool is_word_character(char c)
{
	return g_ascii_isalnum(c) || c == '_' || (unsigned char)c >= 0x80;
}

static const char *after_word(const char *at)
{
	while (is_word_character(*at) || *at == '$')
		at++;
	return at;
}

static const char *after_next(const char *at, const char *closing)
{
	const char *found = strstr(at, closing);

	return found ? found + strlen(closing) : strchr(at, 0);
}

/* Whether \' ends a string that isn't E'...' depends on a setting of the server. */
static const char *after_string(const char *at, bool has_escapes)
{
	for (at++; *at; at++) {
		if (at[0] == '\\' && at[1] == '\'' && !has_escapes)
			return strchr(at, 0);
		if ((at[0] == '\\' && at[1]) || (at[0] == '\'' && at[1] == '\''))
			at++;
		else if (*at == '\'')
			return at + 1;
	}
	return at;
}

/* $tag$...$tag$; NULL for a parameter such as $1. */
static const char *after_dollar_string(const char *start)
{
	const char *at = start + 1;

	while (is_word_character(*at))
		at++;
	if (*at != '$' || g_ascii_isdigit(start[1]))
		return NULL;

	g_autofree char *tag = g_strndup(start, at + 1 - start);

	return after_next(at + 1, tag);
}

static const char *after_number(const char *at)
{
	for (at++; is_word_character(*at) || *at == '.'; at++) {
		if (g_ascii_tolower(at[0]) == 'e' && (at[1] == '-' || at[1] == '+') &&
		    g_ascii_isdigit(at[2]))
			at++;
	}
	return at;
}

/* NULL if none starts here. */
static const char *after_literal(const char *at)
{
	if (*at == '\'')
		return after_string(at, false);
	if (at[1] == '\'' && strchr("eEbBxXnN", *at))
		return after_string(at + 1, g_ascii_tolower(*at) == 'e');
	if (*at == '$')
		return after_dollar_string(at);
	return g_ascii_isdigit(at[*at == '.']) ? after_number(at) : NULL;
}

/* NULL if none starts here. Block comments nest. */
static const char *after_comment(const char *at)
{
	unsigned depth = 0;

	if (at[0] == '-' && at[1] == '-')
		return at + strcspn(at, "\r\n");
	if (at[0] != '/' || at[1] != '*')
		return NULL;
	do {
		int change = (at[0] == '/' && at[1] == '*') - (at[0] == '*' && at[1] == '/');

		depth += change;
		at += change ? 2 : 1;
	} while (*at && depth);
	return at;
}

void field_redact(const struct spec_field *field, char *text)
{
	char *out = text;

	if (!field->redacted)
		return;
	for (const char *at = text, *end; *at; at = end) {
		if ((end = after_literal(at))) {
			*out++ = '?';
		} else if ((end = after_comment(at))) {
			*out++ = ' ';
		} else {
			end = *at == '"' ? after_next(at + 1, "\"") : after_word(at);
			end += end == at;
			memmove(out, at, end - at);
			out += end - at;
		}
	}
	*out = 0;
}

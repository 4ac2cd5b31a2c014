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
	char quote = *at;

	for (at++; *at; at++) {
		if (at[0] == '\\' && at[1] == quote && !has_escapes)
			return strchr(at, 0);
		if ((at[0] == '\\' && at[1]) || (at[0] == quote && at[1] == quote))
			at++;
		else if (*at == quote)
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
static const char *after_literal(const char *at, bool is_mysql)
{
	const char *end = after_word(at);

	if ((end == at + 4 && !g_ascii_strncasecmp(at, "true", 4)) ||
	    (end == at + 5 && !g_ascii_strncasecmp(at, "false", 5)))
		return end;
	if (*at == '\'' || (*at == '"' && is_mysql))
		return after_string(at, false);
	if (at[1] == '\'' && strchr("eEbBxXnN", *at))
		return after_string(at + 1, g_ascii_tolower(*at) == 'e' && !is_mysql);
	/* MySQL has such quotes around a routine's body, and elsewhere they may be a name. */
	if (*at == '$' && is_mysql)
		return after_dollar_string(at) ? at + strlen(at) : NULL;
	if (*at == '$')
		return after_dollar_string(at);
	return g_ascii_isdigit(at[*at == '.']) ? after_number(at) : NULL;
}

/* NULL if none starts here. Block comments nest, except in MySQL. */
static const char *after_comment(const char *at, bool is_mysql)
{
	unsigned depth = 0;

	if (is_mysql && at[0] == '-' && at[1] == '-' && (unsigned char)at[2] > ' ')
		return NULL;
	if (is_mysql && (*at == '#' || (at[0] == '-' && at[1] == '-')))
		return at + strcspn(at, "\n");
	/* The server runs what such a one holds, whose literals may have the comment's end in them.
	 */
	if (is_mysql && (g_str_has_prefix(at, "/*!") || g_str_has_prefix(at, "/*M!") ||
			 g_str_has_prefix(at, "/*+")))
		return NULL;
	if (is_mysql && at[0] == '/' && at[1] == '*')
		return after_next(at + 2, "*/");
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
	bool is_mysql = field->redacted == SQL_MYSQL;
	const char *name_quote = is_mysql ? "`" : "\"";
	char *out = text;

	if (!field->redacted)
		return;
	for (const char *at = text, *end; *at; at = end) {
		if ((end = after_literal(at, is_mysql))) {
			*out++ = '?';
		} else if ((end = after_comment(at, is_mysql))) {
			*out++ = ' ';
		} else {
			end = *at == *name_quote ? after_next(at + 1, name_quote) : after_word(at);
			end += end == at;
			memmove(out, at, end - at);
			out += end - at;
		}
	}
	*out = 0;
}

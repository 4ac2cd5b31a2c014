#include "import/json_mend.h"

#include <errno.h>
#include <math.h>

#define ESCAPE_LENGTH 6 /* \uXXXX */

/* Whether the text starts with the escape of a surrogate whose second digit is among these. */
static bool is_surrogate(const char *at, const char *digits)
{
	return !g_ascii_strncasecmp(at, "\\ud", 3) && at[3] && strchr(digits, at[3]) &&
	       g_ascii_isxdigit(at[4]) && g_ascii_isxdigit(at[5]);
}

/* Copies from the opening quote to the closing one, and returns what follows. */
static const char *mend_string(GString *mended, const char *at)
{
	size_t length = 1;

	do {
		g_string_append_len(mended, at, (gssize)length);
		at += length;
		length = *at == '\\' && at[1] ? 2 : 1;
		if (is_surrogate(at, "89abAB") && is_surrogate(at + ESCAPE_LENGTH, "cdefCDEF")) {
			length = (size_t)2 * ESCAPE_LENGTH;
		} else if (is_surrogate(at, "89abcdefABCDEF")) {
			g_string_append(mended, "\\ufffd");
			at += ESCAPE_LENGTH;
			length = 0;
		}
	} while (*at && (*at != '"' || !length));
	if (*at)
		g_string_append_c(mended, *at++);
	return at;
}

static bool needs_quotes(const char *word)
{
	char *end;

	errno = 0;
	g_ascii_strtoll(word, &end, 10);
	if (!*end)
		return errno == ERANGE;
	return !isfinite(g_ascii_strtod(word, &end)) && !*end;
}

GString *json_mend(const char *bytes, size_t size)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)size);
	GString *mended = g_string_sized_new(size);

	for (const char *at = valid; *at;) {
		if (*at == '"') {
			at = mend_string(mended, at);
			continue;
		}
		size_t start = mended->len, length = MAX(strcspn(at, " \t\r\n\",:[]{}"), 1);

		g_string_append_len(mended, at, (gssize)length);
		if (needs_quotes(mended->str + start))
			g_string_append_c(g_string_insert_c(mended, (gssize)start, '"'), '"');
		at += length;
	}
	return mended;
}

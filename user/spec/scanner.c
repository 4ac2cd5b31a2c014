#include "spec/scanner.h"

#include <errno.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define CONTEXT_CHARACTERS 70 /* shown on each side of a mistake */

char *scanner_prepare(const char *name, const char *text, size_t length, GError **error)
{
	g_autoptr(GString) clean = g_string_new(NULL);
	const char *invalid;
	bool valid = g_utf8_validate_len(text, length, &invalid);

	g_string_append_len(clean, text, invalid - text);
	if (g_str_has_prefix(clean->str, BYTE_ORDER_MARK))
		g_string_erase(clean, 0, strlen(BYTE_ORDER_MARK));

	char *out = clean->str;

	for (const char *in = clean->str; *in; in++) {
		if (in[0] != '\r' || in[1] != '\n')
			*out++ = *in == '\r' ? '\n' : *in;
	}
	g_string_truncate(clean, out - clean->str);
	if (valid)
		return g_string_free(g_steal_pointer(&clean), false);

	struct scanner scanner = { .name = name, .text = clean->str, .error = error };

	scan_set_error(&scanner, out, "this is not UTF-8 text; save the profile as UTF-8");
	return NULL;
}

/* Up to CONTEXT_CHARACTERS of [from, to), fit for a terminal. */
static char *excerpt(const char *from, const char *to, bool keep_end)
{
	long excess = g_utf8_strlen(from, to - from) - CONTEXT_CHARACTERS;

	if (excess > 0 && keep_end)
		from = g_utf8_offset_to_pointer(from, excess);
	else if (excess > 0)
		to = g_utf8_offset_to_pointer(from, CONTEXT_CHARACTERS);

	g_autofree char *part = g_strndup(from, to - from);

	return text_printable(g_strdelimit(part, "\t", ' '));
}

void scan_set_error(struct scanner *scanner, const char *where, const char *format, ...)
{
	const char *start = scanner->text;
	unsigned line = 1;
	va_list arguments;

	for (const char *c = start; c < where; c++) {
		if (*c == '\n') {
			line++;
			start = c + 1;
		}
	}
	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *shown = text_printable(message);
	g_autofree char *before = excerpt(start, where, true);
	g_autofree char *after = excerpt(where, strchrnul(where, '\n'), false);

	g_set_error(scanner->error, WAITSPAN_ERROR, ERROR_USAGE, "%s:%u:%ld: %s\n  %s%s\n  %*s^",
		    scanner->name, line, g_utf8_strlen(start, where - start) + 1, shown, before,
		    after, (int)g_utf8_strlen(before, -1), "");
}

/* Text pasted from a web page has no-break spaces. */
static const char *after_blanks(const char *at)
{
	for (;;) {
		at += strspn(at, " \t");
		if (strncmp(at, NO_BREAK_SPACE, 2) != 0)
			return at;
		at += 2;
	}
}

/* Where the text goes on if `at` is a continuation, which may have comments after it; or NULL. */
static const char *after_continuation(const char *at)
{
	if (*at != '\\')
		return NULL;
	at = after_blanks(at + 1);
	if (*at && *at != '\n' && *at != '#')
		return NULL;
	do {
		at = strchrnul(at, '\n');
		at = after_blanks(at + (*at == '\n'));
	} while (*at == '#');
	return at;
}

const char *scan_next(struct scanner *scanner)
{
	const char *at = after_blanks(scanner->at);

	for (const char *next; (next = after_continuation(at));)
		at = next;
	scanner->at = *at == '#' ? strchrnul(at, '\n') : at;
	return scanner->at;
}

bool scan_at_line_end(struct scanner *scanner)
{
	const char *at = scan_next(scanner);

	return !*at || *at == '\n';
}

bool scan_at_number(struct scanner *scanner)
{
	const char *at = scan_next(scanner);

	return g_ascii_isdigit(at[*at == '-']);
}

bool scan_take(struct scanner *scanner, const char *punctuation)
{
	size_t length = strlen(punctuation);

	if (strncmp(scan_next(scanner), punctuation, length) != 0)
		return false;
	scanner->at += length;
	return true;
}

static bool is_name_character(char c)
{
	return g_ascii_isalnum(c) || c == '_';
}

bool scan_keyword(struct scanner *scanner, const char *keyword)
{
	const char *at = scan_next(scanner);
	size_t length = strlen(keyword);

	if (g_ascii_strncasecmp(at, keyword, length) != 0 || is_name_character(at[length]))
		return false;
	scanner->at += length;
	return true;
}

const char *scan_name(struct scanner *scanner, const char *extra)
{
	const char *start = scan_next(scanner);

	if (!g_ascii_isalpha(*start) && *start != '_')
		return NULL;
	while (is_name_character(*scanner->at) || (*scanner->at && strchr(extra, *scanner->at)))
		scanner->at++;
	return g_string_chunk_insert_len(scanner->strings, start, scanner->at - start);
}

bool scan_expect(struct scanner *scanner, const char *punctuation)
{
	return scan_take(scanner, punctuation) ||
	       scan_fail(scanner, scanner->at, "expected \"%s\"", punctuation);
}

bool scan_number(struct scanner *scanner, uint64_t *number)
{
	if (!scan_at_number(scanner))
		return scan_fail(scanner, scanner->at, "expected a number");

	const char *start = scanner->at;
	char *end;

	/* Never octal: 010 is ten. A negative number wraps, as it does in a register. */
	errno = 0;
	*number = strtoull(start, &end,
			   g_ascii_strncasecmp(start + (*start == '-'), "0x", 2) ? 10 : 16);
	if (errno)
		return scan_fail(scanner, start, "this number does not fit in 64 bits");
	if (is_name_character(*end) || *end == '.')
		return scan_fail(scanner, start, "expected a whole number, like 40 or 0x28");
	scanner->at = end;
	return true;
}

const char *scan_word(struct scanner *scanner, const char *what)
{
	g_autoptr(GString) word = g_string_new(NULL);
	const char *start = scan_next(scanner), *at = start;

	for (; *at && *at != '\n' && after_blanks(at) == at && !after_continuation(at); at++) {
		if (*at != '"' && *at != '\'') {
			g_string_append_c(word, *at);
			continue;
		}

		size_t length = strcspn(at + 1, (char[]){ *at, '\n', 0 });

		if (at[1 + length] != *at) {
			scan_set_error(scanner, at, "this quote is not closed");
			return NULL;
		}
		g_string_append_len(word, at + 1, length);
		at += length + 1;
	}
	if (!word->len) {
		scan_set_error(scanner, start, "expected %s", what);
		return NULL;
	}
	scanner->at = at;
	return g_string_chunk_insert(scanner->strings, word->str);
}

#include "exporter/views/lines.h"

#include <string.h>

#include "base/text.h"

#define UNLIMITED_WIDTH 100000

struct lines *lines_new(unsigned width, bool colour)
{
	struct lines *lines = g_new0(struct lines, 1);

	lines->done = g_ptr_array_new_with_free_func(g_free);
	lines->current = g_string_new(NULL);
	lines->width = width ?: UNLIMITED_WIDTH;
	lines->colour = colour;
	return lines;
}

void lines_free(struct lines *lines)
{
	g_ptr_array_unref(lines->done);
	g_string_free(lines->current, TRUE);
	g_free(lines);
}

static unsigned character_columns(const char *at)
{
	gunichar c = g_utf8_get_char(at);

	return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

static unsigned printable_columns(const char *text)
{
	unsigned columns = 0;

	for (; *text; text = g_utf8_next_char(text))
		columns += character_columns(text);
	return columns;
}

unsigned text_columns(const char *text)
{
	g_autofree char *printable = text_printable(text);

	return printable_columns(printable);
}

/* Where the longest beginning of `text` that fits in `columns` ends. */
static const char *head_end(const char *text, unsigned columns)
{
	for (; *text && character_columns(text) <= columns; text = g_utf8_next_char(text))
		columns -= character_columns(text);
	return text;
}

static const char *tail_start(const char *text, unsigned columns)
{
	for (unsigned left = printable_columns(text); left > columns; text = g_utf8_next_char(text))
		left -= character_columns(text);
	return text;
}

/* Cuts printable text to `columns`, of which `tail` come from its end. */
static char *cut(const char *text, unsigned columns, unsigned tail)
{
	if (printable_columns(text) <= columns)
		return g_strdup(text);
	if (!columns)
		return g_strdup("");
	int head = head_end(text, columns - 1 - tail) - text;

	return g_strdup_printf("%.*s…%s", head, text, tail_start(text, tail));
}

char *text_fit(const char *text, unsigned columns)
{
	g_autofree char *printable = text_printable(text);

	return cut(printable, columns, columns ? (columns - 1) / 2 : 0);
}

unsigned lines_room(const struct lines *lines)
{
	return lines->width - MIN(lines->column ?: lines->margin, lines->width);
}

static void add_text(struct lines *lines, enum style style, const char *text)
{
	static const char *const codes[] = {
		[STYLE_BOLD] = "1",
		[STYLE_DIM] = "2",
		[STYLE_CAUSE] = "1;36",
		[STYLE_ALERT] = "1;33",
	};
	g_autofree char *printable = text_printable(text);
	g_autofree char *shown = cut(printable, lines_room(lines), 0);

	if (!lines->column)
		g_string_append_printf(lines->current, "%*s",
				       (int)(lines->column = MIN(lines->margin, lines->width)), "");
	if (lines->colour && style != STYLE_PLAIN && *shown)
		g_string_append_printf(lines->current, "\033[%sm%s\033[0m", codes[style], shown);
	else
		g_string_append(lines->current, shown);
	lines->column =
		strcmp(shown, printable) ? lines->width : lines->column + printable_columns(shown);
}

void lines_add(struct lines *lines, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	add_text(lines, style, text);
}

void lines_add_cell(struct lines *lines, enum style style, const char *text, unsigned columns)
{
	g_autofree char *shown = text_fit(text, columns);

	add_text(lines, style, shown);
	lines_add(lines, STYLE_PLAIN, "%*s", (int)(columns - printable_columns(shown)), "");
}

void lines_add_item(struct lines *lines, enum style style, const char *separator,
		    const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (lines->column && text_columns(separator) + text_columns(text) > lines_room(lines))
		lines_end(lines);
	if (lines->column)
		add_text(lines, STYLE_PLAIN, separator);
	add_text(lines, style, text);
}

void lines_add_words(struct lines *lines, enum style style, const char *text, unsigned indent,
		     unsigned rows)
{
	g_autofree char *printable = text_printable(text);
	const char *rest = printable;

	for (; rows > 1 && printable_columns(rest) > lines_room(lines); rows--) {
		const char *end = head_end(rest, lines_room(lines));
		const char *space = g_strrstr_len(rest, end + 1 - rest, " ");

		if (space || lines->column <= indent)
			lines_add(lines, style, "%.*s", (int)((space ?: end) - rest), rest);
		rest = space ? space + 1 : lines->column == lines->width ? end : rest;
		lines_end(lines);
		lines_add(lines, STYLE_PLAIN, "%*s", (int)indent, "");
	}
	add_text(lines, style, rest);
}

void lines_add_wrapped(struct lines *lines, enum style style, const char *text, unsigned indent,
		       unsigned rows)
{
	lines_add_words(lines, style, text, indent, rows);
	lines_end(lines);
}

void lines_end(struct lines *lines)
{
	g_ptr_array_add(lines->done, g_strchomp(g_strdup(lines->current->str)));
	g_string_truncate(lines->current, 0);
	lines->column = 0;
}

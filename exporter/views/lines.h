/* Lines for a terminal: measured in columns, cut to its width, and free of others' escapes. */
#pragma once

#include "base/base.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_CAUSE,
	STYLE_ALERT,
};

struct lines {
	GPtrArray *done; /* strings, without newlines */
	GString *current;
	unsigned column, width;
	unsigned margin; /* of the lines that are begun from now on */
	bool colour;
};

/* A `width` of 0 is no limit. */
struct lines *lines_new(unsigned width, bool colour);
void lines_free(struct lines *lines);
typedef struct lines Lines;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lines, lines_free)

/* The columns that `text` takes once it is made printable. */
unsigned text_columns(const char *text);
/* A printable copy of at most `columns`, which loses its middle if it must. */
char *text_fit(const char *text, unsigned columns);

/* Adds to the current line. What passes the width is cut, and marked with an ellipsis. */
void lines_add(struct lines *lines, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Adds `text` in exactly `columns`. */
void lines_add_cell(struct lines *lines, enum style style, const char *text, unsigned columns);
/* Adds one of a list: after `separator`, or on a new line if it would not fit. */
void lines_add_item(struct lines *lines, enum style style, const char *separator,
		    const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Adds words, going on over at most `rows` lines, each with this indent. */
void lines_add_words(struct lines *lines, enum style style, const char *text, unsigned indent,
		     unsigned rows);
/* The same, and ends the last. */
void lines_add_wrapped(struct lines *lines, enum style style, const char *text, unsigned indent,
		       unsigned rows);
/* The columns left on the current line. */
unsigned lines_room(const struct lines *lines);
void lines_end(struct lines *lines);

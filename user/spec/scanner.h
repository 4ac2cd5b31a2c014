/* Reads a profile's text piece by piece, and points at the place where it goes wrong. */
#pragma once

#include "base/base.h"

struct scanner {
	const char *name; /* of the file or option */
	const char *text; /* UTF-8, whose lines end in LF */
	const char *at;
	GStringChunk *strings; /* holds the words that are returned */
	GError **error;
};

/* A copy as `text` above wants it, whatever the editor's line ends and byte order mark. */
char *scanner_prepare(const char *name, const char *text, size_t length, GError **error);

/* Sets a usage error that shows the line and marks `where`. Yields false. */
#define scan_fail(scanner, where, ...) (scan_set_error(scanner, where, __VA_ARGS__), false)
G_GNUC_PRINTF(3, 4)
void scan_set_error(struct scanner *scanner, const char *where, const char *format, ...);

/* Skips blanks, comments and continuations, as all below do first. Returns what comes next. */
const char *scan_next(struct scanner *scanner);
bool scan_at_line_end(struct scanner *scanner);
bool scan_at_number(struct scanner *scanner);

/* These take what they are given if it comes next. A keyword is a whole name, in any case. */
bool scan_take(struct scanner *scanner, const char *punctuation);
bool scan_keyword(struct scanner *scanner, const char *keyword);

/* A C identifier that may also hold the characters `extra`; or NULL, without an error. */
const char *scan_name(struct scanner *scanner, const char *extra);

/* These set the error when they fail. */
bool scan_expect(struct scanner *scanner, const char *punctuation);
bool scan_number(struct scanner *scanner, uint64_t *number);
/* All up to the next blank outside quotes, without the quotes. `what` is for the error. */
const char *scan_word(struct scanner *scanner, const char *what);

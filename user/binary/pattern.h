/* A FUNCTION as the user typed it, ready to be tried on many symbols. */
#pragma once

#include "base/base.h"

typedef struct pattern Pattern;

struct pattern {
	char *text;
	char *needle; /* what every matching symbol must contain, mangled or not; may be empty */
	bool is_glob;
	bool is_rooted; /* it began with "::", so it must match the whole name */
};

enum match {
	MATCH_NONE,
	MATCH_BODY, /* it resumes a coroutine of that name, whose own function may be inlined */
	MATCH_TAIL, /* the last components of the name */
	MATCH_WHOLE,
};

struct pattern pattern_new(const char *text);
void pattern_clear(struct pattern *pattern);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pattern, pattern_clear)

enum match pattern_match(const struct pattern *pattern, const char *symbol);

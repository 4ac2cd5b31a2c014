/* The summary of a run: one screen of text for people, or JSON for programs. */
#pragma once

#include "summary/overview.h"

struct screen_options {
	unsigned width;  /* columns that no line passes, or 0 for no limit */
	unsigned height; /* the most lines, or 0 for the usual screenful */
	bool colour;
	/* The run goes on. A final screen lets a link pass `width`, so that it can be copied. */
	bool live;
	const char
		*link_base; /* a trace's id is appended: "http://localhost:16686/trace/"; or NULL */
};

/* Lines that each end in a newline. The only escapes in them are our own colours. */
char *screen_render(const struct overview *overview, const struct screen_options *options);

/* One JSON object and a newline. docs/views.md lists its fields. */
char *summary_json(const struct overview *overview);

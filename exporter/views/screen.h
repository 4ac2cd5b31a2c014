/* The summary of a run: one screen of text for people, or JSON for programs. */
#pragma once

#include "summary/overview.h"

struct screen_options {
	unsigned width;  /* columns that no line passes, or 0 for no limit */
	unsigned height; /* the most lines, or 0 for no limit */
	bool colour;
	/* The run goes on. A final screen lets a link pass `width`, so that it can be copied. */
	bool live;
	/* A trace's id is appended: "http://localhost:16686/trace/"; or NULL. */
	const char *link_base;
	bool in_full; /* shows the slowest request alone, with all that is known of it */
};

/* Lines that each end in a newline. The only escapes in them are our own colours. */
char *screen_render(const struct overview *overview, const struct screen_options *options);

/* A line for a log, without its newline, as an incident starts or ends. */
char *incident_line(const struct incident *incident, bool has_ended, const char *link_base);

/* One JSON object and a newline. docs/views.md lists its fields. */
char *summary_json(const struct overview *overview);

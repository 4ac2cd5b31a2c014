/* An incident of `watch`, as a line for people and as one for programs. */
#pragma once

#include "watch/watcher.h"

struct watch_line {
	const struct watch_incident *incident;
	bool has_ended;
	nanos_t wall_offset;          /* from the stream's times to those from 1970 */
	const char *recording, *page; /* their paths; or NULL */
	const char *link_base;        /* of a trace in the backend; or NULL */
};

/* Neither has a line break. */
char *watch_line_text(const struct watch_line *line);
char *watch_line_json(const struct watch_line *line);

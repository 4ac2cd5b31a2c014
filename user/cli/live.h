/* The summary on a terminal: how it is drawn there, and keeping it fresh while a trace runs. */
#pragma once

#include "cli/run.h"
#include "exporter/views/screen.h"

/* What suits a final screen on `stream`: plain and of any width, unless it is a terminal. */
struct screen_options screen_options_for(FILE *stream, const struct options *options);

struct live;

/* NULL unless standard output is a terminal that is free for it. */
struct live *live_start(const struct run *run);
/* Has the screen drawn again if a second has passed. Never waits for the terminal. */
void live_refresh(struct live *live);
/* Erases the screen. */
void live_stop(struct live *live);
